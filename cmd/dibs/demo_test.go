package main

import (
	"strings"
	"testing"

	"github.com/dibs/dibs/names"
)

func TestDemoNamesAreAMillionValidOnesWithDistinctKeys(t *testing.T) {
	t.Parallel()
	rules, err := names.Load("default")
	if err != nil {
		t.Fatal(err)
	}
	seen, buf := make(map[string]string, demoSize), make([]byte, 0, 64)
	for name := range strings.FieldsSeq(string(demoNames())) {
		_, key, violation := rules.Check(buf, name)
		if violation != nil || seen[string(key)] != "" {
			t.Errorf("%s: violation %v, same key as %q", name, violation, seen[string(key)])
		}
		seen[string(key)] = name
	}
	if len(seen) != demoSize {
		t.Errorf("%d keys, want %d", len(seen), demoSize)
	}
	for name, taken := range map[string]bool{"alice": true, "maria": true, "alex42": true, "quiet.otter": false} {
		if got := seen[string(rules.AppendKey(nil, name))] != ""; got != taken {
			t.Errorf("%s: taken = %v, want %v", name, got, taken)
		}
	}
}
