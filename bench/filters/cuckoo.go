package main

import (
	"fmt"
	"math/bits"
	"slices"
	"time"
	"unsafe"

	seiflotfy "github.com/seiflotfy/cuckoofilter"

	"github.com/dibs/dibs/bloom"
)

const (
	cuckooOne   = "`Cuckoo`, one key"
	cuckooBatch = "`Cuckoo`, batch"
	cuckooPeer  = "seiflotfy"
)

// printCuckoo times filling each filter from empty to its capacity, and looking up in it.
//
// The peer's slots are a power of two, so how full it is depends on the capacity. Each size is
// followed by the nearest that fills the peer as ours is filled, to 91.5%.
func (b *benchmark) printCuckoo() {
	var sizes []int
	var columns [][]result
	for _, asked := range b.sizes[:min(len(b.sizes), 2)] {
		for _, size := range []int{asked, 1 << (bits.Len(uint(asked*3/2)) - 1) * 915 / 1000} {
			w := newWorkload(b.words.appendKey, size, size, b.timed)
			w.adds = w.held
			sizes, columns = append(sizes, size), append(columns, measure(w, b.rounds, append(cuckooPair(w), newSeiflotfy(w))...))
		}
	}
	b.printComparison("add / lookup", sizes, columns, [][2]string{{cuckooOne, cuckooPeer}, {cuckooBatch, cuckooPeer}})
}

// fromEmpty empties the filter before each pass of adds, outside the time.
func fromEmpty(reset func(), c contender) contender {
	add := c.add
	c.add = func() (time.Duration, int) {
		reset()
		return add()
	}
	return c
}

func cuckooPair(w workload[string]) []contender {
	f := must(bloom.NewCuckoo[string](uint64(len(w.held)), w.rate))
	return []contender{
		fromEmpty(f.Reset, oneByOne(cuckooOne, w, f, f.Info().Bits, addCuckoo, hasCuckoo)),
		fromEmpty(f.Reset, inOneBatch(cuckooBatch, w, f)),
	}
}

func addCuckoo(f *bloom.Cuckoo[string], keys []string) {
	for _, key := range keys {
		f.Add(key)
	}
}

func hasCuckoo(f *bloom.Cuckoo[string], keys []string) (found int) {
	for _, key := range keys {
		found += count(f.MayContain(key))
	}
	return found
}

func newSeiflotfy(w workload[string]) contender {
	f := seiflotfy.NewFilter(uint(len(w.held)))
	return fromEmpty(f.Reset, oneByOne(cuckooPeer, w, f, 8*uint64(len(f.Encode())), addSeiflotfy, hasSeiflotfy))
}

func bytesOf(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

func addSeiflotfy(f *seiflotfy.Filter, keys []string) {
	for _, key := range keys {
		f.Insert(bytesOf(key))
	}
}

func hasSeiflotfy(f *seiflotfy.Filter, keys []string) (found int) {
	for _, key := range keys {
		found += count(f.Lookup(bytesOf(key)))
	}
	return found
}

// An emptiable is a kind that is timed from empty.
type emptiable interface {
	bloom.Set[string]
	Reset()
}

// filling times the calls of a kind as it takes all the held keys.
func (b *benchmark) filling(label string, w workload[string], f emptiable) []result {
	w.adds = w.held
	calls := []contender{fromEmpty(f.Reset, oneByOne("one key", w, bloom.Set[string](f), 0, addSet, hasSet))}
	for _, size := range batchSizes {
		calls = append(calls, fromEmpty(f.Reset, inBatches(fmt.Sprint("batches of ", size), w, f, size)))
	}
	return group(b, label, w, calls...)
}

// printNewerKinds is printBreadth for Static, Cuckoo and Window.
func (b *benchmark) printNewerKinds() {
	var sizes []int
	var columns [][]result
	for _, size := range b.sizes[:min(len(b.sizes), 2)] {
		size = min(size, 4*b.timed) // for there are many rows, and each fills a filter
		w := newWorkload(b.words.appendKey, size, size, b.timed/4)
		w.adds = w.held
		long, low := padded(w, 200), w
		low.rate = 1e-6
		sizes, columns = append(sizes, size), append(columns, slices.Concat(
			b.staticBreadth(w),
			b.filling("`Cuckoo`", w, must(bloom.NewCuckoo[string](w.capacity, w.rate))),
			group(b, "200 bytes", long, append(cuckooPair(long), newSeiflotfy(long))...),
			group(b, "Rate 1e-6", low, cuckooPair(low)...),
			b.filling("`Window`", w, must(bloom.NewWindow[string](w.capacity, w.rate, time.Hour))),
		))
	}
	b.header("ns a key, add or build / lookup", sizes)
	b.rows(columns, func(r result) string { return pair(r.add, r.has) })
}
