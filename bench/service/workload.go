package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dibs/dibs/bench/internal/rig"
)

const (
	// bareWords of the stored names have no number. They are the shortest words, so typing passes through them.
	bareWords = 100_000
	// Free names below firstClaim are for checks, and those above for claims.
	firstClaim = 1 << 30
)

// workload makes the names.
type workload struct {
	size     int
	names    rig.Names
	shortest []string
}

func (w *workload) load() (err error) {
	if w.names, err = rig.LoadNames(); err != nil {
		return err
	}
	w.shortest = slices.Clone(w.names)
	slices.SortStableFunc(w.shortest, func(a, b string) int { return len(a) - len(b) })
	return nil
}

// stored returns the stored name of a rank in popularity.
func (w *workload) stored(rank int) string {
	if rank < bareWords {
		return w.shortest[rank]
	}
	return w.names.At(rank)
}

// checked returns a name that somebody checks. One in ten is taken, with odds of about 1/rank, as in Zipf's law. The
// others are free, and hardly ever come twice.
func (w *workload) checked(random *rand.Rand) string {
	if random.IntN(10) == 0 {
		return w.stored(int(math.Pow(float64(w.size), random.Float64())) - 1)
	}
	return w.names.Free(random.IntN(firstClaim))
}

// claimable returns a source of free names that differs from run to run, since a kept folder keeps the claims too.
func (w *workload) claimable() func(i int) string {
	first := firstClaim + rand.IntN(firstClaim)
	return func(i int) string { return w.names.Free(first + i) }
}

func seeded(n int) *rand.Rand { return rand.New(rand.NewPCG(uint64(n), 1)) }
