package bloom

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestScalableAgreesThroughEveryCall(t *testing.T) {
	keys := numbered("key", 3000)
	// Repeats, both within a chunk and from older stages.
	withRepeats := slices.Concat(keys[:10], keys[:1500], keys)
	asked := append(numbered("other", 3000), keys...)
	eachKernel(t, func(t *testing.T) {
		for _, capacity := range []uint64{1, 7, 500} {
			one, all := made(NewScalable[string](capacity, 0.1, WithSeed(9))), made(NewScalable[string](capacity, 0.1, WithSeed(9)))
			for _, key := range keys {
				one.Add(key)
			}
			all.AddAll(withRepeats)
			if !bytes.Equal(fileOf(one), fileOf(all)) {
				t.Fatalf("capacity %d: Add gave %+v and AddAll %+v, or other bits", capacity, one.Info(), all.Info())
			}
			out := make([]bool, len(asked))
			all.MayContainAll(asked, out)
			for i, key := range asked {
				if out[i] != one.MayContain(key) || i >= len(asked)-len(keys) && !out[i] {
					t.Fatalf("capacity %d, %s: MayContainAll %v, MayContain %v", capacity, key, out[i], one.MayContain(key))
				}
			}
		}
	})
}

func TestScalableGrowsAsPlanned(t *testing.T) {
	f := made(NewScalable[string](100, 1e-6))
	for _, c := range []struct {
		keys, capacity uint64
		stages         int
	}{{0, 100, 1}, {100, 100, 1}, {101, 300, 2}, {300, 300, 2}, {5000, 6300, 6}} {
		f.AddAll(numbered("key", int(c.keys)))
		p := made(PlanScalable(100, 1e-6, c.keys))
		want := Info{Kind: KindScalable, Capacity: c.capacity, Rate: 1e-6, Bits: p.Bits, Probes: p.Probes, Lines: p.Lines, Stages: c.stages}
		if f.Info() != want || !(p.Rate >= 0 && p.Rate <= 1e-6) || f.Err() != nil {
			t.Errorf("%d keys: %+v, planned rate %g, error %v; want %+v", c.keys, f.Info(), p.Rate, f.Err(), want)
		}
	}
}

func TestScalableThatCannotGrowLosesNoKey(t *testing.T) {
	f, keys := made(NewScalable[string](100, 1e-15)), numbered("key", 5000)
	f.AddAll(keys)
	if err := f.Err(); err == nil || !strings.Contains(err.Error(), "64-bit hash") {
		t.Errorf("Err = %v, want the limit of the hash", err)
	}
	if passed(f, keys) != len(keys) {
		t.Error("a key was lost")
	}
	if f.EstimatedRate() <= 1e-15 {
		t.Errorf("EstimatedRate = %g hides that the filter is overfull", f.EstimatedRate())
	}
}

func TestTestAndAddAllIsTestAndAddInOrder(t *testing.T) {
	keys := make([]uint64, 3000)
	for i := range keys {
		keys[i] = uint64(i * i % 1009)
	}
	all, one, out := made(NewScalable[uint64](5, 0.1)), made(NewScalable[uint64](5, 0.1)), make([]bool, len(keys))
	all.TestAndAddAll(keys, out)
	for i, key := range keys {
		if one.TestAndAdd(key) != out[i] {
			t.Fatalf("key %d: %v", i, out[i])
		}
	}
}
