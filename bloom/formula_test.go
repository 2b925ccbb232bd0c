package bloom

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
)

// made unwraps the results of a call that a test expects to succeed.
func made[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint(prefix, i)
	}
	return keys
}

// passed counts the keys that f may contain.
func passed[K Key](f interface{ MayContainAll([]K, []bool) }, keys []K) (n int) {
	out := make([]bool, len(keys))
	f.MayContainAll(keys, out)
	for _, maybe := range out {
		if maybe {
			n++
		}
	}
	return n
}

func TestTextbookFormulas(t *testing.T) {
	for _, c := range []struct {
		n, m uint64
		p    float64
		k    int
	}{
		{n: 1_000_000, p: 0.01, m: 9_585_059, k: 7},
		{n: 1_000_000, p: 0.001, m: 14_377_588, k: 10},
		{n: 10_000, p: 0.01, m: 95_851, k: 7},
		{n: 100, p: 0.99, m: 3, k: 1},
	} {
		if m, k, err := Optimal(c.n, c.p); m != c.m || k != c.k || err != nil {
			t.Errorf("Optimal(%d, %g) = %d, %d, %v; want %d, %d", c.n, c.p, m, k, err, c.m, c.k)
		}
	}

	m, _, _ := Optimal(1_000_000, 0.01)
	tenth, _, _ := Optimal(1_000_000, 0.001)
	got := fmt.Sprintf("%.1f%% %.1f%% %.2f MiB %.1f +%.1f", 100*ExactRate(16, 3, 3), 100*ApproxRate(16, 3, 3),
		float64(m)/8/(1<<20), float64(m)/1e6, float64(tenth-m)/1e6)
	if want := "8.6% 8.0% 1.14 MiB 9.6 +4.8"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRateFormulasAtTheEdges(t *testing.T) {
	if empty, full := ExactRate(1, 3, 0), ExactRate(1, 3, 1); empty != 0 || full != 1 {
		t.Errorf("one bit: %g empty, %g with a key", empty, full)
	}
	// Here 1 - 1/m rounds to 1.
	if exact, approx := ExactRate(1e18, 7, 1e17), ApproxRate(1e18, 7, 1e17); math.Abs(exact/approx-1) > 1e-9 || exact < 0.008 {
		t.Errorf("huge filter: exact %g, approximate %g", exact, approx)
	}
}

func TestMoreProbesAreNotAlwaysBetter(t *testing.T) {
	for k := 1; k < 30; k++ {
		if falls := ExactRate(95_851, k+1, 10_000) < ExactRate(95_851, k, 10_000); falls != (k < 7) {
			t.Errorf("from k = %d to %d the rate falls: %v", k, k+1, falls)
		}
	}
}

func TestOptimalRefusesNonsense(t *testing.T) {
	for _, p := range []float64{0, 1, -0.1, 2, math.NaN(), math.Inf(1)} {
		if _, _, err := Optimal(10, p); err == nil {
			t.Errorf("took rate %g", p)
		}
	}
	if _, _, err := Optimal(0, 0.01); err == nil {
		t.Error("took capacity 0")
	}
	if _, _, err := Optimal(math.MaxUint64, 0.01); !errors.Is(err, ErrTooLarge) {
		t.Errorf("overflow: %v", err)
	}
}

var textbookFruit = []string{"apple", "banana", "cherry"}

func TestTextbookScript(t *testing.T) {
	f := made(NewClassicSized[string](16, 3, WithScheme(SchemeTextbook)))
	for word, want := range map[string][]uint64{
		"apple": {7, 6, 5}, "banana": {6, 7, 8}, "mango": {7, 12, 1}, "grape": {4, 5, 6},
	} {
		if got := f.Positions(word); !slices.Equal(got, want) {
			t.Errorf("%s is at %v, want %v", word, got, want)
		}
	}
	for i, want := range []int{3, 4, 7} {
		f.Add(textbookFruit[i])
		set := 0
		for cell := range f.Cells() {
			if f.Bit(cell) {
				set++
			}
		}
		if set != want {
			t.Errorf("%d cells are set after %s, want %d", set, textbookFruit[i], want)
		}
	}
	if !f.MayContain("apple") || f.MayContain("mango") || f.Bit(12) || !f.MayContain("grape") {
		t.Error("want apple found, mango absent for cell 12, and grape a false positive")
	}

	for _, cell := range f.Positions("apple") {
		f.cells.bytes[cell/8] &^= 1 << (cell % 8)
	}
	if f.MayContain("banana") {
		t.Error("clearing apple's cells should lose banana")
	}
}

func TestTextbookCountingScript(t *testing.T) {
	f := made(NewCountingSized[string](16, 3, WithScheme(SchemeTextbook)))
	f.AddAll(textbookFruit)
	if f.Counter(6) != 2 || f.Counter(7) != 2 || !f.Remove("apple") || f.Counter(6) != 1 || f.Counter(7) != 1 {
		t.Errorf("cells 6 and 7 should fall from 2 to 1: %x", f.cells.bytes)
	}
	if f.MayContain("apple") || !f.MayContain("banana") {
		t.Error("want apple gone and banana kept")
	}

	f.Add("apple")
	if !f.Remove("grape") || f.MayContain("apple") {
		t.Error("removing the false positive grape should lose apple")
	}
}

func TestTextbookExperiment(t *testing.T) {
	f := made(NewClassic[string](10_000, 0.01, WithScheme(SchemeTextbook)))
	items := numbered("item-", 10_000)
	f.AddAll(items)
	text := 0
	for _, item := range items {
		text += len(item)
	}
	got := fmt.Sprintf("m %d, k %d, %d found, %d false, %.0f KB in %.0f KB", f.Cells(), f.Info().Probes,
		passed(f, items), passed(f, numbered("other-", 100_000)), float64(text)/1000, float64(f.Info().Bits)/8000)
	if want := "m 95851, k 7, 10000 found, 972 false, 89 KB in 12 KB"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// The picture's positions are made up, so they go straight to the cells.
func TestTextbookUsernamePicture(t *testing.T) {
	f := made(NewClassicSized[string](10, 3))
	alice, bob, carol := []uint64{1, 4, 7}, []uint64{2, 4, 8}, []uint64{1, 2, 7}
	f.cells.mark(alice)
	before := f.cells.marked(carol)
	f.cells.mark(bob)
	if before || !f.cells.marked(carol) {
		t.Error("carol should become a false positive once both are in")
	}
}
