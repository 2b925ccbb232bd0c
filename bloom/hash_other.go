//go:build !amd64 || purego || race

package bloom

import "unsafe"

// Only amd64 has these in assembly.

// hashKey returns the hash of a key of any type.
func hashKey[K Key](h hasher, key K) uint64 {
	if isInteger[K]() {
		return h.sumInteger(signBitOf[K]().widen(unsafe.Pointer(&key), unsafe.Sizeof(key)))
	}
	return h.sum(*(*string)(unsafe.Pointer(&key)))
}

func hasKey[K Key](t *table, key K) bool { return hasHash(t, hashKey(t.hasher, key)) }

func setKey[K Key](t *table, key K) { setHash(t, hashKey(t.hasher, key)) }

func setHashAtomic(t *table, hash uint64) { setHashAtomicPortable(t, hash) }

// fetchHashes starts to load the lines of each hash.
func fetchHashes(t *table, hashes []uint64) {
	for _, hash := range hashes {
		t.prefetch(hash)
	}
}

// sumAll hashes len(hashes) keys, from the given one on.
func (h hasher) sumAll(keys batch, from int, hashes []uint64) {
	sumAllPortable(h, keys, from, hashes)
}
