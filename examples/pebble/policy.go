package main

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dibs/dibs/bloom"
)

// A policy is a pebble.FilterPolicy that gives each table file a filter with this false-positive rate.
type policy float64

// Name is stored in each table. It leaves the rate out, because a filter describes itself.
func (policy) Name() string { return "dibs.bloom" }

// MayContain queries the block where it lies in Pebble's cache. Pebble has verified the block's checksum already, so
// the view need not. A block that cannot be understood says "maybe", which is never wrong.
func (policy) MayContain(_ pebble.FilterType, block, key []byte) bool {
	view, err := bloom.NewTrustedView[[]byte](block)
	return err != nil || view.MayContain(key)
}

func (p policy) NewWriter(pebble.FilterType) pebble.FilterWriter {
	return &filterWriter{rate: float64(p)}
}

// A filterWriter holds a table's keys until it knows how many there are.
type filterWriter struct {
	rate  float64
	arena []byte // the keys' bytes: Pebble reuses the slices that it passes
	keys  [][]byte
}

func (w *filterWriter) AddKey(key []byte) {
	if n := len(w.keys); n > 0 && bytes.Equal(w.keys[n-1], key) {
		return // another version of the same key
	}
	w.arena = append(w.arena, key...)
	w.keys = append(w.keys, w.arena[len(w.arena)-len(key):])
}

// Finish has no way to report an error. It then writes nothing, and MayContain says "maybe" for that table.
func (w *filterWriter) Finish(dst []byte) []byte {
	keys := w.keys
	w.arena, w.keys = w.arena[:0], w.keys[:0]

	filter, err := bloom.New[[]byte](uint64(max(len(keys), 1)), w.rate)
	if err != nil {
		return dst
	}
	filter.AddAll(keys)
	block, err := filter.AppendBinary(dst)
	if err != nil {
		return dst
	}
	return block
}
