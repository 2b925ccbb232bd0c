// Package rig holds what the benchmarks of the service share: names, processes, and load.
package rig

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	wordList = "/usr/share/dict/american-english-insane"
	numbers  = 10_000
)

// Names makes usernames in no order, each a real word and a number below 10,000: billions of distinct ones, of which
// very few share a key.
type Names []string

// LoadNames reads the word list.
func LoadNames() (Names, error) {
	text, err := os.ReadFile(wordList)
	if err != nil {
		return nil, fmt.Errorf("%w (install Debian's wamerican-insane)", err)
	}
	words := slices.DeleteFunc(slices.Sorted(strings.FieldsSeq(strings.ToLower(string(text)))), func(word string) bool {
		return len(word) < 3 || len(word) > 20 || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != ""
	})
	words = slices.Compact(words)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
	return words, nil
}

// Append appends name number i.
func (n Names) Append(dst []byte, i int) []byte {
	word, lap := i%len(n), i/len(n)
	return strconv.AppendInt(append(dst, n[word]...), int64((word*31+lap*7)%numbers), 10)
}

// At returns name number i.
func (n Names) At(i int) string { return string(n.Append(nil, i)) }

// Free returns name number i of those that no benchmark stores.
func (n Names) Free(i int) string { return n.At(len(n)*numbers/2 + i) }

// WriteLines writes a file of count lines, after a header if there is one.
func WriteLines(path, header string, count int, appendLine func(dst []byte, i int) []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	if header != "" {
		fmt.Fprintln(w, header)
	}
	for i := range count {
		_, _ = w.Write(append(appendLine(w.AvailableBuffer(), i), '\n')) // Flush reports the error
	}
	return errors.Join(w.Flush(), file.Close())
}
