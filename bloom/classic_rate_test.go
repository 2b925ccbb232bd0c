package bloom

import (
	"math"
	"testing"
)

// Plain double hashing passes TestEveryKindKeepsTheRate in roomy filters, and fails this one.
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
