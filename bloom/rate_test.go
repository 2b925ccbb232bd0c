package bloom

import (
	"flag"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"testing"
)

var huge = flag.Bool("huge", false, "measure every kind past 2^32 bits and at rate 1e-7 (3 GB, minutes)")

// samplingError is how far a count of rare events may be from its mean: 4.5
// standard deviations, and a little more for the skew of a small count.
func samplingError(mean float64) float64 { return 4.5*math.Sqrt(mean) + 3 }

// A rateCase fills some filters, each under a seed of its own, and asks each for
// so many absent keys.
type rateCase struct {
	kind            Kind
	capacity, keys  uint64
	rate            float64
	filters, absent uint64
}

func TestEveryKindKeepsTheRate(t *testing.T) {
	if testing.Short() && !*huge {
		t.Skip("every kernel sets the same bits, so one run is enough")
	}
	var cases []rateCase
	for _, rate := range []float64{0.1, 1e-2, 1e-3, 1e-4, 1e-7} {
		for _, kind := range []Kind{KindBlocked, KindClassic, KindCounting, KindCuckoo} {
			for _, n := range []uint64{1, 2, 10, 50, 100, 1000} {
				cases = append(cases, rateCase{kind, n, n, rate, 10, 2000})
			}
			cases = append(cases, rateCase{kind, 100_000, 100_000, rate, 1, 200_000})
		}
		cases = append(cases,
			rateCase{KindConcurrent, 5000, 5000, rate, 1, 50_000},
			rateCase{KindWindow, 5000, 5000, rate, 1, 50_000},
			rateCase{KindScalable, 1, 4095, rate, 1, 20_000},
			rateCase{KindScalable, 5, 5 * 4095, rate, 1, 30_000})
	}
	if *huge {
		cases = []rateCase{
			{KindBlocked, 1, 1, 1e-7, 100, 2e6},
			{KindBlocked, 14, 14, 1e-7, 100, 2e6},
			{KindBlocked, 1000, 1000, 1e-7, 100, 5e6},
			{KindBlocked, 1e6, 1e6, 1e-7, 1, 1e9},
			{KindBlocked, 1e9, 1e9, 0.1, 1, 2e7},
			{KindBlocked, 1e9, 1e9, 1e-2, 1, 1e8},
			{KindBlocked, 3e8, 3e8, 1e-4, 1, 2e8},
			{KindBlocked, 1.5e8, 1.5e8, 1e-7, 1, 1e9},
			{KindConcurrent, 1e6, 1e6, 1e-7, 1, 5e8},
			{KindConcurrent, 4.5e8, 4.5e8, 1e-2, 1, 2e7},
			{KindCuckoo, 1e6, 1e6, 1e-7, 1, 5e8},
			{KindCuckoo, 4.5e8, 4.5e8, 1e-2, 1, 2e7},
			{KindScalable, 100, 100 * 4095, 1e-7, 1, 3e8},
			{KindScalable, 6e4, 6e4 * 4095, 1e-2, 1, 1e7},
		}
		for _, kind := range cellKinds {
			cases = append(cases,
				rateCase{kind, 1, 1, 1e-7, 100, 1e6},
				rateCase{kind, 30, 30, 1e-7, 100, 1e6},
				rateCase{kind, 1e6, 1e6, 1e-7, 1, 2e8},
				rateCase{kind, 4.5e8, 4.5e8, 1e-2, 1, 2e7})
		}
	}
	for _, c := range cases {
		t.Run(fmt.Sprintf("%s/%d/%g", c.kind, c.capacity, c.rate), func(t *testing.T) {
			t.Run("strings", func(t *testing.T) {
				checkRate(t, c, func(key *[]byte, i uint64) { *key = strconv.AppendUint(append((*key)[:0], "user"...), i, 10) })
			})
			t.Run("high-bits", func(t *testing.T) {
				shift := bits.LeadingZeros64(c.keys + c.absent)
				checkRate(t, c, func(key *uint64, i uint64) { *key = i << shift })
			})
		})
	}
}

// checkRate shows two things: that each filter's own bits give at most the rate
// to a random hash, which needs no sampling however low the rate; and that real
// keys pass as often as random hashes would.
func checkRate[K Key](t *testing.T, c rateCase, setKey func(key *K, i uint64)) {
	var measured, expected float64
	var size uint64
	for seed := range c.filters {
		f := made(newKind[K](c.kind, c.capacity, c.rate, WithSeed(seed)))
		forKeys(0, c.keys, setKey, f.AddAll)
		forKeys(0, min(c.keys, 1e7), setKey, func(keys []K) {
			if passed(f, keys) != len(keys) {
				t.Fatal("a key was lost")
			}
		})
		rate := f.EstimatedRate()
		if rate > c.rate {
			t.Errorf("seed %d: the bits give a rate of %g", seed, rate)
		}
		forKeys(c.keys, c.absent, setKey, func(keys []K) { measured += float64(passed(f, keys)) })
		expected += rate * float64(c.absent)
		size = f.Info().Bits
	}
	t.Logf("%d bits: %.0f false positives in %d, %.1f expected, %g allowed",
		size, measured, c.filters*c.absent, expected, c.rate*float64(c.filters*c.absent))
	if math.Abs(measured-expected) > samplingError(expected) {
		t.Error("the false positives are not as expected")
	}
}

// forKeys passes use the n keys that start with the given one, in batches.
func forKeys[K Key](from, n uint64, setKey func(key *K, i uint64), use func([]K)) {
	keys := make([]K, min(n, 2048))
	for end := from + n; from < end; {
		keys = keys[:min(end-from, uint64(len(keys)))]
		for i := range keys {
			setKey(&keys[i], from)
			from++
		}
		use(keys)
	}
}
