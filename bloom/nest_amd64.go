//go:build !purego && !race

package bloom

import "unsafe"

// These are inlined, for the reason given at hasKey.

func hasNestKey[K Key](n *nest, key K) bool {
	return hasNestAt(n, unsafe.Pointer(&key), unsafe.Sizeof(key))
}

func addNestKey[K Key](n *nest, key K) { addNestAt(n, unsafe.Pointer(&key), unsafe.Sizeof(key)) }

// Each of these equals its portable namesake, and passes on to that for wide
// buckets, for the overflow, or under the portable kernel.

//go:noescape
func hasNestAt(n *nest, key unsafe.Pointer, size uintptr) bool

//go:noescape
func addNestAt(n *nest, key unsafe.Pointer, size uintptr)

//go:noescape
func hasNestHashes(n *nest, hashes, ahead []uint64, out []bool)

//go:noescape
func pushNestHashes(n *nest, hashes, ahead []uint64, left *[chunkKeys]uint64) int

//go:noescape
func fetchNest(n *nest, hashes []uint64)

// Only the assembly uses these, which linters cannot see.
var _ = []any{hasNestAtPortable, addNestAtPortable, makeRoomAt, hasNestHashesPortable, pushNestHashesPortable}

func hasNestAtPortable(n *nest, key unsafe.Pointer, size uintptr) bool {
	return n.has(sumAt(n.hasher, key, size, n.sign))
}

func addNestAtPortable(n *nest, key unsafe.Pointer, size uintptr) {
	n.add(sumAt(n.hasher, key, size, n.sign))
}

func makeRoomAt(n *nest, key unsafe.Pointer, size uintptr) {
	n.makeRoom(sumAt(n.hasher, key, size, n.sign))
}
