package bloom

import (
	"runtime"
	"unsafe"
)

// This file adds, finds and removes keys in cells. The general way lists a key's
// positions and then visits them. For one key under the default scheme, a single
// loop does both, since the fewer instructions lie between two keys, the more of
// their cache misses overlap.

const (
	// stackProbes covers every k that a rate can lead to.
	stackProbes = 64

	// A batch lists and prefetches up to batchProbes positions before it visits any.
	batchProbes = 256

	// A lookup looks at its answer only after each probeRun probes. Leaving at the
	// first clear cell would be mispredicted, which costs more than the probes do.
	probeRun = 12
)

func addCell[K Key](c *cells, key K) {
	switch {
	case c.scheme != SchemeDefault:
		c.add(keyBytes(&key))
	case c.kind == KindClassic && bitLoops:
		setBits(c.raw().first, c.m, c.k, hashKey(c.hasher, key))
	default:
		c.addHash(hashKey(c.hasher, key))
	}
	runtime.KeepAlive(c)
}

func hasCell[K Key](c *cells, key K) (maybe bool) {
	switch {
	case c.scheme != SchemeDefault:
		maybe = c.has(keyBytes(&key))
	case c.kind == KindClassic && bitLoops:
		maybe = testBits(c.raw().first, c.m, c.k, hashKey(c.hasher, key))
	default:
		maybe = c.hasHash(hashKey(c.hasher, key))
	}
	runtime.KeepAlive(c)
	return maybe
}

func (c *cells) add(key string) {
	var buf [stackProbes]uint64
	c.mark(c.positions(buf[:], key))
}

func (c *cells) has(key string) bool {
	var buf [stackProbes]uint64
	return c.marked(c.positions(buf[:], key))
}

func (c *cells) testAndAdd(key string) bool {
	var buf [stackProbes]uint64
	positions := c.positions(buf[:], key)
	maybe := c.marked(positions)
	c.mark(positions)
	return maybe
}

func (c *cells) mark(positions []uint64) {
	if t := c.raw(); c.kind == KindCounting {
		for _, at := range positions {
			t.increment(at)
		}
	} else {
		for _, at := range positions {
			t.set(at)
		}
	}
	runtime.KeepAlive(c)
}

func (c *cells) marked(positions []uint64) bool {
	all := uint32(1)
	if t := c.raw(); c.kind == KindCounting {
		for _, at := range positions {
			all &= t.counted(at)
		}
	} else {
		for _, at := range positions {
			all &= t.test(at)
		}
	}
	runtime.KeepAlive(c)
	return all != 0
}

// addHash and hasHash leave it to their callers to keep c alive.
func (c *cells) addHash(sum uint64) {
	t, m, step := c.raw(), c.m, stepOf(sum)
	if c.kind == KindCounting {
		for range c.k {
			t.increment(scatter(sum, m))
			sum += step
		}
	} else {
		for range c.k {
			t.set(scatter(sum, m))
			sum += step
		}
	}
}

func (c *cells) hasHash(sum uint64) bool {
	t, m, step := c.raw(), c.m, stepOf(sum)
	all := uint32(1)
	for left := c.k; ; left -= probeRun {
		if c.kind == KindCounting {
			for range min(left, probeRun) {
				all &= t.counted(scatter(sum, m))
				sum += step
			}
		} else {
			for range min(left, probeRun) {
				all &= t.test(scatter(sum, m))
				sum += step
			}
		}
		if left <= probeRun || all == 0 {
			return all != 0
		}
	}
}

func addCells[K Key](c *cells, keys []K) {
	if len(keys) < fewKeys {
		for _, key := range keys {
			addCell(c, key)
		}
		return
	}
	var w cellWalk
	for len(keys) > 0 {
		positions, n := walkCells(&w, c, keys)
		c.mark(positions)
		keys = keys[n:]
	}
}

