package bloom

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func sequence(from, n int) []uint64 {
	keys := make([]uint64, n)
	for i := range keys {
		keys[i] = uint64(from + i)
	}
	return keys
}

func TestStaticHoldsAnyNumberOfKeys(t *testing.T) {
	counts := []int{shardKeys - 1, shardKeys, runHashes, runHashes + 1}
	for n := range 300 {
		counts = append(counts, n)
	}
	for _, n := range counts {
		keys := sequence(n<<20, n)
		s := made(NewStatic(keys, 0.01, WithSeed(uint64(n))))
		if passed(s, keys) != n || s.Info().Capacity != uint64(n) {
			t.Fatalf("%d keys: %d pass, %+v", n, passed(s, keys), s.Info())
		}
	}
	empty := made(NewStatic[uint64](nil, 0.5))
	view := made(NewView[uint64](fileOf(empty)))
	if others := sequence(0, 1000); passed(empty, others)+passed(&view, others) > 0 {
		t.Error("a filter of no keys passes some")
	}
}

// Every number of columns, since the kernels take them eight at a time.
func TestRibbonKernelsEqualPortable(t *testing.T) {
	for columns := 1; columns <= 55; columns++ {
		n := 200
		if columns <= 40 && columns%13 == 8 {
			n = 8*cachedBytes/columns + 1 // prefetched
		}
		keys := sequence(0, 2*n)
		s := made(NewStatic(keys[:n], math.Ldexp(1.99, -columns)))
		if s.Info().Probes != columns {
			t.Fatalf("%d columns, want %d", s.Info().Probes, columns)
		}
		keys = keys[n-200 : n+200]
		checkRibbonKernels(t, &s.ribbon, keys, 200)
		// A damaged directory must lead all kernels to the same blocks, inside the table.
		made(rand.NewChaCha8([32]byte{byte(columns)}).Read(s.ribbon.bytes[s.ribbon.directory:]))
		checkRibbonKernels(t, &s.ribbon, keys, 0)
	}
}

func checkRibbonKernels(t *testing.T, r *ribbon, keys []uint64, held int) {
	eachKernel(t, func(t *testing.T) {
		out := make([]bool, len(keys))
		hasRibbonKeys(r, keys, out)
		for i, key := range keys {
			if want := hasRibbonPortable(r, r.hasher.sumInteger(key)); out[i] != want || hasRibbonKey(r, key) != want || i < held && !want {
				t.Fatalf("%d columns, key %d: batch %v, portable %v", r.columns, i, out[i], want)
			}
		}
	})
}

func TestStaticKeepsTheRate(t *testing.T) {
	if testing.Short() {
		t.Skip("every kernel gives the same answers, so one run is enough")
	}
	others := numbered("other", 200_000)
	for _, n := range []int{1, 10, 100, 5000, 100_000} {
		for _, rate := range []float64{0.9, 0.1, 1.0 / 256, 1e-4, 1e-9} {
			s := made(NewStatic(numbered("key", n), rate))
			want := s.EstimatedRate() * float64(len(others))
			if got := float64(passed(s, others)); s.EstimatedRate() > rate || math.Abs(got-want) > samplingError(want) {
				t.Errorf("%d keys at %g: %.0f false positives, %.1f expected", n, rate, got, want)
			}
		}
	}
}

func TestStaticSize(t *testing.T) {
	if testing.Short() {
		t.Skip("builds from millions of keys")
	}
	// The shards are at their largest just below a doubling, and smallest above it.
	for _, n := range []int{1e6, 245 * shardKeys, 267 * shardKeys} {
		keys := sequence(0, n)
		for _, rate := range []float64{0.5, 1.0 / 256, 1e-9} {
			size := float64(made(NewStatic(keys, rate)).Info().Bits)
			ratio := size / float64(n) / math.Ceil(-math.Log2(rate))
			t.Logf("%d keys at %g: %.4f times the bound", n, rate, ratio)
			if planned := float64(made(PlanStatic(uint64(n), rate)).Bits); ratio > 1.09 || math.Abs(planned/size-1) > 0.005 {
				t.Errorf("%d keys at %g: %.0f bits, %.0f planned", n, rate, size, planned)
			}
		}
	}
}

func TestStaticDependsOnlyOnTheSetOfKeys(t *testing.T) {
	keys := numbered("key", 30_000)
	want := fileOf(made(NewStatic(keys, 0.01)))

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	b := made(NewStaticBuilder[string](0.01))
	b.Add("of an earlier build")
	made(b.Build())
	for range 10 {
		b.AddAll(keys)
	}
	for _, key := range slices.Backward(keys) {
		b.Add(key)
		b.Add(keys[0])
	}
	if !bytes.Equal(fileOf(made(b.Build())), want) {
		t.Error("repeats, order or cores changed the filter")
	}
}

// Whoever knows the seed can choose keys that all fall in one shard.
func TestStaticTakesACrowdedShard(t *testing.T) {
	for _, prefix := range []uint64{0, 63} {
		var keys []uint64
		for key, h := uint64(0), newHasher(0); len(keys) < 60_000; key++ {
			if h.sumInteger(key)>>58 == prefix {
				keys = append(keys, key)
			}
		}
		if s := made(NewStatic(keys, 0.01)); passed(s, keys) != len(keys) || s.Info().Bits > 9*uint64(len(keys)) {
			t.Errorf("%d of %d keys pass in %d bits", passed(s, keys), len(keys), s.Info().Bits)
		}
	}
}

func TestStaticRefusesBadRates(t *testing.T) {
	for rate, cause := range map[float64]string{0: "rate must", 1: "rate must", 1e-30: "64-bit hash", 1e-17: "64-bit hash"} {
		if _, err := NewStatic(sequence(0, 1000), rate); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("rate %g: %v", rate, err)
		}
	}
}

func TestReadPointsToReadAnyForStatic(t *testing.T) {
	if _, err := Read[string](bytes.NewReader(fileOf(made(NewStatic(goldenKeys, 0.01))))); err == nil || !strings.Contains(err.Error(), "ReadAny") {
		t.Error(err)
	}
}
