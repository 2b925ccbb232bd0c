package bloom

import (
	"slices"
	"testing"
)

type explainable interface {
	Set[string]
	Positions(string) []uint64
	Bit(uint64) bool
}

func TestPositionsAreTheBitsThatAddSets(t *testing.T) {
	grown := made(NewScalable[string](3, 1e-6))
	grown.AddAll(numbered("early", 12))
	for _, f := range []explainable{
		made(New[string](1000, 0.01)), made(NewConcurrent[string](1000, 1e-6, WithSeed(3))), made(NewClassic[string](1000, 0.01)), grown,
	} {
		before := make([]bool, f.Info().Bits)
		for i := range before {
			before[i] = f.Bit(uint64(i))
		}
		f.Add("key")
		positions := f.(positioned).Positions("key")
		positions = positions[len(positions)-f.Info().Probes:] // of the last stage
		for i, was := range before {
			if want := was || slices.Contains(positions, uint64(i)); f.Bit(uint64(i)) != want {
				t.Errorf("%T: bit %d should be %v, given positions %v", f, i, want, positions)
			}
		}
	}
}
