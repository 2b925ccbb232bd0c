//go:build !purego && !race

package bloom

import "unsafe"

// maxShortKey is the longest key that is hashed without a branch on its length.
const maxShortKey = 32

// shortKeyTables says, for each length, which bytes of a key hasher.sum reads.
type shortKeyTables struct {
	// idleBlock stands in for the first 16 bytes of a key that has no more than
	// those: mixing it in multiplies the state by 1. HASH needs it to come first.
	idleBlock [2]uint64
	secrets   [4]uint64
	_         [2]uint64 // aligns the vectors
	// shuffles turns a key, padded with zeros, into four words: its first 16
	// bytes (or zeros, if it has no more), a and b.
	shuffles [maxShortKey + 1][maxShortKey]uint8
	// masks has a bit for each byte of the key.
	masks [maxShortKey + 1]uint32
	// quarters has the offsets of the low and high halves of a, and then of b.
	quarters [maxShortKey + 1][4]uint8
}

var shortKeys = func() (t shortKeyTables) {
	const zero = maxShortKey - 1 // the index of a byte of padding
	t.idleBlock = [2]uint64{secret1 ^ 1, 0}
	t.secrets = [4]uint64{secret0, secret1, secret2, secret3}
	for n := range uint8(maxShortKey + 1) {
		t.masks[n] = 1<<n - 1
		if step := n >> 3 << 2; n > 16 {
			t.quarters[n] = [4]uint8{n - 16, n - 12, n - 8, n - 4}
		} else if n >= 4 {
			t.quarters[n] = [4]uint8{step, 0, n - 4 - step, n - 4}
		}
		block, ab := t.shuffles[n][:16], t.shuffles[n][16:]
		for i := range uint8(16) {
			block[i], ab[i] = zero, zero
			if n > 16 {
				block[i] = i
			}
			if n >= 4 {
				ab[i] = t.quarters[n][i/4] + i%4
			}
		}
		if n > 0 && n < 4 {
			ab[0], ab[1], ab[2] = n-1, n>>1, 0
		}
	}
	return t
}()

// hashKey returns the hash of a key of any type.
func hashKey[K Key](h hasher, key K) uint64 {
	return sumAt(h, unsafe.Pointer(&key), unsafe.Sizeof(key), signBitOf[K]())
}

// sumAll hashes len(hashes) keys, from the given one on.
func (h hasher) sumAll(keys batch, from int, hashes []uint64) {
	switch {
	case !keys.ofIntegers() && active != portable:
		ahead := min(chunkKeys, keys.count-from-len(hashes))
		sumStrings(h, keys.at(from), keys.stride(), hashes, uintptr(ahead)*keys.stride())
	case active == avx512:
		sumIntegers(h, &keys.integers(from, hashes)[0], hashes)
	default:
		sumAllPortable(h, keys, from, hashes)
	}
}

//go:noescape
func sumAt(h hasher, key unsafe.Pointer, size uintptr, sign signBit) uint64

// sumStrings also prefetches, for each key, the one whose header is ahead bytes
// further on, which must exist.
//
//go:noescape
func sumStrings(h hasher, first unsafe.Pointer, stride uintptr, hashes []uint64, ahead uintptr)

//go:noescape
func sumIntegers(h hasher, first *uint64, hashes []uint64)
