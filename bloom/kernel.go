package bloom

import "runtime"

// This file is the portable kernel, which defines what the others must do.

func hasHashPortable(t *table, hash uint64) bool {
	all := uint64(1)
	var spare line
	for range t.linesPerKey {
		l := t.read(t.lineOf(hash), &spare)
		hash *= stir
		for i := range wordsPerLine {
			all &= l.word(i) >> bitOf(hash, i)
		}
		hash *= stir
	}
	runtime.KeepAlive(t)
	return all != 0
}

func setHashPortable(t *table, hash uint64) {
	for range t.linesPerKey {
		l := t.lineOf(hash)
		hash *= stir
		for i := range wordsPerLine {
			if t.shared {
				l.atomicOr(i, 1<<bitOf(hash, i))
			} else {
				l.or(i, 1<<bitOf(hash, i))
			}
		}
		hash *= stir
	}
	runtime.KeepAlive(t)
}

func bitOf(stirred uint64, word int) uint64 { return stirred >> (firstField + fieldBits*word) & 63 }

func hasKey(t *table, key string) bool { return hasHashPortable(t, t.hasher.sum(key)) }

func setKey(t *table, key string) { setHashPortable(t, t.hasher.sum(key)) }

func (t *table) setAll(keys batch) {
	var hashes [64]uint64
	for i := 0; i < keys.count; i += len(hashes) {
		chunk := hashes[:min(len(hashes), keys.count-i)]
		sumAllPortable(t.hasher, keys.at(i), keys.stride, chunk)
		for _, h := range chunk {
			setHashPortable(t, h)
		}
	}
}

func (t *table) hasAll(keys batch, out []bool) {
	checkOut(keys.count, len(out))
	var hashes [64]uint64
	for i := 0; i < keys.count; i += len(hashes) {
		chunk := hashes[:min(len(hashes), keys.count-i)]
		sumAllPortable(t.hasher, keys.at(i), keys.stride, chunk)
		for j, h := range chunk {
			out[i+j] = hasHashPortable(t, h)
		}
	}
}

// checkOut enforces the contract of MayContainAll.
func checkOut(keys, out int) {
	if out < keys {
		panic("bloom: MayContainAll: out is shorter than keys")
	}
}
