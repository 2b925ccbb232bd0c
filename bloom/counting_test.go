package bloom

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// The filter is small enough that probes coincide and counters fill.
func TestCountingFollowsAModel(t *testing.T) {
	const m, k = 37, 5
	keys := numbered("key", 40)
	for s := range Scheme(len(schemeNames)) {
		for seed := range uint64(20) {
			f, random := made(NewCountingSized[string](m, k, WithScheme(s))), rand.New(rand.NewPCG(seed, 0))
			var model [m]int
			for range 400 {
				key, next, adding := keys[random.IntN(len(keys))], model, random.Uint64N(20) < seed
				possible := true
				for _, at := range f.Positions(key) {
					if next[at] < counterFull && adding {
						next[at]++
					} else if next[at] < counterFull {
						next[at]--
					}
					possible = possible && next[at] >= 0
				}
				if adding {
					f.Add(key)
				} else if f.Remove(key) != possible {
					t.Fatalf("%s: Remove(%s) should be %v with %v", s, key, possible, model)
				}
				if possible {
					model = next
				}
				for i, want := range model {
					if got := f.Counter(uint64(i)); got != want {
						t.Fatalf("%s: counter %d is %d, want %d", s, i, got, want)
					}
				}
			}
		}
	}
}

func TestCountingOverflowLosesNoKey(t *testing.T) {
	f, kept := made(NewCountingSized[string](64, 3)), numbered("key", 20)
	f.AddAll(kept)
	for range 100 {
		f.Add("popular")
	}
	for range 100 {
		if !f.Remove("popular") {
			t.Fatal("lost before it was removed as often as it was added")
		}
	}
	if passed(f, kept) != len(kept) {
		t.Error("another key was lost")
	}
}

func TestCountingUnionCanBeTakenApart(t *testing.T) {
	keys := numbered("key", 1000)
	left, right := made(NewCounting[string](1200, 0.01)), made(NewCounting[string](1200, 0.01))
	left.AddAll(keys[:600])
	right.AddAll(keys[400:])
	before := fileOf(left)
	if err := left.Union(right); err != nil {
		t.Fatal(err)
	}
	for _, key := range keys[400:] {
		if !left.Remove(key) {
			t.Fatalf("%s is not in the union", key)
		}
	}
	if !bytes.Equal(fileOf(left), before) {
		t.Error("removing the other's keys did not restore the filter")
	}
}

func TestAddCountersSaturates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		a, b := random.Uint64(), random.Uint64()
		var want uint64
		for shift := 0; shift < 64; shift += counterBits {
			want |= min(a>>shift&15+b>>shift&15, 15) << shift
		}
		if got := addCounters(a, b); got != want {
			t.Fatalf("%016x + %016x = %016x, want %016x", a, b, got, want)
		}
	}
}
