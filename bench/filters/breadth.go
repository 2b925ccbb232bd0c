package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/dibs/dibs/bloom"
)

var batchSizes = []int{1, 2, 4, 8, 16, 32, 64}

// printBreadth prints the times of everything else that users call.
func (b *benchmark) printBreadth() {
	sizes := b.sizes[:min(len(b.sizes), 2)]
	var perKey, wholeTable [][]result
	for _, size := range sizes {
		timed := b.timed / 4 // for there are many rows
		few := newWorkload(b.words.appendKey, size, timed, timed)
		full := newWorkload(b.words.appendKey, size, maxHeld, timed)
		perKey = append(perKey, slices.Concat(b.keyShapes(few), b.callShapes(few), b.lowRates(few), b.otherKinds(full), b.nearlyEmpty(size, timed)))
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
			out[i] = bytesOf(key)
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
	for _, size := range batchSizes {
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
	filter := allButLast(w, must(bloom.New[string](w.capacity, w.rate)))
	concurrent := allButLast(w, must(bloom.NewConcurrent[string](w.capacity, w.rate)))
	scalable := allButLast(w, must(bloom.NewScalable[string](max(w.capacity/100, 1), w.rate)))
	counting := allButLast(w, must(bloom.NewCounting[string](w.capacity, w.rate)))

	return slices.Concat(
		group(b, "New keys", w,
			addingLast(oursOne, w, filter, addFilter, hasFilter),
			addingLast("`Concurrent`, one key", w, concurrent, addConcurrent, hasConcurrent),
			addingLast("`Concurrent`, one key, two goroutines", w, concurrent, addOnTwo, hasOnTwo),
			batchAddingLast(oursBatch, w, filter),
			batchAddingLast("`Concurrent`, batch", w, concurrent)),
		group(b, "`Scalable`, grown 100-fold", w, setAddingLast(w, scalable), batchAddingLast("batch", w, scalable)),
		group(b, "`Counting`", w, setAddingLast(w, counting), batchAddingLast("batch", w, counting)),
	)
}

// nearlyEmpty is the best case of a filter that stops at a key's first clear bit.
func (b *benchmark) nearlyEmpty(capacity, timed int) []result {
	w := newWorkload(b.words.appendKey, capacity, max(capacity/100, 1), timed)
	w.lookups, w.present = packKeys(timed, func(dst []byte, i int) []byte { return b.words.appendKey(dst, len(w.held)+i) }), 0
	w.sparse = true
	return group(b, "1% full, all absent", w, append(classicPair(w), newBitsAndBlooms(w))...)
}

// lastHeld is the keys that allButLast leaves out.
func lastHeld(w workload[string]) []string { return w.held[max(len(w.held)-len(w.adds), 0):] }

// allButLast fills f but for the last keys, and returns a maker of copies.
func allButLast[F interface {
	bloom.Set[string]
	Clone() (F, error)
}](w workload[string], f F) func() F {
	f.AddAll(w.held[:len(w.held)-len(lastHeld(w))])
	return func() F { return must(f.Clone()) }
}

// addingLast times adding keys that the filter lacks, for the kinds in which
// adding a key again is not the same work as adding it first.
func addingLast[F any](name string, w workload[string], fresh func() F, add func(F, []string), has func(F, []string) int) contender {
	f, last := fresh(), lastHeld(w)
	return contender{
		name: name,
		add: func() (time.Duration, int) {
			f = fresh()
			taken, _ := timedAdd(func() { add(f, last) })()
			return taken * time.Duration(len(w.adds)) / time.Duration(len(last)), 0
		},
		has: timed(func() int { return has(f, w.lookups) }),
	}
}

func setAddingLast[F bloom.Set[string]](w workload[string], fresh func() F) contender {
	return addingLast("one key", w, func() bloom.Set[string] { return fresh() }, addSet, hasSet)
}

func batchAddingLast[F bloom.Set[string]](name string, w workload[string], fresh func() F) contender {
	var f bloom.Set[string]
	c := addingLast(name, w, func() bloom.Set[string] { f = fresh(); return f }, bloom.Set[string].AddAll, nil)
	c.has = timedBatch(len(w.lookups), func(out []bool) { f.MayContainAll(w.lookups, out) })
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
