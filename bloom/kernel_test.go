package bloom

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

// largeLines is enough for a table to be prefetched.
const largeLines = cachedBytes/lineBytes + 1

var kernelNames = map[kernel]string{portable: "portable", avx2: "avx2", avx512: "avx512", neon: "neon"}

// eachKernel runs f under every kernel that this machine has. The caller must
// not be a parallel test.
func eachKernel[T interface{ Run(string, func(T)) bool }](t T, f func(T)) {
	defer func(best kernel) { active = best }(active)
	for _, active = range supportedKernels() {
		t.Run(kernelNames[active], f)
	}
}

// randomKeys returns n keys of random bytes, each at most longest long.
func randomKeys(r *rand.Rand, n, longest int) [][]byte {
	keys := make([][]byte, n)
	for i := range keys {
		// Bytes follow the key, so that a kernel that used them would differ.
		length := r.IntN(longest + 1)
		key := make([]byte, length+r.IntN(8))
		for j := range key {
			key[j] = byte(r.Uint32())
		}
		keys[i] = key[:length]
	}
	return keys
}

func asStrings(keys [][]byte) []string {
	out := make([]string, len(keys))
	for i, key := range keys {
		out[i] = string(key)
	}
	return out
}

func TestKernelsEqualPortable(t *testing.T) {
	eachKernel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(3, 4))
		for count := range 3*chunkKeys + 2 {
			s := shape{lines: 1 + r.Uint64N(60), linesPerKey: 1 + r.Uint64N(maxLinesPerKey), seed: r.Uint64()}
			if count%90 == 9 {
				s.lines += largeLines
			}
			keys := randomKeys(r, count, []int{3, 16, 32, 34, 300}[count%5])
			integers := make([]uint64, count)
			for i := range integers {
				integers[i] = r.Uint64() >> r.IntN(64)
			}
			checkKernel(t, s, keys)
			checkKernel(t, s, asStrings(keys))
			checkKernel(t, s, integers)
		}
	})
}

// checkKernel adds half of keys and looks up all, in every way that the active
// kernel can, and compares with the portable one.
func checkKernel[K Key](t *testing.T, s shape, keys []K) {
	t.Helper()
	// An odd address, since a view of a file may have one.
	empty := func() table { return tableOver(s, memory{bytes: make([]byte, s.size()+1)[1:]}, false) }
	aligned := func() table { return made(newTable(s, true)) }
	added, want := keys[:len(keys)/2], empty()
	one, byHash, all := Filter[K]{table: empty()}, empty(), Filter[K]{table: empty()}
	sharedOne, sharedAll := Concurrent[K]{table: aligned()}, Concurrent[K]{table: aligned()}
	for _, key := range added {
		setHashPortable(&want, portableHash(want.hasher, key))
		setHash(&byHash, portableHash(want.hasher, key))
		one.Add(key)
		sharedOne.Add(key)
	}
	all.AddAll(added)
	sharedAll.AddAll(added)
	for name, got := range map[string]*table{
		"Add": &one.table, "setHash": &byHash, "AddAll": &all.table,
		"Concurrent.Add": &sharedOne.table, "Concurrent.AddAll": &sharedAll.table,
	} {
		if !bytes.Equal(got.bytes, want.bytes) {
			t.Fatalf("%s of %d keys of type %T into %+v set other bits", name, len(added), keys, s)
		}
	}

	out, sharedOut := slices.Repeat([]bool{true}, len(keys)+1), make([]bool, len(keys))
	all.MayContainAll(keys, out)
	sharedAll.MayContainAll(keys, sharedOut)
	if !out[len(keys)] {
		t.Fatalf("MayContainAll wrote past %d results", len(keys))
	}
	for i, key := range keys {
		hash := portableHash(want.hasher, key)
		has := hasHashPortable(&want, hash)
		got := []bool{one.MayContain(key), hasHash(&want, hash), out[i], sharedOne.MayContain(key), sharedOut[i]}
		if slices.Contains(got, !has) || i < len(added) && !has {
			t.Fatalf("key %d of %d (%T %x) in %+v: got %v, portable %v", i, len(keys), key, key, s, got, has)
		}
	}
}

// A hash that is wrong in a low bit can still choose the right line.
func TestBatchHashesEqualPortable(t *testing.T) {
	eachKernel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(5, 6))
		for longest := range 200 {
			h, keys := newHasher(r.Uint64()), randomKeys(r, 100+longest%8, longest)
			keys[r.IntN(len(keys))] = nil
			checkHashes(t, h, keys)
			checkHashes(t, h, asStrings(keys))
			checkHashes(t, h, []uint64{0, 1, 1 << 63, 1<<64 - 1, 1<<32 - 1, r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64()}[longest%9:])
		}
	})
}

func checkHashes[K Key](t *testing.T, h hasher, keys []K) {
	t.Helper()
	got := make([]uint64, len(keys)+1)
	h.sumAll(batchOf(keys), 0, got[:len(keys)])
	for i, key := range keys {
		if want := portableHash(h, key); got[i] != want || hashKey(h, key) != want {
			t.Fatalf("%T %x: hashes %#x and %#x, want %#x", key, key, got[i], hashKey(h, key), want)
		}
	}
	if got[len(keys)] != 0 {
		t.Fatalf("wrote past %d hashes", len(keys))
	}
}

func portableHash[K Key](h hasher, key K) uint64 { return h.sum(keyBytes(key, new(integerBytes))) }
