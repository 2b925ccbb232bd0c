//go:build (amd64 || arm64) && !purego && !race

package bloom

// Each of these runs the active kernel, and equals its namesake in kernel.go.
// The collector cannot stop assembly, so the table stays mapped meanwhile.

//go:noescape
func hasHash(t *table, hash uint64) bool

//go:noescape
func setHash(t *table, hash uint64)

// hasHashes prefetches the lines of ahead[i], if there is one, as it tests
// hashes[i]. So does setHashes.
//
//go:noescape
func hasHashes(t *table, hashes, ahead []uint64, out []bool)

//go:noescape
func setHashes(t *table, hashes, ahead []uint64)

// Only the assembly uses these, which linters cannot see.
var _ = []any{hasHashesPortable, setHashesPortable}
