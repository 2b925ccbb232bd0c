//go:build !purego && !race

package bloom

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// supportedKernels returns those that this machine runs, best first.
func supportedKernels() []kernel {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasBMI2:
		return []kernel{portable}
	// VBMI also leaves out the early processors that slow down for 512 bits.
	case x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL && x.HasAVX512VBMI && x.HasAVX512VPOPCNTDQ:
		return []kernel{avx512, avx2, portable}
	default:
		return []kernel{avx2, portable}
	}
}

// A key goes to the assembly by its address and size, and the assembly tells an
// integer from a string and chooses the kernel. That leaves Add and MayContain
// so small that they are inlined, and the fewer instructions lie between two
// lookups, the more of their cache misses overlap.

func hasKey[K Key](t *table, key K) bool { return hasAt(t, unsafe.Pointer(&key), unsafe.Sizeof(key)) }

func setKey[K Key](t *table, key K) { setAt(t, unsafe.Pointer(&key), unsafe.Sizeof(key)) }

//go:noescape
func hasAt(t *table, key unsafe.Pointer, size uintptr) bool

//go:noescape
func setAt(t *table, key unsafe.Pointer, size uintptr)

// fetchHashes starts to load the lines of each hash.
//
//go:noescape
func fetchHashes(t *table, hashes []uint64)

//go:noescape
func setHashAtomic(t *table, hash uint64)

// Only the assembly uses these, which linters cannot see.
var _ = []any{&shortKeys, hasAtPortable, setAtPortable, setHashAtomicPortable}

func hasAtPortable(t *table, key unsafe.Pointer, size uintptr) bool {
	return hasHashPortable(t, sumAt(t.hasher, key, size, t.sign))
}

func setAtPortable(t *table, key unsafe.Pointer, size uintptr) {
	setHashPortable(t, sumAt(t.hasher, key, size, t.sign))
}
