package bloom

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
)

func TestSizeAgainstTextbook(t *testing.T) {
	const keys = 1_000_000
	var worst float64
	for exponent := 2.0; exponent <= 9; exponent += 0.005 {
		rate := math.Pow(10, -exponent)
		p, err := PlanBlocked(keys, rate)
		if err != nil {
			t.Fatal(err)
		}
		limit := 1.10
		if exponent == 2 {
			limit = 1.06
		}
		ratio := float64(p.Bits) / (keys * -math.Log(rate) / (math.Ln2 * math.Ln2))
		if ratio > limit || p.Rate > rate {
			t.Errorf("rate %.3g: %+v is %.4f times the textbook's size, limit %.2f", rate, p, ratio, limit)
		}
		worst = max(worst, ratio)
	}
	t.Logf("at most %.4f times the textbook's size", worst)
}

// These sizes come from the Poisson sum, with no margin.
func TestBlockedRateAtKnownSizes(t *testing.T) {
	for _, c := range []struct {
		linesPerKey      uint64
		bitsPerKey, rate float64
	}{{1, 10.1, 1e-2}, {1, 15.7, 1e-3}, {1, 23.6, 1e-4}, {1, 51.9, 1e-6}, {2, 20.2, 1e-4}, {3, 30.3, 1e-6}} {
		at := func(bitsPerKey float64) float64 {
			return blockedRate(1e9, uint64(1e9*bitsPerKey/lineBits), c.linesPerKey, 0)
		}
		if low, high := at(c.bitsPerKey+0.05), at(c.bitsPerKey-0.05); low > c.rate || high < c.rate {
			t.Errorf("%+v: the rate is between %g and %g", c, low, high)
		}
	}
}

func TestEveryPlanIsSoundAndLeast(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 3000 {
		capacity, rate := uint64(math.Exp2(r.Float64()*40)), math.Exp2(-64*math.Pow(r.Float64(), 3))
		s, err := planShape(capacity, rate, 0)
		if errors.Is(err, ErrTooLarge) || checkHashFloor(capacity, rate) != nil {
			continue
		}
		keeps := func(lines uint64) bool { return blockedRate(capacity, lines, s.linesPerKey, planMargin) <= rate }
		if err != nil || s.check() != nil || !keeps(s.lines) || s.lines > 1 && keeps(s.lines-1) {
			t.Errorf("capacity %d, rate %g: %+v, %v", capacity, rate, s, err)
		}
	}
}
