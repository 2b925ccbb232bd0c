package main

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/FastFilter/xorfilter"
	"github.com/cespare/xxhash/v2"

	"github.com/dibs/dibs/bloom"
)

const (
	staticOne   = "`Static`, one key"
	staticBatch = "`Static`, batch"
	binaryFuse  = "`BinaryFuse8`"

	fuseRate = 1.0 / 256
	// maxStatic bounds the keys of a filter that must hold all of them.
	maxStatic = 50_000_000
)

// printStatic times Static beside a binary fuse filter of the same rate, on one core.
func (b *benchmark) printStatic() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var sizes []int
	var columns [][]result
	for _, size := range b.sizes {
		size = min(size, maxStatic)
		w := newWorkload(b.words.appendKey, size, size, b.timed)
		w.rate, w.adds = fuseRate, w.held
		sizes, columns = append(sizes, size), append(columns, measure(w, b.rounds, append(staticPair(w), newFuse(w))...))
	}
	b.printComparison("build / lookup", sizes, columns, [][2]string{{staticOne, binaryFuse}, {staticBatch, binaryFuse}})
}

// staticPair builds with a call for each key, and from a slice.
func staticPair[K bloom.Key](w workload[K]) []contender {
	f := must(bloom.NewStatic(w.held, w.rate))
	return []contender{
		{
			staticOne, f.Info().Bits,
			timedAdd(func() { buildStatic(w.adds, w.rate) }), timed(func() int { return hasStatic(f, w.lookups) }),
		},
		{
			staticBatch, f.Info().Bits,
			timedAdd(func() { must(bloom.NewStatic(w.adds, w.rate)) }), lookUpInBatches(w, f, len(w.lookups)),
		},
	}
}

func buildStatic[K bloom.Key](keys []K, rate float64) {
	builder := must(bloom.NewStaticBuilder[K](rate))
	for _, key := range keys {
		builder.Add(key)
	}
	must(builder.Build())
}

func hasStatic[K bloom.Key](f *bloom.Static[K], keys []K) (found int) {
	for _, key := range keys {
		found += count(f.MayContain(key))
	}
	return found
}

func newFuse(w workload[string]) contender {
	f := buildFuse(w.held)
	return oneByOne(binaryFuse, w, f, 8*uint64(len(f.Fingerprints)), func(_ *xorfilter.BinaryFuse8, keys []string) { buildFuse(keys) }, hasFuse)
}

func buildFuse(keys []string) *xorfilter.BinaryFuse8 {
	hashes := make([]uint64, len(keys))
	for i, key := range keys {
		hashes[i] = xxhash.Sum64String(key)
	}
	return must(xorfilter.PopulateBinaryFuse8(hashes))
}

func hasFuse(f *xorfilter.BinaryFuse8, keys []string) (found int) {
	for _, key := range keys {
		found += count(f.Contains(xxhash.Sum64String(key)))
	}
	return found
}

// staticBreadth times building from all the held keys, for other keys, rates and calls.
func (b *benchmark) staticBreadth(w workload[string]) (results []result) {
	w.rate, w.adds = fuseRate, w.held
	long, low := padded(w, 200), w
	low.rate = 1e-9
	f := must(bloom.NewStatic(w.held, w.rate))
	var calls []contender
	for _, size := range batchSizes {
		calls = append(calls, contender{name: fmt.Sprint("batches of ", size), add: timedAdd(func() {
			builder := must(bloom.NewStaticBuilder[string](w.rate))
			for keys := range slices.Chunk(w.held, size) {
				builder.AddAll(keys)
			}
			must(builder.Build())
		}), has: lookUpInBatches(w, f, size)})
	}
	return slices.Concat(
		group(b, "`Static`", w, calls...),
		group(b, "200 bytes", long, append(staticPair(long), newFuse(long))...),
		group(b, "Rate 1e-9", low, staticPair(low)...),
	)
}
