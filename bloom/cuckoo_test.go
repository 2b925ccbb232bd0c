package bloom

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCuckooSize(t *testing.T) {
	for capacity := uint64(10_000); capacity < 1e10; capacity += capacity/50 + 1 {
		for rate, most := range map[float64]float64{0.01: 11, 0.001: 14.5} {
			if p := made(PlanCuckoo(capacity, rate)); float64(p.Bits) > most*float64(capacity) || p.Rate > rate {
				t.Fatalf("capacity %d at %g: %+v", capacity, rate, p)
			}
		}
	}
	for _, rate := range []float64{0.5, 0.01, 1e-9} {
		c := made(NewCuckoo[uint64](100_000, rate))
		c.AddAll(sequence(0, 100_000))
		if c.Info().Bits != made(PlanCuckoo(100_000, rate)).Bits {
			t.Errorf("at %g, %d keys within the capacity found no place", rate, c.nest.overflow.copies)
		}
	}
}

// Random calls on tables that are mostly far too small, against a map.
func TestCuckooNeverLosesAKey(t *testing.T) {
	eachKernel(t, func(t *testing.T) {
		for seed := range uint64(60) {
			r := rand.New(rand.NewPCG(seed, 1))
			capacity := 1 + r.Uint64N(400)
			c := made(NewCuckoo[uint64](capacity, math.Ldexp(1, -1-r.IntN(24)), WithSeed(seed)))
			var held []uint64
			for round := range 12 {
				fresh := make([]uint64, r.Uint64N(capacity))
				for i := range fresh {
					fresh[i] = r.Uint64N(1 << r.IntN(14)) // small keys repeat
				}
				c.AddAll(fresh[:len(fresh)/2])
				for _, key := range fresh[len(fresh)/2:] {
					c.Add(key)
				}
				held = append(held, fresh...)
				checkEveryReader(t, fileOf(c), c, held)
				if round%3 == 0 {
					c = made(Read[uint64](bytes.NewReader(fileOf(c)))).(*Cuckoo[uint64])
				}

				r.Shuffle(len(held), func(i, j int) { held[i], held[j] = held[j], held[i] })
				keep := r.IntN(len(held) + 1)
				if round == 11 {
					keep = 0
				}
				for _, key := range held[keep:] {
					if !c.Remove(key) {
						t.Fatalf("seed %d: key %d could not be removed", seed, key)
					}
				}
				if held = held[:keep]; passed(c, held) != keep || c.EstimatedKeys() != uint64(keep) {
					t.Fatalf("seed %d: %d of %d keys pass, %d counted", seed, passed(c, held), keep, c.EstimatedKeys())
				}
			}
			if slices.Max(c.nest.bytes) != 0 || c.nest.overflow.entries()+c.nest.overflow.homeless != 0 || c.Remove(1) {
				t.Fatalf("seed %d: something is left once all is removed", seed)
			}
		}
	})
}

func TestCuckooCountsOneKeyAThousandTimes(t *testing.T) {
	c := made(NewCuckoo[string](10_000, 0.001))
	before := c.Info().Bits
	c.AddAll(slices.Repeat([]string{"again"}, 1000))
	if c.Info().Bits != before+8*entrySize || c.nest.overflow.homeless != 0 {
		t.Errorf("the copies take %d bits, and %d entries slow lookups", c.Info().Bits-before, c.nest.overflow.homeless)
	}
	for i := range 1000 {
		if !c.MayContain("again") || !c.Remove("again") {
			t.Fatalf("the key is gone after %d removals", i)
		}
	}
	if c.MayContain("again") {
		t.Error("the key stays after its last removal")
	}
}

func TestNestKernelsEqualPortable(t *testing.T) {
	for printBits := uint64(minPrintBits); printBits <= maxPrintBits; printBits++ {
		s := nestShape{printBits: printBits, buckets: 61, capacity: 1, rate: 0.5}
		if printBits%5 == 0 {
			s.buckets += 8 * cachedBytes / bucketSlots / printBits // prefetched
		}
		keys := numbered("key", 600)
		var files [][]byte
		var answers [][]bool
		eachKernel(t, func(t *testing.T) {
			one, all := made(cuckooOf[string](newNest(s))), made(cuckooOf[string](newNest(s)))
			for _, key := range keys[:230] {
				one.Add(key)
			}
			all.AddAll(keys[:230])
			out := make([]bool, len(keys))
			all.MayContainAll(keys, out)
			for i, key := range keys {
				if one.MayContain(key) != out[i] || i < 230 && !out[i] {
					t.Fatalf("%d bits: key %d", printBits, i)
				}
			}
			files, answers = append(files, append(fileOf(one), fileOf(all)...)), append(answers, out)
			if !bytes.Equal(files[0], files[len(files)-1]) || !slices.Equal(answers[0], out) {
				t.Fatalf("%d bits: the kernels differ", printBits)
			}
		})
	}
}

func TestCuckooFilesThatNoFilterWroteAreRefused(t *testing.T) {
	for name, spoil := range map[string]func(*nest){
		"gap":            func(n *nest) { n.flip(0, 1, 5) },
		"no fingerprint": func(n *nest) { n.overflow.add(place{0, 0}, 1, true) },
		"no such bucket": func(n *nest) { n.overflow.add(place{n.buckets, 1}, 1, true) },
	} {
		c := made(NewCuckoo[string](10, 0.01))
		spoil(&c.nest)
		for reader, err := range readErrors(c, fileOf(c)) {
			if !errors.Is(err, ErrCorrupt) {
				t.Errorf("%s, reader %d: %v", name, reader, err)
			}
		}
	}
}
