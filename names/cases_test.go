package names

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

var presetList = []string{"default", "gmail", "unicode"}

func load(t testing.TB, preset string) *Rules {
	t.Helper()
	r, err := Load(preset)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func parse(t testing.TB, text string) *Rules {
	t.Helper()
	r, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func keyOf(r *Rules, text string) string { return string(r.AppendKey(nil, text)) }

// verdict is what a check of input says when only claimed is taken.
func verdict(r *Rules, claimed, input string) string {
	_, key, v := r.Check(nil, input)
	switch {
	case v != nil:
		return string(v.Reason)
	case string(key) == keyOf(r, claimed):
		return "taken"
	}
	return "available"
}

// The cases are model-labelled.
func TestNameCases(t *testing.T) {
	data, err := os.ReadFile("testdata/name-cases.tsv")
	if err != nil {
		t.Fatal(err)
	}
	unquote := func(field string) (s string) {
		if field != "" {
			if err := json.Unmarshal([]byte(field), &s); err != nil {
				t.Fatal(err)
			}
		}
		return s
	}
	_, rows, _ := strings.Cut(string(data), "\n")
	for row := range strings.Lines(rows) {
		f := strings.Split(strings.TrimRight(row, "\r\n"), "\t")
		r, claimed, input := load(t, f[0]), unquote(f[1]), unquote(f[2])
		if claimed != "" && verdict(r, "", claimed) != "available" {
			t.Errorf("%s: %q cannot be claimed", f[0], claimed)
		}
		if got := verdict(r, claimed, input); got != f[3] {
			t.Errorf("%s: %q after %q is %s, want %s (%s)", f[0], input, claimed, got, f[3], f[4])
		}
	}
}
