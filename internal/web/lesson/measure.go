package lesson

import (
	"strconv"

	"github.com/dibs/dibs/bloom"
)

// A rate depends on the bits a key and not on n, so large filters are measured
// on scale models. These numbers bound the work, whatever n and p are.
const (
	classicKeys = 10_000
	// The planner gives a small blocked filter extra room, which would flatter it.
	blockedKeys = 100_000

	strangers    = 100_000
	dotStrangers = 20_000
	dots         = 9
	// fewestHits is the expected count below which a dot would show only noise.
	fewestHits = 10
)

// filter is either kind.
type filter interface {
	Add(key []byte)
	MayContain(key []byte) bool
}

// Measurements are false positives counted on real filters.
type Measurements struct {
	Asked    int     `json:"asked"`
	Classic  int     `json:"classic"`
	Blocked  int     `json:"blocked"`
	DotAsked int     `json:"dotAsked"`
	ByKeys   []Point `json:"byKeys"`
	ByProbes []Point `json:"byProbes"`
}

// Measure tests the predictions of [Plan]. It takes the default hash: on keys as
// alike as these, the textbook scheme strays from the formula at a small k.
func Measure(n uint64, p float64) (Measurements, error) {
	if err := checkPlan(n, p); err != nil {
		return Measurements{}, err
	}
	keys := min(n, classicKeys)
	m, k, err := bloom.Optimal(keys, p)
	if err != nil {
		return Measurements{}, err
	}
	r := Measurements{Asked: strangers, DotAsked: dotStrangers, ByKeys: []Point{}, ByProbes: []Point{}}

	blocked, err := bloom.New[[]byte](min(n, blockedKeys), p)
	if err != nil {
		return Measurements{}, err
	}
	fill(blocked, 0, min(n, blockedKeys))
	r.Blocked = falsePositives(blocked, strangers)

	classic, err := bloom.NewClassicSized[[]byte](m, k)
	if err != nil {
		return Measurements{}, err
	}
	var added uint64
	for _, next := range spread(overfill*keys, dots) { // dots is a multiple of overfill, so one of these is keys
		fill(classic, added, next)
		added = next
		if added == keys {
			r.Classic = falsePositives(classic, strangers)
		}
		if measurable(m, k, added) {
			r.ByKeys = appendDot(r.ByKeys, float64(added)*float64(n)/float64(keys), classic)
		}
	}

	// The stride is counted from k, so that the best k has a dot.
	stride := (mostProbes(k) + dots - 1) / dots
	for probes := (k-1)%stride + 1; probes <= mostProbes(k); probes += stride {
		if !measurable(m, probes, keys) {
			continue
		}
		f, err := bloom.NewClassicSized[[]byte](m, probes)
		if err != nil {
			return Measurements{}, err
		}
		fill(f, 0, keys)
		r.ByProbes = appendDot(r.ByProbes, float64(probes), f)
	}
	return r, nil
}

func measurable(m uint64, k int, n uint64) bool {
	return bloom.ExactRate(m, k, n)*dotStrangers >= fewestHits
}

// appendDot leaves out a rate of 0, which has no place on a logarithmic axis.
func appendDot(points []Point, x float64, f filter) []Point {
	if hits := falsePositives(f, dotStrangers); hits > 0 {
		points = append(points, Point{x, float64(hits) / dotStrangers})
	}
	return points
}

// fill adds item-FROM up to, and without, item-TO.
func fill(f filter, from, to uint64) {
	prefix := append(make([]byte, 0, 32), "item-"...)
	for i := from; i < to; i++ {
		f.Add(strconv.AppendUint(prefix, i, 10))
	}
}

// falsePositives asks about other-0, other-1 and so on, none of which was added.
func falsePositives(f filter, asked uint64) (hits int) {
	prefix := append(make([]byte, 0, 32), "other-"...)
	for i := range asked {
		if f.MayContain(strconv.AppendUint(prefix, i, 10)) {
			hits++
		}
	}
	return hits
}
