package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"alice":       "alice",
		"Zoë O'Neil":  "Zoë O'Neil",
		"민준":          "민준",
		"":            `""`,
		" alice":      `" alice"`,
		`"alice"`:     `"\"alice\""`,
		"a\tb\nc":     `"a\tb\nc"`,
		"\x1b[2Jname": `"\x1b[2Jname"`,
		"a\u009b2J":   `"a\u009b2J"`,
		"a\u202eb":    `"a\u202eb"`,
		"a\xffb":      `"a\xffb"`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestJSONAtATerminalIsInertAndMeansTheSame(t *testing.T) {
	const name = "é\u009b2J\x7f\u202e\x1b"
	line, _ := json.Marshal(name)
	var shown strings.Builder
	w := inertLines{out: &shown}
	for _, b := range append(line, '\n') {
		if _, err := w.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	var back string
	if err := json.Unmarshal([]byte(shown.String()), &back); err != nil || back != name {
		t.Errorf("%q reads back as %q, %v", shown.String(), back, err)
	}
	if strings.ContainsFunc(strings.TrimSuffix(shown.String(), "\n"), steers) {
		t.Errorf("%q would steer a terminal", shown.String())
	}
}
