package main

import (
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

// NewWriter builds Static filters, the smallest kind, since a table file never changes.
func (p policy) NewWriter(pebble.FilterType) pebble.FilterWriter {
	builder, err := bloom.NewStaticBuilder[[]byte](float64(p))
	if err != nil {
		panic(err) // the policy is not a rate
	}
	return filterWriter{builder}
}

type filterWriter struct{ builder *bloom.StaticBuilder[[]byte] }

// AddKey may get a key once for each of its versions. The builder drops repeats.
func (w filterWriter) AddKey(key []byte) { w.builder.Add(key) }

// Finish has no way to report an error. It then writes nothing, and MayContain says "maybe" for that table.
func (w filterWriter) Finish(dst []byte) []byte {
	filter, err := w.builder.Build()
	if err != nil {
		return dst
	}
	block, err := filter.AppendBinary(dst)
	if err != nil {
		return dst
	}
	return block
}
