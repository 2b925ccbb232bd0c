package bloom

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var cellKinds = []Kind{KindClassic, KindCounting}

func eachKindAndScheme(t *testing.T, test func(t *testing.T, kind Kind, scheme Option)) {
	for _, kind := range cellKinds {
		for s := range Scheme(len(schemeNames)) {
			t.Run(fmt.Sprint(kind, "/", s), func(t *testing.T) { test(t, kind, WithScheme(s)) })
		}
	}
}

func TestCellsAgreeThroughEveryCall(t *testing.T) {
	keys := numbered("key", 300)
	for n := range 130 {
		keys = append(keys, strings.Repeat("x", n))
	}
	eachKindAndScheme(t, func(t *testing.T, kind Kind, scheme Option) {
		for _, rate := range []float64{0.3, 0.01, 1e-6} {
			batch, single := made(newKind[string](kind, 430, rate, scheme)), made(newKind[[]byte](kind, 430, rate, scheme))
			batch.AddAll(keys)
			set := map[uint64]bool{}
			for _, key := range keys {
				single.Add([]byte(key))
				for _, at := range batch.(positioned).Positions(key) {
					set[at] = true
				}
			}
			if !bytes.Equal(fileOf(batch), fileOf(single)) {
				t.Fatal("AddAll of strings and Add of bytes differ")
			}

			asked := append(numbered("other", 1000), keys...)
			out := make([]bool, len(asked))
			batch.MayContainAll(asked, out)
			for i, key := range asked {
				want := true
				for _, at := range batch.(positioned).Positions(key) {
					want = want && set[at]
				}
				if out[i] != want || batch.MayContain(key) != want {
					t.Fatalf("%q: batch %v, single %v, by its positions %v", key, out[i], batch.MayContain(key), want)
				}
			}
		}
	})
}

func TestCellsTakeAnIntegerAsItsBytes(t *testing.T) {
	eachKindAndScheme(t, func(t *testing.T, kind Kind, scheme Option) {
		keys := []uint64{0, 1, 1 << 63, 0x0102030405060708}
		integers, texts := made(newKind[uint64](kind, 10, 0.01, scheme)), made(newKind[[]byte](kind, 10, 0.01, scheme))
		integers.AddAll(keys)
		for _, key := range keys {
			texts.Add(binary.LittleEndian.AppendUint64(nil, key))
		}
		if !bytes.Equal(fileOf(integers), fileOf(texts)) || passed(integers, keys) != len(keys) || !integers.MayContain(keys[3]) {
			t.Error("they differ")
		}
	})
}

func TestCellsDoNotAllocate(t *testing.T) {
	keys, out := []string{"short", strings.Repeat("long", 50)}, make([]bool, 2)
	for s := range Scheme(len(schemeNames)) {
		classic, counting := made(NewClassic[string](100, 0.01, WithScheme(s))), made(NewCounting[uint64](100, 0.01, WithScheme(s)))
		if n := testing.AllocsPerRun(10, func() {
			classic.Add(keys[0])
			classic.AddAll(keys)
			classic.MayContain(keys[1])
			classic.MayContainAll(keys, out)
			counting.Add(1)
			counting.AddAll([]uint64{2, 3})
			counting.MayContain(1)
			counting.Remove(1)
		}); n != 0 {
			t.Errorf("%s: %g allocations", s, n)
		}
	}
}

func TestCellsRefuseBadRequests(t *testing.T) {
	for _, kind := range cellKinds {
		for _, c := range []struct {
			n    uint64
			p    float64
			opts []Option
			want string
		}{
			{0, 0.01, nil, "capacity"},
			{1, 0, nil, "rate"},
			{1, 1, nil, "rate"},
			{1, math.NaN(), nil, "rate"},
			{math.MaxUint64, 0.01, nil, "limit"},
			{1 << 40, 0.5, nil, "limit"},
			{1000, 1e-30, nil, "too low"},
			{1, math.SmallestNonzeroFloat64, nil, "too low"},
			{1, 0.01, []Option{WithScheme(99)}, "unknown Scheme(99)"},
			{1, 0.01, []Option{WithScheme(SchemeGuava), WithSeed(0)}, "WithSeed"},
			{3e8, 0.01, []Option{WithScheme(SchemeGuava32)}, "reaches only"},
			{5e8, 0.01, []Option{WithScheme(SchemeTextbook)}, "reaches only"},
		} {
			if _, err := newKind[string](kind, c.n, c.p, c.opts...); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s(%d, %g): %v, want %q", kind, c.n, c.p, err, c.want)
			}
		}
	}
	for _, c := range []struct {
		m    uint64
		k    int
		want string
	}{{0, 1, "m must"}, {math.MaxUint64, 1, "limit"}, {64, 0, "not 0"}, {64, -1, "not -1"}, {64, 256, "not 256"}} {
		_, classic := NewClassicSized[string](c.m, c.k)
		_, counting := NewCountingSized[string](c.m, c.k)
		if strings.Count(fmt.Sprint(classic, counting), c.want) != 2 {
			t.Errorf("m %d, k %d: %v and %v, want %q", c.m, c.k, classic, counting, c.want)
		}
	}
	if _, err := New[string](1, 0.01, WithScheme(SchemeDefault)); err == nil {
		t.Error("a blocked filter took a scheme")
	}
}

