package bloom

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// MaxBits is the limit on the memory of one table: 128 GiB.
const MaxBits uint64 = 1 << 40

// Errors that callers may want to tell apart, with [errors.Is].
var (
	// ErrTooLarge means that a table would pass [MaxBits], or the memory that
	// this machine has free.
	ErrTooLarge = errors.New("bloom: filter too large")
	// ErrUnlike means that two filters differ in size, seed or scheme, and so
	// have no union or intersection.
	ErrUnlike = errors.New("bloom: filters are not alike")
)

// An Option changes how a filter is made. One that does not apply to the kind
// being made is an error. The zero Option changes nothing.
type Option struct {
	name  string
	kinds []Kind // those it applies to; nil means all
	apply func(*config)
}

type config struct {
	seed   uint64
	seeded bool // WithSeed was given
	scheme Scheme
	clock  func() time.Time
}

// WithSeed sets the seed of the hash. The default is 0, so that filters made
// apart can be merged. If strangers choose the keys, use a random seed and keep
// it private: whoever knows it can compute false positives.
func WithSeed(seed uint64) Option {
	return Option{name: "WithSeed", apply: func(c *config) { c.seed, c.seeded = seed, true }}
}

func configure(kind Kind, opts []Option) (config, error) {
	var c config
	for _, o := range opts {
		if o.kinds != nil && !slices.Contains(o.kinds, kind) {
			return config{}, fmt.Errorf("bloom: %s does not apply to a %s filter", o.name, kind)
		}
		if o.apply != nil {
			o.apply(&c)
		}
	}
	return c, nil
}

// checkRequest refuses a capacity or rate that no kind of filter can mean.
func checkRequest(capacity uint64, rate float64) error {
	if capacity == 0 {
		return errors.New("bloom: capacity must be at least 1")
	}
	if !(rate > 0 && rate < 1) {
		return fmt.Errorf("bloom: rate must be above 0 and below 1, not %v", rate)
	}
	return nil
}

// collisionRate is the chance that an absent key has the same 64-bit hash as
// one of n keys. No table, however large, tells those apart.
func collisionRate(n float64) float64 { return n * 0x1p-64 }

// checkHashFloor refuses a rate of which hash collisions would take over half.
func checkHashFloor(capacity uint64, rate float64) error {
	if lowest := 2 * collisionRate(float64(capacity)); rate < lowest {
		return fmt.Errorf("bloom: rate %g is too low for a 64-bit hash at capacity %d: the lowest is about %.2g", rate, capacity, lowest)
	}
	return nil
}

// errPastLimit is the error for a request that needs more than MaxBits.
func errPastLimit(capacity uint64, rate float64) error {
	return fmt.Errorf("%w: capacity %d at rate %g needs more than the limit of %d GiB", ErrTooLarge, capacity, rate, MaxBits>>33)
}
