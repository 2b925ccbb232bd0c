// Command hyphenation is the case for which Burton Bloom described his filter, in "Space/Time Trade-offs in Hash Coding
// with Allowable Errors" (CACM 13(7), 1970).
//
// Simple rules hyphenate most words. The rest are in a dictionary on disk, and without a filter every word costs a
// look there to learn that it is no exception. A small filter in memory spares nearly all those looks.
//
// With no arguments it hyphenates a built-in paragraph; give it text files to hyphenate those.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dibs/dibs/bloom"
)

var (
	//go:embed exceptions.txt
	exceptions string
	//go:embed sample.txt
	sample string

	wordPattern = regexp.MustCompile(`\pL+`)
	// A break falls before the last consonant between two vowels, as in "win-dow" and "pa-per".
	syllablePattern = regexp.MustCompile(`^[^aeiouy]*[aeiouy]+[^aeiouy]*?((?:[cpstw]h|[bcfgp][lr]|[dt]r|[^aeiouy])[aeiouy].+)$`)
)

func hyphenateByRule(word string) string {
	m := syllablePattern.FindStringSubmatchIndex(word)
	if m == nil {
		return word
	}
	return word[:m[2]] + "-" + hyphenateByRule(word[m[2]:])
}

// A hyphenator asks the dictionary only about words that its guard lets through.
type hyphenator struct {
	dict  *dictionary
	guard func(word string) bool
}

type tally struct{ words, lookups, exceptions int }

// hyphenate returns the text in lower case, with every break marked.
func (h hyphenator) hyphenate(text string) (string, tally, error) {
	var t tally
	var failed error
	result := wordPattern.ReplaceAllStringFunc(strings.ToLower(text), func(word string) string {
		t.words++
		if h.guard(word) {
			t.lookups++
			entry, found, err := h.dict.lookup(word)
			if err != nil {
				failed = err
			}
			if found {
				t.exceptions++
				return entry
			}
		}
		return hyphenateByRule(word)
	})
	return result, t, failed
}

// run hyphenates text with and without a filter, keeping the dictionary in dir.
func run(out io.Writer, dir, text string) (guarded tally, err error) {
	entries := strings.Fields(exceptions)
	dict, err := createDictionary(filepath.Join(dir, "exceptions"), entries)
	if err != nil {
		return guarded, err
	}
	defer dict.file.Close()

	filter, err := bloom.NewClassic[string](uint64(len(entries)), 0.01)
	if err != nil {
		return guarded, err
	}
	for _, entry := range entries {
		filter.Add(withoutHyphens(entry))
	}

	want, plain, err := hyphenator{dict, func(string) bool { return true }}.hyphenate(text)
	if err != nil {
		return guarded, err
	}
	got, guarded, err := hyphenator{dict, filter.MayContain}.hyphenate(text)
	if err != nil {
		return guarded, err
	}
	if got != want {
		return guarded, fmt.Errorf("the filter changed the result from %q to %q", want, got)
	}

	_, err = fmt.Fprintf(out, `%s
%d words, of which %d are among the dictionary's %d exceptions.
Looks in the dictionary: %d without a filter, %d with one (%d of them false positives).
A filter of %d bytes saved %d looks.
`, got, plain.words, plain.exceptions, len(entries),
		plain.lookups, guarded.lookups, guarded.lookups-guarded.exceptions,
		filter.Info().Bits/8, plain.lookups-guarded.lookups)
	return guarded, err
}

func main() {
	flag.Parse()
	var text strings.Builder
	for _, path := range flag.Args() {
		b, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		text.Write(b)
	}
	if flag.NArg() == 0 {
		text.WriteString(sample)
	}
	dir, err := os.MkdirTemp("", "hyphenation")
	if err != nil {
		log.Fatal(err)
	}
	_, err = run(os.Stdout, dir, text.String())
	os.RemoveAll(dir)
	if err != nil {
		log.Fatal(err)
	}
}