func hasCells[K Key](c *cells, keys []K, out []bool) {
	checkOut(len(keys), len(out))
	if len(keys) < fewKeys {
		for i, key := range keys {
			out[i] = hasCell(c, key)
		}
		return
	}
	var w cellWalk
	for len(keys) > 0 {
		positions, n := walkCells(&w, c, keys)
		for i := range n {
			out[i], positions = c.marked(positions[:c.k]), positions[c.k:]
		}
		keys, out = keys[n:], out[n:]
	}
}

// A cellWalk is the working space of a batch.
type cellWalk struct {
	hashes    [chunkKeys]uint64
	positions [batchProbes]uint64
}

// walkCells lists the positions of the first n keys, and starts to load them.
func walkCells[K Key](w *cellWalk, c *cells, keys []K) (positions []uint64, n int) {
	k := int(c.k)
	n = min(len(keys), len(w.hashes), batchProbes/k)
	positions = w.positions[:n*k]
	if c.scheme == SchemeDefault {
		c.hasher.sumAll(batchOf(keys), 0, w.hashes[:n])
		for i, hash := range w.hashes[:n] {
			spread(positions[i*k:][:k], hash, c.m)
		}
	} else {
		for i, key := range keys[:n] {
			c.scheme.locate(positions[i*k:][:k], c.hasher, keyBytes(&key), c.m)
		}
	}
	c.prefetch(positions)
	return positions, n
}

func (c *cells) prefetch(positions []uint64) {
	if len(c.bytes) <= cachedLines*lineBytes {
		return
	}
	if c.kind == KindCounting {
		prefetchCells(&c.bytes[0], positions, 1)
	} else {
		prefetchCells(&c.bytes[0], positions, 3)
	}
}

// remove takes a key out of counters, or changes nothing if it is surely absent.
func (c *cells) remove(key string) bool {
	var buf [stackProbes]uint64
	t, positions := c.raw(), c.positions(buf[:], key)
	// Probes can coincide, so a counter may run out half-way although none is zero
	// at the start. Looking first would miss that; undoing does not.
	for i, at := range positions {
		switch t.counter(at) {
		case 0:
			c.mark(positions[:i])
			return false
		case counterFull:
		default:
			*t.byte(at / 2) -= 1 << (at % 2 * counterBits)
		}
	}
	runtime.KeepAlive(c)
	return true
}

// rawCells is a table without bounds checks: every scheme ends by reducing its
// position to below m. Its user keeps the table alive.
type rawCells struct{ first unsafe.Pointer }

func (c *cells) raw() rawCells { return rawCells{unsafe.Pointer(unsafe.SliceData(c.bytes))} }

func (t rawCells) byte(i uint64) *byte { return (*byte)(unsafe.Add(t.first, i)) }

func (t rawCells) set(i uint64) { *t.byte(i / 8) |= 1 << (i % 8) }

// test returns a number that is odd if bit i is set.
func (t rawCells) test(i uint64) uint32 { return uint32(*t.byte(i / 8)) >> (i % 8) }

func (t rawCells) counter(i uint64) uint32 {
	return uint32(*t.byte(i / 2)) >> (i % 2 * counterBits) & counterFull
}

// counted returns 1 if counter i is above zero, and otherwise 0.
func (t rawCells) counted(i uint64) uint32 { return (t.counter(i) + counterFull) >> counterBits }

// increment leaves a full counter as it is.
func (t rawCells) increment(i uint64) {
	room := (t.counter(i)+1)>>counterBits ^ 1
	*t.byte(i / 2) += byte(room << (i % 2 * counterBits))
}

// addCounters adds the sixteen counters of two words. A sum past 15 gives 15.
func addCounters(a, b uint64) uint64 {
	const top = lowBits << (counterBits - 1)
	sum := a&^top + b&^top
	overflowed := (a&b | (a|b)&sum) & top
	return sum | (a|b)&top | overflowed>>(counterBits-1)*counterFull
}
