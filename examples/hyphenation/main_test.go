package main

import (
	"io"
	"strings"
	"testing"
)

func TestFilterSparesMostLooks(t *testing.T) {
	var out strings.Builder
	got, err := run(&out, t.TempDir(), sample)
	if err != nil {
		t.Fatal(err)
	}
	if got.exceptions == 0 || got.lookups > got.words/5 {
		t.Errorf("%+v", got)
	}
	for _, want := range []string{"print-er", "pa-per", "win-dow", "saved"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestEveryExceptionIsFoundAndNeeded(t *testing.T) {
	got, err := run(io.Discard, t.TempDir(), withoutHyphens(exceptions))
	if err != nil || got.exceptions != got.words {
		t.Errorf("%+v, %v", got, err)
	}
	for entry := range strings.FieldsSeq(exceptions) {
		if hyphenateByRule(withoutHyphens(entry)) == entry {
			t.Errorf("the rules already give %s", entry)
		}
	}
}
