package bloom

import (
	"runtime"
	"unsafe"
)

// This file adds, finds and removes keys in cells. The general way lists a key's
// positions and then visits them. Under the default scheme a single loop does both,
// since the fewer instructions lie between two keys, the more of their cache misses
// overlap; on amd64 those loops are in assembly.

const (
	// stackProbes covers every k that a rate can lead to.
	stackProbes = 64

	// A batch prefetches the cells of the key that is leadKeys ahead or, under
	// another library's scheme, lists and prefetches up to batchProbes at a time.
	leadKeys    = 16
	batchProbes = 256

	// A lookup looks at its answer only after each probeRun probes. Leaving at the
	// first clear cell would be mispredicted, which costs more than the probes do.
	probeRun = 12
)

func (c *cells) add(key string) {
	if c.scheme == SchemeDefault {
		markCellsPortable(c, c.hasher.sum(key))
		return
	}
	var buf [stackProbes]uint64
	c.mark(c.positions(buf[:], key))
}

func (c *cells) has(key string) bool {
	if c.scheme == SchemeDefault {
		return testCellsPortable(c, c.hasher.sum(key))
	}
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

func markCellsPortable(c *cells, hash uint64) {
	t, m := c.raw(), c.m
	if c.kind == KindCounting {
		for range c.k {
			t.increment(reduce(hash, m))
			hash *= stir
		}
	} else {
		for range c.k {
			t.set(reduce(hash, m))
			hash *= stir
		}
	}
	runtime.KeepAlive(c)
}

func testCellsPortable(c *cells, hash uint64) bool {
	t, m := c.raw(), c.m
	all := uint32(1)
	for left := c.k; ; left -= probeRun {
		if c.kind == KindCounting {
			for range min(left, probeRun) {
				all &= t.counted(reduce(hash, m))
				hash *= stir
			}
		} else {
			for range min(left, probeRun) {
				all &= t.test(reduce(hash, m))
				hash *= stir
			}
		}
		if left <= probeRun || all == 0 {
			runtime.KeepAlive(c)
			return all != 0
		}
	}
}

func fetchCellsPortable(c *cells, hash uint64) {
	for range c.k {
		c.prefetch(reduce(hash, c.m))
		hash *= stir
	}
}

func (c *cells) prefetch(at uint64) { prefetch(c.raw().byte(at * c.cellBits() / 8)) }

func addCells[K Key](c *cells, keys []K) {
	switch {
	case len(keys) < fewKeys:
		for _, key := range keys {
			addCell(c, key)
		}
	case c.scheme == SchemeDefault:
		c.eachHash(batchOf(keys), func(_ int, hash uint64) { markCells(c, hash) })
	default:
		var buf [batchProbes]uint64
		for len(keys) > 0 {
			n := listCells(c, keys, &buf)
			c.mark(buf[:n*int(c.k)])
			keys = keys[n:]
		}
	}
}

func hasCells[K Key](c *cells, keys []K, out []bool) {
	checkOut(len(keys), len(out))
	switch {
	case len(keys) < fewKeys:
		for i, key := range keys {
			out[i] = hasCell(c, key)
		}
	case c.scheme == SchemeDefault:
		c.eachHash(batchOf(keys), func(i int, hash uint64) { out[i] = testCells(c, hash) })
	default:
		var buf [batchProbes]uint64
		for len(keys) > 0 {
			n := listCells(c, keys, &buf)
			for i := range n {
				out[i] = c.marked(buf[i*int(c.k):][:c.k])
			}
			keys, out = keys[n:], out[n:]
		}
	}
}

// eachHash visits the hash of each key, while the cells of later ones load.
func (c *cells) eachHash(keys batch, visit func(i int, hash uint64)) {
	fetched := 0
	if c.cached() {
		fetched = keys.count
	}
	p := pipeline{hasher: c.hasher, keys: keys}
	for p.next() {
		for i := p.offset; i < p.end; i++ {
			for ; fetched < min(i+leadKeys, keys.count); fetched++ {
				fetchCells(c, p.hash(fetched))
			}
			visit(i, p.hash(i))
		}
	}
}

// listCells puts the positions of as many keys as fit in buf, and starts to load them.
func listCells[K Key](c *cells, keys []K, buf *[batchProbes]uint64) (n int) {
	k := int(c.k)
	n = min(len(keys), batchProbes/k)
	for i, key := range keys[:n] {
		c.scheme.locate(buf[i*k:][:k], c.hasher, keyBytes(key, new(integerBytes)), c.m)
	}
	if !c.cached() {
		for _, at := range buf[:n*k] {
			c.prefetch(at)
		}
	}
	return n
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
