package bloom

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var blockedKinds = []Kind{KindBlocked, KindConcurrent, KindScalable}

func TestBlockedKindsRefuseBadRequests(t *testing.T) {
	for _, c := range []struct {
		capacity uint64
		rate     float64
		option   Option
		cause    string
	}{
		{capacity: 0, rate: 0.01, cause: "capacity"},
		{capacity: 10, rate: 0, cause: "rate must"},
		{capacity: 10, rate: 1, cause: "rate must"},
		{capacity: 10, rate: -0.1, cause: "rate must"},
		{capacity: 10, rate: math.NaN(), cause: "NaN"},
		{capacity: 10, rate: math.Inf(1), cause: "rate must"},
		{capacity: 1e9, rate: 1e-12, cause: "64-bit hash"},
		{capacity: 1, rate: math.SmallestNonzeroFloat64, cause: "64-bit hash"},
		{capacity: 1.1e11, rate: 0.01, cause: "limit of 128 GiB"},
		{capacity: math.MaxUint64, rate: 0.01, cause: "limit of 128 GiB"},
		{capacity: 10, rate: 0.01, option: WithScheme(0), cause: "WithScheme does not apply"},
	} {
		for _, kind := range blockedKinds {
			if _, err := newKind[string](kind, c.capacity, c.rate, c.option); err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("%s, capacity %d, rate %g: error %v, want one with %q", kind, c.capacity, c.rate, err, c.cause)
			}
		}
	}
}

func TestInfoAgreesWithPlan(t *testing.T) {
	p := made(PlanBlocked(5000, 1e-4))
	want := Info{Kind: KindBlocked, Capacity: 5000, Rate: 1e-4, Bits: p.Bits, Probes: 16, Lines: 2, Seed: 7}
	if f := made(New[string](5000, 1e-4, WithSeed(7))); f.Info() != want || uint64(len(f.table.bytes))*8 != p.Bits {
		t.Errorf("Info = %+v over %d bytes, want %+v", f.Info(), len(f.table.bytes), want)
	}
}

func TestKeyTypesSetTheSameBits(t *testing.T) {
	type (
		name string
		blob []byte
		id   uint64
	)
	const key = 0x0807060504030201
	raw := binary.LittleEndian.AppendUint64(nil, key)
	want := bitsOf(string(raw))
	for i, got := range [][]byte{bitsOf(raw), bitsOf(name(raw)), bitsOf(blob(raw)), bitsOf(uint64(key)), bitsOf(id(key))} {
		if !bytes.Equal(got, want) {
			t.Errorf("type %d sets other bits than a string", i)
		}
	}
	if bytes.Equal(bitsOf(raw, WithSeed(1)), want) {
		t.Error("another seed sets the same bits")
	}
}

func bitsOf[K Key](key K, opts ...Option) []byte {
	f := made(New[K](100, 0.01, opts...))
	f.Add(key)
	return f.table.bytes
}

func TestShortOutPanics(t *testing.T) {
	for _, kind := range blockedKinds {
		for _, n := range []int{1, 100} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%s: no panic with %d keys", kind, n)
					}
				}()
				made(newKind[string](kind, 10, 0.01)).MayContainAll(make([]string, n), make([]bool, n-1, n))
			}()
		}
	}
}

func TestUnion(t *testing.T) {
	t.Run("Filter", func(t *testing.T) { checkUnion(t, New[string]) })
	t.Run("Concurrent", func(t *testing.T) { checkUnion(t, NewConcurrent[string]) })
}

func checkUnion[F interface {
	Set[string]
	Union(F) error
}](t *testing.T, build func(uint64, float64, ...Option) (F, error)) {
	keys := numbered("key", 1000)
	a, b, both := made(build(1000, 1e-4)), made(build(1000, 1e-4)), made(build(1000, 1e-4))
	a.AddAll(keys[:600])
	b.AddAll(keys[400:])
	both.AddAll(keys)
	if err := errors.Join(a.Union(b), a.Union(a)); err != nil {
		t.Fatal(err)
	}
	for _, unlike := range []F{made(build(2000, 1e-4)), made(build(2000, 1e-2)), made(build(1000, 1e-4, WithSeed(1)))} {
		unlike.Add("stranger")
		if err := a.Union(unlike); !errors.Is(err, ErrUnlike) {
			t.Errorf("union with %+v: %v", unlike.Info(), err)
		}
	}
	if !bytes.Equal(fileOf(a), fileOf(both)) {
		t.Error("the union differs from a filter of all the keys")
	}
}

