//go:build !purego && !race

package bloom

import "unsafe"

// hasRibbonKey is inlined, for the reason given at hasKey.
func hasRibbonKey[K Key](r *ribbon, key K) bool {
	return hasRibbonAt(r, unsafe.Pointer(&key), unsafe.Sizeof(key))
}

// Each of these equals its portable namesake.

//go:noescape
func hasRibbonAt(r *ribbon, key unsafe.Pointer, size uintptr) bool

//go:noescape
func hasRibbonHashes(r *ribbon, hashes, ahead []uint64, out []bool)

//go:noescape
func fetchRibbon(r *ribbon, hashes []uint64)

// Only the assembly uses these, which linters cannot see.
var _ = []any{hasRibbonAtPortable, hasRibbonHashesPortable}

func hasRibbonAtPortable(r *ribbon, key unsafe.Pointer, size uintptr) bool {
	return hasRibbonPortable(r, sumAt(r.hasher, key, size, r.sign))
}
