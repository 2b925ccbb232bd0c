//go:build !amd64 || purego || race

package bloom

func hasNestKey[K Key](n *nest, key K) bool { return n.has(hashKey(n.hasher, key)) }

func addNestKey[K Key](n *nest, key K) { n.add(hashKey(n.hasher, key)) }

func hasNestHashes(n *nest, hashes, ahead []uint64, out []bool) {
	hasNestHashesPortable(n, hashes, ahead, out)
}

func pushNestHashes(n *nest, hashes, ahead []uint64, left *[chunkKeys]uint64) int {
	return pushNestHashesPortable(n, hashes, ahead, left)
}

func fetchNest(n *nest, hashes []uint64) { fetchNestPortable(n, hashes) }
