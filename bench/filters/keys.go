package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxHeld bounds the keys that are put in a filter before timing.
	maxHeld = 10_000_000
	numbers = 5000
)

// A dictionary makes distinct keys, each a word and a number below 5,000.
type dictionary []string

func readDictionary(path string) (dictionary, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w (install Debian's wamerican-insane, or give -words)", err)
	}
	words := slices.Compact(slices.Sorted(strings.FieldsSeq(string(text))))
	if least := 2 * maxHeld / numbers; len(words) < least {
		return nil, fmt.Errorf("%s has %d distinct words, and %d are needed", path, len(words), least)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
	return words, nil
}

func (d dictionary) appendKey(dst []byte, i int) []byte {
	word, lap := i%len(d), i/len(d)
	return strconv.AppendInt(append(dst, d[word]...), int64((word*31+lap)%numbers), 10)
}

// A workload is the keys of one measurement.
type workload[K any] struct {
	capacity uint64
	rate     float64
	held     []K  // in the filter from the start
	adds     []K  // drawn from held, so that timing does not overfill it
	lookups  []K  // drawn from held, or with equal chance from as many other keys
	sparse   bool // held is all that the filter has, even if that is below its capacity
	present  int  // lookups that are in held
}

func newWorkload(appendKey func([]byte, int) []byte, capacity, held, timed int) workload[string] {
	r, held := rand.New(rand.NewPCG(2, 2)), min(capacity, held)
	w := workload[string]{capacity: uint64(capacity), rate: 0.01}
	w.held = packKeys(held, appendKey)
	w.adds = packKeys(timed, func(dst []byte, _ int) []byte { return appendKey(dst, r.IntN(held)) })
	w.lookups = packKeys(timed, func(dst []byte, _ int) []byte {
		if r.IntN(2) == 0 {
			return appendKey(dst, held+r.IntN(maxHeld))
		}
		w.present++
		return appendKey(dst, r.IntN(held))
	})
	return w
}

// packKeys lays n keys end to end, as they would be in a file or a request.
func packKeys(n int, appendKey func([]byte, int) []byte) []string {
	var buffer []byte
	ends := make([]int, n+1)
	for i := range n {
		buffer = appendKey(buffer, i)
		ends[i+1] = len(buffer)
	}
	text, keys := string(buffer), make([]string, n)
	for i := range keys {
		keys[i] = text[ends[i]:ends[i+1]]
	}
	return keys
}

// mapLists returns w with each list of keys replaced.
func mapLists[K any](w workload[string], f func([]string) []K) workload[K] {
	return workload[K]{w.capacity, w.rate, f(w.held), f(w.adds), f(w.lookups), w.sparse, w.present}
}

// mapKeys returns w with each key replaced.
func mapKeys[K any](w workload[string], f func(string) K) workload[K] {
	return mapLists(w, func(keys []string) []K {
		out := make([]K, len(keys))
		for i, key := range keys {
			out[i] = f(key)
		}
		return out
	})
}

// padded makes each key size bytes long, with the bytes that differ at its end.
func padded(w workload[string], size int) workload[string] {
	padding := strings.Repeat("/path", size)
	return mapLists(w, func(keys []string) []string {
		return packKeys(len(keys), func(dst []byte, i int) []byte {
			key := keys[i][max(len(keys[i])-size, 0):]
			return append(append(dst, padding[:size-len(key)]...), key...)
		})
	})
}

// scattered visits the timed keys out of their order in memory, so that reading
// a key is a cache miss too.
func scattered(w workload[string]) workload[string] {
	r := rand.New(rand.NewPCG(3, 3))
	return mapLists(w, func(keys []string) []string {
		keys = slices.Clone(keys)
		r.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		return keys
	})
}
