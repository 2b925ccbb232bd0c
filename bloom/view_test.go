package bloom

import (
	"slices"
	"testing"
)

func TestViewAnswersAsTheFilterAtAnyAlignment(t *testing.T) {
	asked := append(numbered("other", 2000), goldenKeys...)
	got, want := make([]bool, len(asked)), make([]bool, len(asked))
	for _, s := range oneOfEachKind(80) {
		s.MayContainAll(asked, want)
		for offset := range 9 {
			for _, open := range []func([]byte) (View[string], error){NewView[string], NewTrustedView[string]} {
				view := made(open(append(make([]byte, offset), fileOf(s)...)[offset:]))
				view.MayContainAll(asked, got)
				if !slices.Equal(got, want) || view.Info() != s.Info() {
					t.Fatalf("%T at offset %d: the view differs", s, offset)
				}
				for i, key := range asked {
					if view.MayContain(key) != want[i] {
						t.Fatalf("%T at offset %d: %q", s, offset, key)
					}
				}
			}
		}
	}
}

func TestViewMakesNoCopy(t *testing.T) {
	for _, s := range oneOfEachKind(80) {
		if kind := s.Info().Kind; kind == KindScalable || kind == KindWindow {
			continue
		}
		file := fileOf(s)
		if n := testing.AllocsPerRun(10, func() {
			if view, err := NewTrustedView[string](file); err != nil || !view.MayContain("key1") {
				t.Fatalf("key1 is missing (%v)", err)
			}
		}); n != 0 {
			t.Errorf("%T: %g allocations", s, n)
		}
		view := made(NewView[string](file))
		if clear(file); view.MayContain("key1") {
			t.Errorf("%T: the view does not read the caller's bytes", s)
		}
	}
}

func TestAFailedViewPassesEveryKey(t *testing.T) {
	file := fileOf(made(New[string](10, 0.01)))
	file[len(file)-1]++
	view, err := NewView[string](file)
	if err == nil || !view.MayContain("any") || passed(&view, goldenKeys) != len(goldenKeys) {
		t.Errorf("an absent answer from a view that failed with %v", err)
	}
}

func BenchmarkTrustedViewForEachLookup(b *testing.B) {
	file := fileOf(made(New[string](100_000, 0.01)))
	for b.Loop() {
		if view, err := NewTrustedView[string](file); err != nil || view.MayContain("key") {
			b.Fatal("found a key in an empty filter", err)
		}
	}
}
