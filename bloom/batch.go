package bloom

const (
	// chunkKeys are hashed and prefetched together: enough to keep the memory
	// system busy, and few enough for their lines to stay in the first cache.
	chunkKeys = 64

	// A table of up to cachedLines stays in a near cache, and is not prefetched.
	cachedLines = 512 << 10 / lineBytes
)

// A pipeline hands out a batch's hashes a chunk at a time. It stays one chunk
// ahead, so that the next one's lines load while the caller works on this one.
type pipeline struct {
	keys   batch
	hashed int // keys hashed so far
	side   int // the buffer that holds ahead
	ahead  int // hashes not yet handed out
	buffer [2][chunkKeys]uint64
}

// next returns the following hashes, or none at the end.
func (p *pipeline) next(t *table) []uint64 {
	if p.hashed == 0 {
		p.fill(t)
	}
	chunk := p.buffer[p.side][:p.ahead]
	p.fill(t)
	return chunk
}

func (p *pipeline) fill(t *table) {
	p.side ^= 1
	p.ahead = min(chunkKeys, p.keys.count-p.hashed)
	if p.ahead == 0 {
		return
	}
	chunk := p.buffer[p.side][:p.ahead]
	t.hasher.sumAll(p.keys, p.hashed, chunk)
	p.hashed += p.ahead
	if t.lines > cachedLines {
		prefetch(t, chunk)
	}
}

func (t *table) hasAll(keys batch, out []bool) {
	checkOut(keys.count, len(out))
	var p pipeline
	p.keys = keys
	for done := 0; done < keys.count; {
		chunk := p.next(t)
		hasHashes(t, chunk, out[done:])
		done += len(chunk)
	}
}

func (t *table) setAll(keys batch) {
	var p pipeline
	p.keys = keys
	for done := 0; done < keys.count; {
		chunk := p.next(t)
		setHashes(t, chunk)
		done += len(chunk)
	}
}

// setAllShared tests first: a write takes the line from every other core.
func (t *table) setAllShared(keys batch) {
	var p pipeline
	var present [chunkKeys]bool
	p.keys = keys
	for done := 0; done < keys.count; {
		chunk := p.next(t)
		hasHashes(t, chunk, present[:])
		for i, hash := range chunk {
			if !present[i] {
				setHashAtomic(t, hash)
			}
		}
		done += len(chunk)
	}
}

func (t *table) setShared(key string) {
	if hash := t.hasher.sum(key); !hasHash(t, hash) {
		setHashAtomic(t, hash)
	}
}

// checkOut enforces the contract of MayContainAll.
func checkOut(keys, out int) {
	if out < keys {
		panic("bloom: MayContainAll: out is shorter than keys")
	}
}
