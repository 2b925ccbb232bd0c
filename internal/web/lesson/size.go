package lesson

import (
	"fmt"

	"github.com/dibs/dibs/bloom"
)

// The calculator's limits.
const (
	maxKeys = 10_000_000_000
	minRate = 1e-8
	maxRate = 0.5
)

// The plot against n runs to overfill times the planned keys, in curvePoints steps.
const (
	overfill    = 3
	curvePoints = 60
)

// A Size is a filter's memory and probes, and its predicted rate when full.
type Size struct {
	Bits   uint64  `json:"bits"`
	Probes int     `json:"probes"`
	Rate   float64 `json:"rate"`
}

// A Point is a false-positive rate at some number of keys or probes.
type Point struct {
	X    float64 `json:"x"`
	Rate float64 `json:"rate"`
}

// Sizes is what the formulas say for n keys at rate p.
type Sizes struct {
	Classic  Size    `json:"classic"`
	Blocked  Size    `json:"blocked"`
	ByKeys   []Point `json:"byKeys"`   // the classic filter, as it fills
	ByProbes []Point `json:"byProbes"` // the classic filter's bits and keys, at other k
}

// Plan sizes both kinds of filter, and builds neither.
func Plan(n uint64, p float64) (Sizes, error) {
	if err := checkPlan(n, p); err != nil {
		return Sizes{}, err
	}
	m, k, err := bloom.Optimal(n, p)
	if err != nil {
		return Sizes{}, err
	}
	blocked, err := bloom.PlanBlocked(n, p)
	if err != nil {
		return Sizes{}, err
	}
	s := Sizes{
		Classic: Size{m, k, bloom.ExactRate(m, k, n)},
		Blocked: Size{blocked.Bits, blocked.Probes, blocked.Rate},
	}
	for _, keys := range spread(overfill*n, curvePoints) {
		s.ByKeys = append(s.ByKeys, Point{float64(keys), bloom.ExactRate(m, k, keys)})
	}
	for probes := 1; probes <= mostProbes(k); probes++ {
		s.ByProbes = append(s.ByProbes, Point{float64(probes), bloom.ExactRate(m, probes, n)})
	}
	return s, nil
}

func checkPlan(n uint64, p float64) error {
	if n < 1 || n > maxKeys {
		return fmt.Errorf("n must be from 1 to %d", uint64(maxKeys))
	}
	if !(p >= minRate && p <= maxRate) { // NaN too
		return fmt.Errorf("p must be from %g to %g", minRate, maxRate)
	}
	return nil
}

// mostProbes is where the plot against k ends: far enough past the best k to show the rise.
func mostProbes(best int) int { return max(3*best, 8) }

// spread returns up to count whole numbers, evenly spaced from above 0 to last.
func spread(last, count uint64) []uint64 {
	count = min(count, last)
	numbers := make([]uint64, count)
	for i := range count {
		numbers[i] = last * (i + 1) / count
	}
	return numbers
}
