package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/dibs/dibs/bloom"
)

// printBreadth prints the times of everything else that users call.
func (b *benchmark) printBreadth() {
	sizes := b.sizes[:min(len(b.sizes), 2)]
	var perKey, wholeTable [][]result
	for _, size := range sizes {
		few := newWorkload(b.words.appendKey, size, b.timed, b.timed)
		full := newWorkload(b.words.appendKey, size, maxHeld, b.timed)
		perKey = append(perKey, slices.Concat(b.keyShapes(few), b.callShapes(few), b.lowRates(few), b.otherKinds(full)))
		wholeTable = append(wholeTable, b.wholeTable(full))
	}
	b.header("ns a key, add / lookup", sizes)
	b.rows(perKey, func(r result) string { return pair(r.add, r.has) })
	b.header("GB of table a second", sizes)
	b.rows(wholeTable, func(r result) string { return fmt.Sprintf("%.1f", r.bytesPerNanosecond) })
}

func (b *benchmark) rows(columns [][]result, format func(result) string) {
	for i, first := range columns[0] {
		cells := []string{first.name}
		for _, column := range columns {
			cells = append(cells, format(column[i]))
		}
		b.row(cells...)
	}
}

// group measures contenders that share a workload, under a common label.
func group[K any](b *benchmark, label string, w workload[K], contenders ...contender) []result {
	results := measure(w, b.rounds, contenders...)
	for i := range results {
		results[i].name = label + ": " + results[i].name
	}
	return results
}

func (b *benchmark) keyShapes(w workload[string]) []result {
	// The slices share their bytes as the strings do.
	asBytes := mapLists(w, func(keys []string) [][]byte {
		out := make([][]byte, len(keys))
		for i, key := range keys {
			out[i] = unsafe.Slice(unsafe.StringData(key), len(key))
		}
		return out
	})
	asIntegers := mapKeys(w, xxhash.Sum64String)
	withPeer := func(label string, w workload[string]) []result {
		return group(b, label, w, append(filterPair(w), newParquet(w))...)
	}
	return slices.Concat(
		withPeer("`string`", w),
		group(b, "`[]byte`", asBytes, filterPair(asBytes)...),
		group(b, "`uint64`", asIntegers, filterPair(asIntegers)...),
		withPeer("36 bytes", padded(w, 36)),
		withPeer("200 bytes", padded(w, 200)),
		withPeer("Keys scattered in memory", scattered(w)),
	)
}

func (b *benchmark) callShapes(w workload[string]) []result {
	f := bloom.Set[string](filled(w, bloom.New[string]))
	contenders := []contender{oneByOne("one key", w, f, f.Info().Bits, addSet, hasSet)}
	for _, size := range []int{1, 2, 4, 8, 16, 32, 64} {
		contenders = append(contenders, inBatches(fmt.Sprint("batches of ", size), w, f, size))
	}
	return group(b, "Through `Set`", w, contenders...)
}

func (b *benchmark) lowRates(w workload[string]) (results []result) {
	for _, exponent := range []int{-4, -6} {
		w.rate = math.Pow10(exponent)
		results = append(results, group(b, fmt.Sprint("Rate 1e", exponent), w, append(filterPair(w), newBitsAndBlooms(w))...)...)
	}
	return results
}

func (b *benchmark) otherKinds(w workload[string]) []result {
	concurrent := func() *bloom.Concurrent[string] { return must(bloom.NewConcurrent[string](w.capacity, w.rate)) }
	scalable := func() bloom.Set[string] { return must(bloom.NewScalable[string](max(w.capacity/100, 1), w.rate)) }
	counting := func() bloom.Set[string] { return must(bloom.NewCounting[string](w.capacity, w.rate)) }

	return slices.Concat(
		group(b, "`Concurrent`", w,
			fromEmpty("one key", w, concurrent, addConcurrent, hasConcurrent),
			fromEmpty("one key, two goroutines", w, concurrent, addOnTwo, hasOnTwo),
			batchFromEmpty(w, func() bloom.Set[string] { return concurrent() })),
		group(b, "`Scalable`, grown 100-fold", w, fromEmpty("one key", w, scalable, addSet, hasSet), batchFromEmpty(w, scalable)),
		group(b, "`Counting`", w, fromEmpty("one key", w, counting, addSet, hasSet), batchFromEmpty(w, counting)),
	)
}

// fromEmpty times filling a new filter, for the kinds in which adding a key
// again is not the same work as adding it first.
func fromEmpty[F any](name string, w workload[string], build func() F, add func(F, []string), has func(F, []string) int) contender {
	f := build()
	return contender{
		name: name,
		add: func() (time.Duration, int) {
			f = build()
			taken, _ := timedAdd(func() { add(f, w.held) })()
			return taken * time.Duration(len(w.adds)) / time.Duration(len(w.held)), 0
		},
		has: timed(func() int { return has(f, w.lookups) }),
	}
}

func batchFromEmpty(w workload[string], build func() bloom.Set[string]) contender {
	var last bloom.Set[string]
	c := fromEmpty("batch", w, func() bloom.Set[string] { last = build(); return last }, bloom.Set[string].AddAll, nil)
	c.has = timedBatch(len(w.lookups), func(out []bool) { last.MayContainAll(w.lookups, out) })
	return c
}

func addOnTwo(f *bloom.Concurrent[string], keys []string) {
	onTwo(keys, func(half []string) int { addConcurrent(f, half); return 0 })
}

func hasOnTwo(f *bloom.Concurrent[string], keys []string) int {
	return onTwo(keys, func(half []string) int { return hasConcurrent(f, half) })
}

func onTwo(keys []string, work func([]string) int) int {
	var other int
	var wg sync.WaitGroup
	wg.Go(func() { other = work(keys[:len(keys)/2]) })
	own := work(keys[len(keys)/2:])
	wg.Wait()
	return own + other
}

func (b *benchmark) wholeTable(w workload[string]) (results []result) {
	f, other := filled(w, bloom.New[string]), filled(w, bloom.New[string])
	shared, otherShared := filled(w, bloom.NewConcurrent[string]), filled(w, bloom.NewConcurrent[string])
	var file bytes.Buffer
	for _, job := range []struct {
		name string
		run  func()
	}{
		{"`Filter.Union`", func() { must(0, f.Union(other)) }},
		{"`Concurrent.Union`, no new keys", func() { must(0, shared.Union(otherShared)) }},
		{"`EstimatedKeys`", func() { f.EstimatedKeys() }},
		{"`Concurrent.WriteTo` a buffer", func() { file.Reset(); must(shared.WriteTo(&file)) }},
		{"`Filter.WriteTo` a buffer", func() { file.Reset(); must(f.WriteTo(&file)) }},
		{"`Read` from a buffer", func() { must(bloom.Read[string](bytes.NewReader(file.Bytes()))) }},
	} {
		times := make([]time.Duration, 3*b.rounds)
		for i := range times {
			times[i], _ = timedAdd(job.run)()
		}
		results = append(results, result{name: job.name, bytesPerNanosecond: float64(f.Info().Bits/8) / median(times)})
	}
	return results
}