func TestEstimatesHoldPastCapacity(t *testing.T) {
	const capacity = 10_000
	keys, absent := numbered("key", 5*capacity), numbered("other", 30_000)
	for _, kind := range blockedKinds {
		for _, rate := range []float64{1e-2, 1e-6} {
			f := made(newKind[string](kind, capacity, rate))
			for _, n := range []int{0, 1, capacity / 10, capacity, 2 * capacity, 5 * capacity} {
				f.AddAll(keys[:n])
				if got := float64(f.EstimatedKeys()); math.Abs(got-float64(n)) > 0.02*float64(n) {
					t.Errorf("%s at %g: estimates %v keys of %d", kind, rate, got, n)
				}
				got, want := float64(passed(f, absent)), f.EstimatedRate()*float64(len(absent))
				if math.Abs(got-want) > samplingError(want) {
					t.Errorf("%s at %g with %d keys: %v false positives, estimated %.1f", kind, rate, n, got, want)
				}
			}
		}
	}
}

func TestEstimatesOfASaturatedFilter(t *testing.T) {
	f := made(New[string](10, 0.01))
	f.AddAll(numbered("key", 10_000))
	if keys, rate := f.EstimatedKeys(), f.EstimatedRate(); keys < 100 || keys > 10_000 || rate != 1 {
		t.Errorf("estimates %d keys and rate %g", keys, rate)
	}
}

// The keys and results are on the stack, and would be allocated if they escaped.
func TestBlockedKindsDoNotAllocate(t *testing.T) {
	filter, ints := made(New[[]byte](1000, 0.01)), made(New[uint64](1000, 0.01))
	concurrent, scalable := made(NewConcurrent[string](1000, 0.01)), made(NewScalable[string](1000, 0.01))
	set, stored := Set[string](concurrent), numbered("key", 1)[0]
	eachKernel(t, func(t *testing.T) {
		allocs := testing.AllocsPerRun(10, func() {
			var buffer [32]byte
			var out [100]bool
			key := strconv.AppendInt(buffer[:0], 12345, 10)
			slices, texts, numbers := [100][]byte{key}, [100]string{string(key)}, [100]uint64{}
			for _, n := range []int{1, 100} {
				filter.AddAll(slices[:n])
				filter.MayContainAll(slices[:n], out[:])
				ints.AddAll(numbers[:n])
				ints.MayContainAll(numbers[:n], out[:])
				concurrent.AddAll(texts[:n])
				concurrent.MayContainAll(texts[:n], out[:])
				scalable.AddAll(texts[:n])
				scalable.MayContainAll(texts[:n], out[:])
			}
			filter.Add(key)
			ints.Add(1)
			concurrent.Add(string(key))
			scalable.Add(string(key))
			set.Add(stored)
			if !filter.MayContain(key) || !ints.MayContain(1) || !concurrent.MayContain(string(key)) ||
				!scalable.MayContain(string(key)) || !set.MayContain(stored) {
				t.Error("a key was lost")
			}
		})
		if allocs != 0 {
			t.Errorf("%v allocations", allocs)
		}
	})
}

// A call between the user's loop and the assembly costs half as much again in a
// large table.
func TestOneKeyCallsAreInlined(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil || testing.Short() {
		t.Skip("runs the go command")
	}
	cmd := exec.Command("go", "build", "-gcflags=-m", "./testdata/inlined")
	cmd.Env = append(cmd.Environ(), "GOARCH=amd64", "GOFLAGS=")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, call := range []string{`Filter.*\.Add`, `Filter.*\.MayContain`, `Concurrent.*\.MayContain`, `Classic.*\.MayContain`,
		`Static.*\.MayContain`, `Cuckoo.*\.Add`, `Cuckoo.*\.MayContain`} {
		if !regexp.MustCompile(`inlined.go.*inlining call to .*` + call + `\n`).Match(output) {
			t.Errorf("%s is not inlined", call)
		}
	}
}

func BenchmarkKernels(b *testing.B) {
	keys, out := numbered("username", 1<<16), make([]bool, 1<<16)
	f := made(New[string](100_000, 0.01))
	eachKernel(b, func(b *testing.B) {
		perKey := func(name string, run func()) {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					run()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(keys)), "ns/key")
			})
		}
		perKey("AddAll", func() { f.AddAll(keys) })
		perKey("MayContainAll", func() { f.MayContainAll(keys, out) })
		perKey("Add", func() {
			for _, key := range keys {
				f.Add(key)
			}
		})
		perKey("MayContain", func() {
			for i, key := range keys {
				out[i] = f.MayContain(key)
			}
		})
	})
}
