package bloom

import (
	"fmt"
	"math"
)

const (
	bucketSlots = 4

	// fullLoad is the share of the slots that the capacity fills. Tables can take
	// 97%, but the last few percent cost more time than all the others.
	fullLoad = 0.915

	// A bucket has one partner for each fingerprint, so with shorter ones a large
	// table would fill badly.
	minPrintBits = 7
	// A slot of up to maxPrintBits is one load, wherever in a byte it starts.
	maxPrintBits = 57
)

// A nestShape is what a file's header says of a nest.
type nestShape struct {
	printBits, buckets uint64
	seed               uint64
	capacity           uint64
	rate               float64
}

// planNest finds the smallest table that keeps rate at capacity. For a rate just
// below that of some length of fingerprint, more buckets cost less than another bit.
func planNest(capacity uint64, rate float64, seed uint64) (nestShape, error) {
	if err := checkRequest(capacity, rate); err != nil {
		return nestShape{}, err
	}
	keys := float64(capacity)
	best, least := nestShape{seed: seed, capacity: capacity, rate: rate}, float64(MaxBits-128)
	if keys*minPrintBits > least {
		return nestShape{}, errPastLimit(capacity, rate)
	}
	if err := checkHashFloor(capacity, rate); err != nil {
		return nestShape{}, err
	}
	for printBits := uint64(minPrintBits); printBits <= maxPrintBits; printBits++ {
		forRate := 2 * keys / float64(uint64(1)<<printBits-1) / (rate - collisionRate(keys))
		buckets := math.Ceil(max(keys/(bucketSlots*fullLoad)+2, forRate))
		if size := buckets * bucketSlots * float64(printBits); size < least {
			best.printBits, best.buckets, least = printBits, uint64(buckets), size
		}
	}
	if best.buckets == 0 {
		return nestShape{}, errPastLimit(capacity, rate)
	}
	return best, nil
}

// size is the table's length in bytes: whole words, and one more, so that a word
// can be loaded from any byte of a slot.
func (s nestShape) size() uint64 { return (s.buckets*bucketSlots*s.printBits+63)/64*8 + 8 }

// check refuses a shape that no planner could have made. The kernels trust it.
func (s nestShape) check() error {
	if s.printBits < minPrintBits || s.printBits > maxPrintBits || s.buckets < 1 || s.buckets > MaxBits || s.size() > MaxBits/8 {
		return fmt.Errorf("bloom: impossible table of %d buckets and fingerprints of %d bits", s.buckets, s.printBits)
	}
	return checkRequest(s.capacity, s.rate)
}

// rateWith is the false-positive rate with so many fingerprints. An absent key
// passes if it has the fingerprint of one of them, and either of its buckets.
func (s nestShape) rateWith(prints uint64) float64 {
	n := float64(prints)
	return min(-math.Expm1(-2*n/float64(s.buckets)/float64(uint64(1)<<s.printBits-1))+collisionRate(n), 1)
}
