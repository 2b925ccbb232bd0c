package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"
)

// A contender is one way to add and look up a workload's keys.
type contender struct {
	name     string
	bits     uint64
	add, has pass
}

// A pass goes once over the keys to add or to look up.
type pass func() (taken time.Duration, found int)

// A result has the median nanoseconds a key.
type result struct {
	name       string
	add, has   float64
	bitsPerKey float64
	rate       float64

	bytesPerNanosecond float64 // instead, for work on a whole table
}

func timed(f func() (found int)) pass {
	return func() (time.Duration, int) {
		start := time.Now()
		found := f()
		return time.Since(start), found
	}
}

func timedAdd(f func()) pass { return timed(func() int { f(); return 0 }) }

// timedBatch leaves the counting of the answers out of the time.
func timedBatch(n int, f func(out []bool)) pass {
	out := make([]bool, n)
	return func() (time.Duration, int) {
		taken, found := timedAdd(func() { f(out) })()
		for _, has := range out {
			found += count(has)
		}
		return taken, found
	}
}

// count compiles to no branch, which half-present keys would mispredict.
func count(has bool) int {
	if has {
		return 1
	}
	return 0
}

// measure lets the contenders take turns, so that a slow spell of the machine
// falls on all alike.
func measure[K any](w workload[K], rounds int, contenders ...contender) []result {
	runtime.GC()
	results := make([]result, len(contenders))
	adds, lookups := make([][]time.Duration, len(contenders)), make([][]time.Duration, len(contenders))
	for range rounds {
		for i, c := range contenders {
			c.has() // the others have pushed its table out of the caches
			adding, _ := c.add()
			looking, found := c.has()
			if found < w.present {
				panic(fmt.Sprintf("%s found %d keys of %d", c.name, found, w.present))
			}
			adds[i], lookups[i] = append(adds[i], adding), append(lookups[i], looking)
			results[i] = result{
				name:       c.name,
				add:        median(adds[i]) / float64(len(w.adds)),
				has:        median(lookups[i]) / float64(len(w.lookups)),
				bitsPerKey: float64(c.bits) / float64(w.capacity),
				rate:       float64(found-w.present) / float64(len(w.lookups)-w.present),
			}
		}
	}
	return results
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

// must is for errors that only a fault in the benchmark, or too little memory
// for it, can cause.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
