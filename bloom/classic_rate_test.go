package bloom

import (
	"flag"
	"fmt"
	"math"
	"strconv"
	"testing"
)

var hugeCells = flag.Bool("huge-cells", false, "measure Classic and Counting past 2^32 cells and at rate 1e-7 (3 GB, minutes)")

// A cellRateCase fills some filters to capacity, each with keys of its own, and
// asks them all together for so many absent keys.
type cellRateCase struct {
	capacity        uint64
	rate            float64
	filters, absent uint64
}

func TestCellsKeepTheRate(t *testing.T) {
	cases := []cellRateCase{
		{1, 0.1, 200, 2e4}, {1, 1e-3, 200, 2e5}, {1, 1e-7, 50, 5e5},
		{3, 1e-4, 100, 5e5}, {10, 0.1, 200, 5e4}, {10, 1e-7, 50, 5e5},
		{100, 1e-2, 50, 1e5}, {100, 1e-5, 20, 1e6}, {1e5, 0.1, 1, 2e5}, {1e5, 1e-2, 1, 5e5}, {1e5, 1e-4, 1, 1e6},
	}
	if *hugeCells {
		cases = []cellRateCase{{1, 1e-7, 100, 2e8}, {30, 1e-7, 100, 2e8}, {1e6, 1e-7, 1, 2e8}, {5e8, 1e-2, 1, 2e7}}
	}
	for _, kind := range cellKinds {
		for _, c := range cases {
			t.Run(fmt.Sprintf("%s/%d/%g", kind, c.capacity, c.rate), func(t *testing.T) {
				t.Run("strings", func(t *testing.T) {
					measureCells(t, kind, c, func(key *[]byte, i uint64) { *key = strconv.AppendUint(append((*key)[:0], "user"...), i, 10) })
				})
				t.Run("high-bits", func(t *testing.T) {
					measureCells(t, kind, c, func(key *uint64, i uint64) { *key = i << 34 })
				})
			})
		}
	}
}

func measureCells[K Key](t *testing.T, kind Kind, c cellRateCase, setKey func(key *K, i uint64)) {
	keys := make([]K, 1024)
	inBatches := func(from, n uint64, use func([]K)) {
		for end := from + n; from < end; {
			batch := keys[:min(end-from, uint64(len(keys)))]
			for i := range batch {
				setKey(&batch[i], from)
				from++
			}
			use(batch)
		}
	}
	falsePositives, each := 0, c.absent/c.filters
	for i := range c.filters {
		f, first := made(newCellSet[K](kind, c.capacity, c.rate)), i*(c.capacity+each)
		inBatches(first, c.capacity, f.AddAll)
		inBatches(first, min(c.capacity, 1e6), func(batch []K) {
			if passed(f, batch) != len(batch) {
				t.Fatal("a key was lost")
			}
		})
		inBatches(first+c.capacity, each, func(batch []K) { falsePositives += passed(f, batch) })
	}
	allowed := c.rate * float64(c.absent)
	t.Logf("%d false positives in %d: %.3g", falsePositives, c.absent, float64(falsePositives)/float64(c.absent))
	if float64(falsePositives) > allowed+4*math.Sqrt(allowed)+1 {
		t.Errorf("%d false positives, where the rate allows %g", falsePositives, allowed)
	}
}

// Plain double hashing passes the test above in roomy filters, and fails this one.
func TestDefaultSchemeProbesAreIndependent(t *testing.T) {
	const m, k, filters, asked = 64, 8, 400, 5000
	var got, want float64
	keys := make([]uint64, asked)
	for i := range uint64(filters) {
		f := made(NewClassicSized[uint64](m, k))
		for j := range keys {
			keys[j] = i<<32 + uint64(j)
		}
		f.AddAll(keys[:3])
		got += float64(passed(f, keys[3:]))
		want += f.EstimatedRate() * (asked - 3)
	}
	if math.Abs(got-want) > 4*math.Sqrt(want) {
		t.Errorf("%g false positives, where independent probes give %.0f", got, want)
	}
}

func TestDefaultSchemeReachesPast32Bits(t *testing.T) {
	const m, buckets, probes = 1 << 36, 16, 160_000
	c := cells{layout: layout{m: m, k: 8}, hasher: newHasher(0)}
	var high, low [buckets]float64
	for _, key := range numbered("key", probes/8) {
		for _, at := range c.positions(nil, key) {
			high[at/(m/buckets)]++
			low[at%buckets]++
		}
	}
	for i := range buckets {
		if max(math.Abs(high[i]-probes/buckets), math.Abs(low[i]-probes/buckets)) > 400 {
			t.Fatalf("uneven: top bits %v, bottom bits %v", high, low)
		}
	}
}

func TestClassicPlanIsCloseToTheTextbook(t *testing.T) {
	for _, rate := range []float64{0.1, 0.03, 1e-2, 1e-3, 1e-5, 1e-7, 1e-9} {
		plan := made(PlanClassic(1e6, rate))
		m, _, _ := Optimal(1e6, rate)
		if plan.Rate > rate || plan.Bits < m || float64(plan.Bits) > 1.01*float64(m) {
			t.Errorf("rate %g: %+v beside the textbook's %d bits", rate, plan, m)
		}
		if counting := made(PlanCounting(1e6, rate)); counting.Bits != 4*plan.Bits {
			t.Errorf("rate %g: counting %+v beside classic %+v", rate, counting, plan)
		}
	}
}
