package bloom

import "unsafe"

const (
	// chunkKeys are hashed and prefetched together: enough to keep the memory
	// system busy, and few enough for their lines to stay in the first cache.
	// It is a power of two.
	chunkKeys = 64

	// Below fewKeys, a batch is faster one key at a time.
	fewKeys = 8

	// A table of up to cachedBytes stays in a near cache, and is not prefetched.
	cachedBytes = 512 << 10
)

// A pipeline hands out a batch's hashes a chunk at a time. It hashes one chunk
// ahead, so that the next one's lines can load while a kernel works on this one.
//
// Set hasher and keys in a literal: stored through a pointer, keys would escape.
type pipeline struct {
	hasher      hasher
	keys        batch
	offset, end int // of the present chunk in keys
	hashes      [2 * chunkKeys]uint64
}

// next moves to the following chunk, and reports whether there is one.
func (p *pipeline) next() bool {
	if p.offset = p.end; p.offset == p.keys.count {
		return false
	}
	if p.offset == 0 {
		p.hasher.sumAll(p.keys, 0, p.chunk())
	}
	if p.end += len(p.chunk()); p.end < p.keys.count {
		p.hasher.sumAll(p.keys, p.end, p.at(p.end))
	}
	return true
}

// at returns the room for the hashes of the chunk that starts at offset.
func (p *pipeline) at(offset int) []uint64 {
	return p.hashes[offset&chunkKeys:][:min(chunkKeys, p.keys.count-offset)]
}

func (p *pipeline) chunk() []uint64 { return p.at(p.offset) }

// hash returns that of key i, which must be in the present chunk or the next.
func (p *pipeline) hash(i int) uint64 { return p.hashes[uint(i)%(2*chunkKeys)] }

// toFetch returns the hashes whose lines in m a kernel should prefetch during this
// chunk, as ahead. No chunk comes before the first, so the caller prefetches that
// one's itself.
func (p *pipeline) toFetch(m *memory) (first, ahead []uint64) {
	if m.cached() {
		return nil, nil
	}
	if p.offset == 0 {
		first = p.chunk()
	}
	if p.end < p.keys.count {
		ahead = p.at(p.end)
	}
	return first, ahead
}

// ahead is toFetch for a blocked table, and does the caller's part.
func (p *pipeline) ahead(t *table) []uint64 {
	first, ahead := p.toFetch(&t.memory)
	if len(first) > 0 {
		fetchHashes(t, first)
	}
	return ahead
}

// prefetchWords starts to load words, or the first few thousand bytes of them.
func prefetchWords(words []uint64) {
	for i := 0; i < min(len(words), 512); i += wordsPerLine {
		prefetch((*byte)(unsafe.Pointer(&words[i])))
	}
}

// prefetch starts to load the lines of a hash.
func (t *table) prefetch(hash uint64) {
	for range t.linesPerKey {
		prefetch(&t.lineOf(hash)[0])
		hash *= nextLine
	}
}

// hasKeys is hasAll, or a loop for a few keys.
func hasKeys[K Key](t *table, keys []K, out []bool) {
	if len(keys) >= fewKeys {
		t.hasAll(batchOf(keys), out)
		return
	}
	checkOut(len(keys), len(out))
	for i, key := range keys {
		out[i] = hasKey(t, key)
	}
}

// setKeys is to setAll as hasKeys is to hasAll.
func setKeys[K Key](t *table, keys []K) {
	if len(keys) >= fewKeys {
		t.setAll(batchOf(keys))
		return
	}
	for _, key := range keys {
		setKey(t, key)
	}
}

func (t *table) hasAll(keys batch, out []bool) {
	checkOut(keys.count, len(out))
	p := pipeline{hasher: t.hasher, keys: keys}
	for p.next() {
		hasHashes(t, p.chunk(), p.ahead(t), out[p.offset:])
	}
}

func (t *table) setAll(keys batch) {
	p := pipeline{hasher: t.hasher, keys: keys}
	for p.next() {
		setHashes(t, p.chunk(), p.ahead(t))
	}
}

// setShared tests first: a write takes the line from every other core.
func (t *table) setShared(hash uint64) (had bool) {
	if had = hasHash(t, hash); !had {
		setHashAtomic(t, hash)
	}
	return had
}

func (t *table) setAllShared(keys batch) {
	var present [chunkKeys]bool
	p := pipeline{hasher: t.hasher, keys: keys}
	for p.next() {
		hasHashes(t, p.chunk(), p.ahead(t), present[:])
		for i, hash := range p.chunk() {
			if !present[i] {
				setHashAtomic(t, hash)
			}
		}
	}
}

// checkOut enforces the contract of MayContainAll.
func checkOut(keys, out int) {
	if out < keys {
		panic("bloom: out is shorter than keys")
	}
}
