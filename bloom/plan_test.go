package bloom

import (
	"math"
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
