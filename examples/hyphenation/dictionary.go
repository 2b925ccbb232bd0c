package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

const recordSize = 32

// A dictionary is a file of hyphenated words in sorted records of one size. None of it is kept in memory.
type dictionary struct {
	file    *os.File
	records int
}

func withoutHyphens(entry string) string { return strings.ReplaceAll(entry, "-", "") }

func createDictionary(path string, entries []string) (*dictionary, error) {
	sorted := slices.SortedFunc(slices.Values(entries), func(a, b string) int {
		return strings.Compare(withoutHyphens(a), withoutHyphens(b))
	})
	var records []byte
	for _, entry := range sorted {
		if len(entry) > recordSize {
			return nil, errors.New("too long for a record: " + entry)
		}
		records = append(records, entry+strings.Repeat(" ", recordSize-len(entry))...)
	}
	if err := os.WriteFile(path, records, 0o600); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	return &dictionary{file, len(sorted)}, err
}

// lookup finds a word by binary search, with one read of the file at each step.
func (d *dictionary) lookup(word string) (entry string, found bool, err error) {
	var record [recordSize]byte
	for low, high := 0, d.records; low < high; {
		middle := (low + high) / 2
		if _, err := d.file.ReadAt(record[:], int64(middle)*recordSize); err != nil {
			return "", false, fmt.Errorf("looking up %q: %w", word, err)
		}
		entry = strings.TrimRight(string(record[:]), " ")
		switch other := withoutHyphens(entry); {
		case other == word:
			return entry, true, nil
		case other < word:
			low = middle + 1
		default:
			high = middle
		}
	}
	return "", false, nil
}
