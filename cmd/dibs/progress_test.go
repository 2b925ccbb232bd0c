package main

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestProgressIsSilentAwayFromATerminal(t *testing.T) {
	var stderr strings.Builder
	p := newProgressReader(&stderr, "reading", strings.NewReader("alice\n"))
	got, err := io.ReadAll(p)
	if err != nil || string(got) != "alice\n" || !p.due.IsZero() {
		t.Fatalf("read %q, %v; bar due at %v", got, err, p.due)
	}
	p.Finish()
	if stderr.Len() > 0 {
		t.Errorf("drew %q", stderr.String())
	}
}

func TestProgressDrawsOnceDueAndErases(t *testing.T) {
	var stderr strings.Builder
	p := newProgressReader(&stderr, "reading", strings.NewReader("abcd"))
	p.total, p.due = 4, time.Now()
	if _, err := p.Read(make([]byte, 2)); err != nil {
		t.Fatal(err)
	}
	p.Finish()
	if got := stderr.String(); !strings.Contains(got, "reading  50%") || !strings.HasSuffix(got, " \r") {
		t.Errorf("drew %q", got)
	}
}
