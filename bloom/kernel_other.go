//go:build !(amd64 || arm64) || purego || race

package bloom

// The race detector cannot see what assembly reads and writes, so it gets the
// portable kernel too.

func supportedKernels() []kernel { return []kernel{portable} }

func hasHash(t *table, hash uint64) bool { return hasHashPortable(t, hash) }
func setHash(t *table, hash uint64)      { setHashPortable(t, hash) }

func hasHashes(t *table, hashes, ahead []uint64, out []bool) {
	hasHashesPortable(t, hashes, ahead, out)
}

func setHashes(t *table, hashes, ahead []uint64) { setHashesPortable(t, hashes, ahead) }
