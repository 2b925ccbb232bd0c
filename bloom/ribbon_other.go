//go:build !amd64 || purego || race

package bloom

func hasRibbonKey[K Key](r *ribbon, key K) bool { return hasRibbonPortable(r, hashKey(r.hasher, key)) }

func hasRibbonHashes(r *ribbon, hashes, ahead []uint64, out []bool) {
	hasRibbonHashesPortable(r, hashes, ahead, out)
}

func fetchRibbon(r *ribbon, hashes []uint64) { fetchRibbonPortable(r, hashes) }
