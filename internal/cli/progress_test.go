package cli

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestProgressIsSilentAwayFromATerminal(t *testing.T) {
	var stderr strings.Builder
	p := NewProgressReader(&stderr, "reading", strings.NewReader("alice\n"))
	got, err := io.ReadAll(p)
	if err != nil || string(got) != "alice\n" || p.bar != nil {
		t.Fatalf("read %q, %v; bar %v", got, err, p.bar)
	}
	p.Finish()
	if stderr.Len() > 0 {
		t.Errorf("drew %q", stderr.String())
	}
}

func TestProgressDrawsOnceDueAndErases(t *testing.T) {
	var stderr strings.Builder
	p := &ProgressReader{In: strings.NewReader("abcd"), bar: NewProgressBar(&stderr, "reading", 4), due: time.Now().Add(time.Hour)}
	if _, err := p.Read(make([]byte, 1)); err != nil || stderr.Len() > 0 {
		t.Fatalf("before it was due: %v, drew %q", err, stderr.String())
	}
	p.due = time.Now()
	if _, err := p.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	p.Finish()
	if got := stderr.String(); !strings.Contains(got, "reading  50%") || !strings.HasSuffix(got, " \r") {
		t.Errorf("drew %q", got)
	}
}
