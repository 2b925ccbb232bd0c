package main

import (
	"bytes"
	_ "embed" // for the word lists
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
)

const demoSize = 1_000_000

// demoWords is four paragraphs: first names, surnames, adjectives and nouns.
//
//go:embed demo_words.txt
var demoWords string

// fillDemo creates the demo's database.
func fillDemo(cmd *cobra.Command, db *database) error {
	return withRegistry(cmd, creating(db.config(cmd)), func(r *dibs.Registry) error {
		_, err := r.Import(cmd.Context(), bytes.NewReader(demoNames()), dibs.ImportOptions{FileName: "demo.txt", Format: "list"})
		return err
	})
}

// demoNames returns demoSize different names, one a line, and the same each time. As on a real site, every plain name
// is gone, and most with a number; of the longer forms, enough are free for a visitor to find one.
func demoNames() []byte {
	var lists [][]string
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(demoWords, "\r", ""), "\n\n") {
		lists = append(lists, strings.Fields(paragraph))
	}
	first, last, adjectives, nouns := lists[0], lists[1], lists[2], lists[3]

	random := rand.New(rand.NewPCG(1, 2))
	text, count := make([]byte, 0, 16*demoSize), 0
	add := func(percent int, parts ...string) {
		if count < demoSize && random.IntN(100) < percent {
			for _, part := range parts {
				text = append(text, part...)
			}
			text, count = append(text, '\n'), count+1
		}
	}
	for _, words := range lists {
		for _, word := range words {
			add(100, word)
			add(100, word, "42")
			add(100, word, "123")
			for n := 1; n < 100; n++ {
				if n != 42 {
					add(70, word, strconv.Itoa(n))
				}
			}
			for year := 1970; year <= 2015; year++ {
				add(50, word, strconv.Itoa(year))
			}
		}
	}
	for _, a := range first {
		for _, b := range last {
			add(60, a, b)
			add(50, a, ".", b)
			add(30, a, "_", b)
		}
	}
	for n := 1; count < demoSize; n++ {
		suffix := ""
		if n > 1 {
			suffix = strconv.Itoa(n)
		}
		for _, a := range adjectives {
			for _, b := range nouns {
				add(70, a, b, suffix)
				add(30, a, "_", b, suffix)
			}
		}
	}
	return text
}
