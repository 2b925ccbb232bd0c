package main

import (
	"fmt"
	"slices"

	"github.com/dibs/dibs/bloom"
)

// printLoader times the ways to fill a filter with new keys.
func (b *benchmark) printLoader() {
	const batch = 8192
	var columns [][]result
	for _, size := range b.sizes {
		w := newWorkload(b.words.appendKey, size, maxHeld, b.timed)
		w.adds = w.held
		plain, shared := must(bloom.New[string](w.capacity, w.rate)), must(bloom.NewConcurrent[string](w.capacity, w.rate))
		loader := plain.Loader()
		load := func(keys []string) int {
			for some := range slices.Chunk(keys, batch) {
				loader.AddAll(some)
			}
			return 0
		}
		has := lookUpInBatches(w, plain, batch)
		columns = append(columns, measure(w, b.rounds,
			fromEmpty(plain.Reset, inBatches("`Filter.AddAll`", w, plain, batch)),
			fromEmpty(shared.Reset, inBatches("`Concurrent.AddAll`", w, shared, batch)),
			fromEmpty(plain.Reset, contender{"`Loader`, one goroutine", 0, timed(func() int { return load(w.adds) }), has}),
			fromEmpty(plain.Reset, contender{"`Loader`, two goroutines", 0, timed(func() int { return onTwo(w.adds, load) }), has}),
		))
	}
	b.header("ns a new key", b.sizes)
	b.rows(columns, func(r result) string { return fmt.Sprintf("%.1f", r.add) })
}
