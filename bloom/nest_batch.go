package bloom

func hasNestKeys[K Key](n *nest, keys []K, out []bool) {
	checkOut(len(keys), len(out))
	if len(keys) >= fewKeys {
		n.hasAll(batchOf(keys), out)
		return
	}
	for i, key := range keys {
		out[i] = hasNestKey(n, key)
	}
}

// ahead is [pipeline.toFetch], and does the caller's part.
func (n *nest) ahead(p *pipeline) []uint64 {
	first, ahead := p.toFetch(&n.memory)
	fetchNest(n, first)
	return ahead
}

func (n *nest) hasAll(keys batch, out []bool) {
	p := pipeline{hasher: n.hasher, keys: keys}
	for p.next() {
		hasNestHashes(n, p.chunk(), n.ahead(&p), out[p.offset:])
		if n.overflow.homeless > 0 {
			for i := p.offset; i < p.end; i++ {
				out[i] = out[i] || n.inOverflow(n.placeOf(p.hash(i)))
			}
		}
	}
}

func (n *nest) addAll(keys batch) {
	var left [chunkKeys]uint64
	p := pipeline{hasher: n.hasher, keys: keys}
	for p.next() {
		for _, hash := range left[:pushNestHashes(n, p.chunk(), n.ahead(&p), &left)] {
			n.makeRoom(hash)
		}
	}
}

// The batch kernels prefetch the buckets of ahead[i], if there is one, as they
// work on hashes[i].

// hasNestHashesPortable looks only in the table.
func hasNestHashesPortable(n *nest, hashes, ahead []uint64, out []bool) {
	for i, hash := range hashes {
		if i < len(ahead) {
			fetchNestPortable(n, ahead[i:i+1])
		}
		out[i] = n.inTable(n.placeOf(hash))
	}
}

// pushNestHashesPortable puts those that need makeRoom in left, and returns their number.
func pushNestHashesPortable(n *nest, hashes, ahead []uint64, left *[chunkKeys]uint64) (count int) {
	for i, hash := range hashes {
		if i < len(ahead) {
			fetchNestPortable(n, ahead[i:i+1])
		}
		if !n.push(hash) {
			left[count] = hash
			count++
		}
	}
	return count
}

func fetchNestPortable(n *nest, hashes []uint64) {
	for _, hash := range hashes {
		p := n.placeOf(hash)
		for _, bucket := range [...]uint64{p.bucket, n.other(p).bucket} {
			// The loads of a bucket may reach into the next line.
			prefetch(&n.bytes[bucket*n.bucketBits/8])
			prefetch(&n.bytes[((bucket+1)*n.bucketBits-n.printBits)/8+7])
		}
	}
}
