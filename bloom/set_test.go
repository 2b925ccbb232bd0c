package bloom

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"
)

// anyKind is what the tests ask of a filter whose kind is a variable.
type anyKind[K Key] interface {
	Set[K]
	EstimatedKeys() uint64
	EstimatedRate() float64
}

type positioned interface{ Positions(string) []uint64 }

var setKinds = []Kind{KindBlocked, KindConcurrent, KindScalable, KindClassic, KindCounting, KindCuckoo, KindWindow}

// century is a span in which the golden window keeps its keys.
const century = 100 * 365 * 24 * time.Hour

// newStillWindow makes a window whose file does not depend on the time.
func newStillWindow[K Key](capacity uint64, rate float64, opts ...Option) (*Window[K], error) {
	still := WithClock(func() time.Time { return time.Unix(1e9, 0) })
	return NewWindow[K](capacity, rate, century, append(opts, still)...)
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
	case KindCuckoo:
		return NewCuckoo[K](capacity, rate, opts...)
	case KindWindow:
		return newStillWindow[K](capacity, rate, opts...)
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
	checkWholeKind(t, NewCuckoo[string])
	checkWholeKind(t, newStillWindow[string])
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

func TestIntersectPassesWhatBothPass(t *testing.T) {
	checkIntersect(t, New[uint64])
	checkIntersect(t, NewClassic[uint64])
}

func checkIntersect[F interface {
	Set[uint64]
	Clone() (F, error)
	Intersect(F) error
}](t *testing.T, build func(uint64, float64, ...Option) (F, error)) {
	a, b := made(build(1000, 0.1)), made(build(1000, 0.1))
	a.AddAll(sequence(0, 1000))
	b.AddAll(sequence(600, 1000))
	both := made(a.Clone())
	made(0, both.Intersect(b))
	for key := range uint64(5000) {
		if both.MayContain(key) != (a.MayContain(key) && b.MayContain(key)) {
			t.Fatalf("%T: key %d", a, key)
		}
	}
	for _, unlike := range []F{made(build(2000, 0.1)), made(build(1000, 0.1, WithSeed(1)))} {
		if err := both.Intersect(unlike); !errors.Is(err, ErrUnlike) || passed(both, sequence(600, 400)) != 400 {
			t.Errorf("%T: %v", a, err)
		}
	}
}
