package bloom

import "runtime"

// This file adds and looks up keys in cells. The default scheme has loops of its
// own, since one that asks which scheme it is at each probe is half as fast.

const (
	// hashChunk keys are hashed together and then probed together, which leaves few
	// instructions between cache misses, so that many overlap.
	hashChunk = 64

	// A lookup looks at its answer only after each probeRun probes. Leaving at the
	// first clear cell would be mispredicted, which costs more than the probes do.
	probeRun = 8
)

func (c *cells) add(key string) {
	if c.scheme == SchemeDefault {
		c.addHash(c.hasher.sum(key))
		return
	}
	d := c.scheme.digest(c.hasher, key)
	for i := range c.k {
		if at := c.scheme.position(d, i, c.m); c.kind == KindCounting {
			increment(c.bytes, at)
		} else {
			setBit(c.bytes, at)
		}
	}
	runtime.KeepAlive(c)
}

func (c *cells) has(key string) bool {
	if c.scheme == SchemeDefault {
		return c.hasHash(c.hasher.sum(key))
	}
	d := c.scheme.digest(c.hasher, key)
	for i := range c.k {
		if c.cell(c.scheme.position(d, i, c.m)) == 0 {
			return false
		}
	}
	return true
}

func (c *cells) addHash(sum uint64) {
	table, m, step := c.bytes, c.m, stepOf(sum)
	if c.kind == KindCounting {
		for range c.k {
			increment(table, scatter(sum, m))
			sum += step
		}
	} else {
		for range c.k {
			setBit(table, scatter(sum, m))
			sum += step
		}
	}
	runtime.KeepAlive(c)
}

func (c *cells) hasHash(sum uint64) bool {
	table, m, step := c.bytes, c.m, stepOf(sum)
	all := uint32(1)
	for left := c.k; ; left -= probeRun {
		if c.kind == KindCounting {
			for range min(left, probeRun) {
				all &= (counter(table, scatter(sum, m)) + counterFull) >> counterBits
				sum += step
			}
		} else {
			for range min(left, probeRun) {
				at := scatter(sum, m)
				all &= uint32(table[at/8]) >> (at % 8)
				sum += step
			}
		}
		if left <= probeRun || all == 0 {
			runtime.KeepAlive(c)
			return all != 0
		}
	}
}

func addAll[K Key](c *cells, keys []K) {
	if c.scheme != SchemeDefault {
		for _, key := range keys {
			c.add(keyBytes(&key))
		}
		return
	}
	var hashes [hashChunk]uint64
	for b, i := batchOf(keys), 0; i < len(keys); i += hashChunk {
		chunk := hashes[:min(hashChunk, len(keys)-i)]
		c.hasher.sumAll(b, i, chunk)
		for _, hash := range chunk {
			c.addHash(hash)
		}
	}
}

func hasAll[K Key](c *cells, keys []K, out []bool) {
	checkOut(len(keys), len(out))
	if c.scheme != SchemeDefault {
		for i, key := range keys {
			out[i] = c.has(keyBytes(&key))
		}
		return
	}
	var hashes [hashChunk]uint64
	for b, i := batchOf(keys), 0; i < len(keys); i += hashChunk {
		chunk := hashes[:min(hashChunk, len(keys)-i)]
		c.hasher.sumAll(b, i, chunk)
		for j, hash := range chunk {
			out[i+j] = c.hasHash(hash)
		}
	}
}

// remove takes a key out of counters, or changes nothing if it is surely absent.
func (c *cells) remove(key string) bool {
	defer runtime.KeepAlive(c)
	d := c.scheme.digest(c.hasher, key)
	// Probes can coincide, so a counter may run out half-way although none is zero
	// at the start. Looking first would miss that; undoing does not.
	for i := range c.k {
		at := c.scheme.position(d, i, c.m)
		if n := counter(c.bytes, at); n == 0 {
			for j := range i {
				increment(c.bytes, c.scheme.position(d, j, c.m))
			}
			return false
		} else if n != counterFull {
			c.bytes[at/2] -= 1 << (at % 2 * counterBits)
		}
	}
	return true
}

func setBit(table []byte, i uint64) { table[i/8] |= 1 << (i % 8) }

func counter(table []byte, i uint64) uint32 {
	return uint32(table[i/2]) >> (i % 2 * counterBits) & counterFull
}

// increment leaves a full counter as it is.
func increment(table []byte, i uint64) {
	if counter(table, i) != counterFull {
		table[i/2] += 1 << (i % 2 * counterBits)
	}
}

// addCounters adds the sixteen counters of two words. A sum past 15 gives 15.
func addCounters(a, b uint64) uint64 {
	const top = lowBits << (counterBits - 1)
	sum := a&^top + b&^top
	overflowed := (a&b | (a|b)&sum) & top
	return sum | (a|b)&top | overflowed>>(counterBits-1)*counterFull
}
