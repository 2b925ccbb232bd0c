package bloom

import (
	"math/bits"
)

// The hash is Wang Yi's wyhash, final version 4.3, with its default secret. It
// needs only 64-bit multiplication, and up to 32 bytes its loads depend on the
// length through a table alone, so kernels hash short keys without a branch.
const (
	secret0 = 0x2d358dccaa6c78a5
	secret1 = 0x8bb84b93962eacc9
	secret2 = 0x4b33a62ed433d4a3
	secret3 = 0x4d5a2da51de1aa47
)

// A hasher is a seed after the step of wyhash that needs no key.
type hasher uint64

func newHasher(seed uint64) hasher { return hasher(seed ^ mix(seed^secret0, secret1)) }

func (h hasher) sum(key string) uint64 {
	state, n := uint64(h), len(key)
	var a, b uint64
	switch {
	case n > 16:
		rest := key
		if n >= 48 {
			second, third := state, state
			for ; len(rest) >= 48; rest = rest[48:] {
				state = mix(read64(rest)^secret1, read64(rest[8:])^state)
				second = mix(read64(rest[16:])^secret2, read64(rest[24:])^second)
				third = mix(read64(rest[32:])^secret3, read64(rest[40:])^third)
			}
			state ^= second ^ third
		}
		for ; len(rest) > 16; rest = rest[16:] {
			state = mix(read64(rest)^secret1, read64(rest[8:])^state)
		}
		a, b = read64(key[n-16:]), read64(key[n-8:])
	case n >= 4:
		step := n >> 3 << 2
		a = read32(key)<<32 | read32(key[step:])
		b = read32(key[n-4:])<<32 | read32(key[n-4-step:])
	case n > 0:
		a = uint64(key[0])<<16 | uint64(key[n>>1])<<8 | uint64(key[n-1])
	}
	return finish(a, b^state, uint64(n))
}

// sumInteger equals sum of the eight little-endian bytes of key.
func (h hasher) sumInteger(key uint64) uint64 {
	return finish(bits.RotateLeft64(key, 32), key^uint64(h), 8)
}

// sumAllPortable hashes len(hashes) keys, from the given one on.
func sumAllPortable(h hasher, keys batch, from int, hashes []uint64) {
	if keys.ofIntegers() {
		for i, key := range keys.integers(from, hashes) {
			hashes[i] = h.sumInteger(key)
		}
		return
	}
	for i := range hashes {
		hashes[i] = h.sum(*(*string)(keys.at(from + i)))
	}
}

func finish(a, b, length uint64) uint64 {
	hi, lo := bits.Mul64(a^secret1, b)
	return mix(lo^secret0^length, hi^secret1)
}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

func read32(s string) uint64 {
	_ = s[3]
	return uint64(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
}

func read64(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
