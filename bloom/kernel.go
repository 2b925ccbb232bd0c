package bloom

import (
	"math/bits"
	"runtime"
)

// A kernel is one implementation of hashing, setting and testing.
// All give the same bits. This file has the portable one, which defines them;
// the kernel_*.go file of each architecture chooses among them.
type kernel uint8

const (
	portable kernel = iota
	avx2
	avx512
	neon
)

// active is the best kernel that this machine runs. Only tests change it.
var active = supportedKernels()[0]

// The batch functions prefetch the lines of ahead, which Go cannot do.

func hasHashesPortable(t *table, hashes, _ []uint64, out []bool) {
	for i, hash := range hashes {
		out[i] = hasHashPortable(t, hash)
	}
}

func setHashesPortable(t *table, hashes, _ []uint64) {
	for _, hash := range hashes {
		setHashPortable(t, hash)
	}
}

func hasHashPortable(t *table, hash uint64) bool {
	all := uint64(1)
	var spare line
	for range t.linesPerKey {
		l := t.read(t.lineOf(hash), &spare)
		hash *= stir
		all &= l.test(0, hash) & l.test(1, hash) & l.test(2, hash) & l.test(3, hash) &
			l.test(4, hash) & l.test(5, hash) & l.test(6, hash) & l.test(7, hash)
		hash *= stir
	}
	runtime.KeepAlive(t)
	return all != 0
}

func setHashPortable(t *table, hash uint64) {
	for range t.linesPerKey {
		l := t.lineOf(hash)
		hash *= stir
		for i := 0; i < wordsPerLine; i += 4 {
			l.or(i, 1<<bitOf(i, hash))
			l.or(i+1, 1<<bitOf(i+1, hash))
			l.or(i+2, 1<<bitOf(i+2, hash))
			l.or(i+3, 1<<bitOf(i+3, hash))
		}
		hash *= stir
	}
	runtime.KeepAlive(t)
}

// setHashAtomicPortable is for a shared table. An atomic write is dear, so it
// skips bits that are set.
func setHashAtomicPortable(t *table, hash uint64) {
	for range t.linesPerKey {
		l := t.lineOf(hash)
		hash *= stir
		var missing uint8
		for i := range wordsPerLine {
			missing |= uint8(^l.atomicWord(i)>>bitOf(i, hash)&1) << i
		}
		for ; missing != 0; missing &= missing - 1 {
			i := bits.TrailingZeros8(missing)
			l.atomicOr(i, 1<<bitOf(i, hash))
		}
		hash *= stir
	}
	runtime.KeepAlive(t)
}

// test returns a number that is odd if the key's bit is set in word i.
func (l *line) test(i int, stirred uint64) uint64 { return l.word(i) >> bitOf(i, stirred) }

func bitOf(word int, stirred uint64) uint64 {
	return stirred >> ((firstField + fieldBits*word) & 63) & 63
}