func TestSchemeNames(t *testing.T) {
	for s := range Scheme(len(schemeNames)) {
		if got, err := ParseScheme(s.String()); got != s || err != nil {
			t.Errorf("%s parsed as %s, %v", s, got, err)
		}
	}
	if _, err := ParseScheme("murmur"); err == nil {
		t.Error("took an unknown name")
	}
}

func TestClassicUnion(t *testing.T) {
	keys := numbered("key", 1000)
	sized := func(m uint64, k int, opts ...Option) *Classic[string] {
		return made(NewClassicSized[string](m, k, opts...))
	}
	left, right, both := sized(9001, 7), sized(9001, 7), sized(9001, 7)
	left.AddAll(keys[:600])
	right.AddAll(keys[400:])
	both.AddAll(keys)
	for _, unlike := range []*Classic[string]{
		sized(9002, 7), sized(9001, 6), sized(9001, 7, WithSeed(1)), sized(9001, 7, WithScheme(SchemeGuava)), {},
	} {
		if err := left.Union(unlike); !errors.Is(err, ErrUnlike) {
			t.Errorf("union with %+v: %v", unlike.Info(), err)
		}
	}
	if err := left.Union(right); err != nil || !bytes.Equal(fileOf(left), fileOf(both)) {
		t.Errorf("the union differs from one filter of all the keys (%v)", err)
	}
}

func TestSeedMovesPositions(t *testing.T) {
	a, b := made(NewClassicSized[string](1<<20, 1)), made(NewClassicSized[string](1<<20, 1, WithSeed(1)))
	if a.Positions("key")[0] == b.Positions("key")[0] {
		t.Error("the seed made no difference")
	}
}

func TestCellEstimates(t *testing.T) {
	const capacity = 10_000
	keys, absent := numbered("key", 100*capacity/2), numbered("other", 100_000)
	for _, kind := range cellKinds {
		f := made(newKind[string](kind, capacity, 0.01))
		if f.EstimatedKeys() != 0 || f.EstimatedRate() != 0 {
			t.Errorf("%s, empty: %d keys, rate %g", kind, f.EstimatedKeys(), f.EstimatedRate())
		}
		for _, n := range []int{1, capacity / 2, capacity, 3 * capacity, 8 * capacity} {
			f.AddAll(keys[:n]) // the earlier keys again: repeats must not count
			if got := float64(f.EstimatedKeys()); math.Abs(got/float64(n)-1) > 0.03 {
				t.Errorf("%s: estimated %g keys for %d", kind, got, n)
			}
			want := f.EstimatedRate() * float64(len(absent))
			if got := float64(passed(f, absent)); math.Abs(got-want) > 4*math.Sqrt(want)+1 {
				t.Errorf("%s with %d keys: %g false positives, estimated %.0f", kind, n, got, want)
			}
		}
		f.AddAll(keys)
		if got := f.EstimatedKeys(); f.EstimatedRate() != 1 || got < 10*capacity || got > uint64(len(keys)) {
			t.Errorf("%s, saturated: %d keys, rate %g", kind, got, f.EstimatedRate())
		}
	}
}

// The default scheme has loops of its own, in Go and in assembly.
func TestCellLoopsFollowPositions(t *testing.T) {
	eachKernel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(7, 7))
		for _, kind := range cellKinds {
			for _, k := range []int{1, 2, 7, probeRun, probeRun + 1, 2 * probeRun, 70, MaxProbes} {
				for _, m := range []uint64{1, 63, 64, 65, 5000} {
					checkCellLoops(t, kind, m, k, randomKeys(r, 200, 40))
				}
			}
			checkCellLoops(t, kind, largeLines*lineBits, 7, randomKeys(r, 200, 40))
			checkCellLoops(t, kind, 5000, 7, []uint64{0, 1, 2, 3, 4, 5, 6, 7, 1 << 32, 1 << 63})
		}
	})
}

func checkCellLoops[K Key](t *testing.T, kind Kind, m uint64, k int, keys []K) {
	t.Helper()
	empty := func() cells { return made(newCells(sizedLayout(kind, m, k, nil))) }
	want, one, all := empty(), empty(), empty()
	// Nearly full, so that lookups fail late.
	added := keys[:min(3*m/uint64(k)+fewKeys, uint64(len(keys)/2))]
	for _, key := range added {
		want.mark(want.positions(nil, keyBytes(key, new(integerBytes))))
		addCell(&one, key)
	}
	addCells(&all, added)
	if !bytes.Equal(one.bytes, want.bytes) || !bytes.Equal(all.bytes, want.bytes) {
		t.Fatalf("%s, m %d, k %d: the cells differ", kind, m, k)
	}
	out := make([]bool, len(keys))
	hasCells(&all, keys, out)
	for i, key := range keys {
		has := !slices.ContainsFunc(want.positions(nil, keyBytes(key, new(integerBytes))), func(at uint64) bool { return want.cell(at) == 0 })
		if hasCell(&one, key) != has || out[i] != has {
			t.Fatalf("%s, m %d, k %d: key %d should give %v", kind, m, k, i, has)
		}
	}
}
