package bloom

import (
	"bytes"
	"slices"
	"testing"
)

// anyKind is what the tests ask of a filter whose kind is a variable.
type anyKind[K Key] interface {
	Set[K]
	Positions(K) []uint64
	EstimatedKeys() uint64
	EstimatedRate() float64
}

func newKind[K Key](kind Kind, capacity uint64, rate float64, opts ...Option) (anyKind[K], error) {
	switch kind {
	case KindBlocked:
		return New[K](capacity, rate, opts...)
	case KindConcurrent:
		return NewConcurrent[K](capacity, rate, opts...)
	case KindScalable:
		return NewScalable[K](capacity, rate, opts...)
	case KindClassic:
		return NewClassic[K](capacity, rate, opts...)
	default:
		return NewCounting[K](capacity, rate, opts...)
	}
}

// A wholeKind has the methods that every kind adds to Set.
type wholeKind[F any] interface {
	Set[string]
	TestAndAdd(key string) bool
	Reset()
	Clone() (F, error)
}

func TestCloneResetAndTestAndAdd(t *testing.T) {
	checkWholeKind(t, New[string])
	checkWholeKind(t, NewConcurrent[string])
	checkWholeKind(t, NewScalable[string])
	checkWholeKind(t, NewClassic[string])
	checkWholeKind(t, NewCounting[string])
}

func checkWholeKind[F wholeKind[F]](t *testing.T, build func(uint64, float64, ...Option) (F, error)) {
	empty := func() F { return made(build(100, 0.05, WithSeed(3))) }
	f, twin := empty(), empty()
	same := func(when string, a, b F) {
		t.Helper()
		if !bytes.Equal(fileOf(a), fileOf(b)) {
			t.Errorf("%s: the files differ %s", f.Info().Kind, when)
		}
	}
	// Past the capacity, so that there are false positives and a Scalable grows.
	keys := numbered("key", 350)
	for _, key := range slices.Concat(keys, keys[:50]) {
		if got, want := f.TestAndAdd(key), twin.MayContain(key); got != want {
			t.Fatalf("%s: TestAndAdd(%q) = %v", f.Info().Kind, key, got)
		}
		twin.Add(key)
	}
	same("after TestAndAdd", f, twin)

	copied := made(f.Clone())
	f.Reset()
	same("after Reset", f, empty())
	same("once the original is reset", copied, twin)

	more := numbered("more", 500)
	copied.AddAll(more)
	twin.AddAll(more)
	same("after adding to a clone", copied, twin)
	same("once the clone has changed", f, empty())
}
