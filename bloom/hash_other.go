//go:build !amd64 || purego || race

package bloom

// Only amd64 hashes in assembly.

func hasKey(t *table, key string) bool { return hashThenTest(t, key) }

func setKey(t *table, key string) { hashThenSet(t, key) }

// sumAll hashes len(hashes) keys, from the given one on.
func (h hasher) sumAll(keys batch, from int, hashes []uint64) {
	sumAllPortable(h, keys.at(from), keys.stride, hashes)
}
