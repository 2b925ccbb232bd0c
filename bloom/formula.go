package bloom

import (
	"fmt"
	"math"
)

// Optimal returns the textbook's size for n keys at false-positive rate p:
//
//	m = ceil(-n ln p / (ln 2)²) bits
//	k = round(m/n ln 2) probes, and at least 1
//
// A filter of that size can miss p a little, since k is rounded, and a small
// one can miss it by far. [PlanClassic] gives a size that keeps it.
func Optimal(n uint64, p float64) (m uint64, k int, err error) {
	if err := checkRequest(n, p); err != nil {
		return 0, 0, err
	}
	size := math.Ceil(idealBits(n, p))
	if size >= 0x1p63 {
		return 0, 0, fmt.Errorf("%w: capacity %d at rate %g needs %.3g bits", ErrTooLarge, n, p, size)
	}
	return uint64(size), max(1, int(math.Round(idealProbes(size, n)))), nil
}

// ExactRate is (1 - (1 - 1/m)^(kn))^k, the textbook's exact false-positive rate
// for m bits, k probes and n keys. It takes the bits to be independent, so in a
// very small filter the true rate is somewhat higher.
func ExactRate(m uint64, k int, n uint64) float64 {
	return math.Pow(expectedFill(float64(m), float64(k)*float64(n)), float64(k))
}

// ApproxRate is (1 - e^(-kn/m))^k, which [ExactRate] approaches as m grows.
func ApproxRate(m uint64, k int, n uint64) float64 {
	return math.Pow(-math.Expm1(-float64(k)*float64(n)/float64(m)), float64(k))
}

func idealBits(n uint64, p float64) float64 {
	return -float64(n) * math.Log(p) / (math.Ln2 * math.Ln2)
}

func idealProbes(m float64, n uint64) float64 { return m / float64(n) * math.Ln2 }

// expectedFill is the share of m cells that so many random probes set.
func expectedFill(m, probes float64) float64 {
	if probes == 0 {
		return 0 // even if m is 1, whose logarithm below is infinite
	}
	return -math.Expm1(probes * math.Log1p(-1/m))
}

// unluckyRate is the false-positive rate of a filter whose number of set cells
// is planMargin standard deviations above the mean. That variance is the one of
// the number of empty bins, when balls are thrown at random.
func unluckyRate(m, k, n uint64) float64 {
	cells, probes := float64(m), float64(k)*float64(n)
	load := probes / cells
	empty := math.Exp(-load)
	variance := cells * empty * (1 - (1+load)*empty)
	set := cells*expectedFill(cells, probes) + planMargin*math.Sqrt(max(variance, 0))
	return math.Pow(min(set, probes, cells)/cells, float64(k)) + collisionRate(float64(n))
}
