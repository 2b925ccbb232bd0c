package main

import (
	"math/rand/v2"
	"slices"

	bitsandblooms "github.com/bits-and-blooms/bloom/v3"
	"github.com/cespare/xxhash/v2"
	parquet "github.com/parquet-go/parquet-go/bloom"

	"github.com/dibs/dibs/bloom"
)

// Each loop over keys is a function of its own, on a concrete type, so that it
// is compiled as a user's would be. Go inlines less inside nested closures.

func filled[K bloom.Key, S bloom.Set[K]](w workload[K], build func(uint64, float64, ...bloom.Option) (S, error)) S {
	f := must(build(w.capacity, w.rate))
	f.AddAll(w.held)
	return f
}

// oneByOne makes a contender of a pair of loops over single keys.
func oneByOne[K, F any](name string, w workload[K], f F, bits uint64, add func(F, []K), has func(F, []K) int) contender {
	return contender{name, bits, timedAdd(func() { add(f, w.adds) }), timed(func() int { return has(f, w.lookups) })}
}

// inBatches passes the keys size at a time.
func inBatches[K bloom.Key](name string, w workload[K], f bloom.Set[K], size int) contender {
	return contender{
		name, f.Info().Bits,
		timedAdd(func() {
			for keys := range slices.Chunk(w.adds, size) {
				f.AddAll(keys)
			}
		}),
		lookUpInBatches(w, f, size),
	}
}

func lookUpInBatches[K bloom.Key](w workload[K], f bloom.Querier[K], size int) pass {
	return timedBatch(len(w.lookups), func(out []bool) {
		for i := 0; i < len(out); i += size {
			f.MayContainAll(w.lookups[i:min(i+size, len(out))], out[i:])
		}
	})
}

func inOneBatch[K bloom.Key](name string, w workload[K], f bloom.Set[K]) contender {
	return inBatches(name, w, f, max(len(w.adds), len(w.lookups)))
}

func filterPair[K bloom.Key](w workload[K]) []contender {
	f := filled(w, bloom.New[K])
	return []contender{oneByOne(oursOne, w, f, f.Info().Bits, addFilter, hasFilter), inOneBatch(oursBatch, w, f)}
}

func addFilter[K bloom.Key](f *bloom.Filter[K], keys []K) {
	for _, key := range keys {
		f.Add(key)
	}
}

func hasFilter[K bloom.Key](f *bloom.Filter[K], keys []K) (found int) {
	for _, key := range keys {
		found += count(f.MayContain(key))
	}
	return found
}

func addConcurrent(f *bloom.Concurrent[string], keys []string) {
	for _, key := range keys {
		f.Add(key)
	}
}

func hasConcurrent(f *bloom.Concurrent[string], keys []string) (found int) {
	for _, key := range keys {
		found += count(f.MayContain(key))
	}
	return found
}

func addSet(f bloom.Set[string], keys []string) {
	for _, key := range keys {
		f.Add(key)
	}
}

func hasSet(f bloom.Set[string], keys []string) (found int) {
	for _, key := range keys {
		found += count(f.MayContain(key))
	}
	return found
}

// classicPair has the m and k of bits-and-blooms, and is as full.
func classicPair(w workload[string]) []contender {
	m, k := bitsandblooms.EstimateParameters(uint(w.capacity), w.rate)
	f := must(bloom.NewClassicSized[string](uint64(m), int(k)))
	f.AddAll(w.held)
	if rest := w.capacity - uint64(len(w.held)); rest > 0 && !w.sparse {
		f = topUp(f, rest)
	}
	return []contender{oneByOne(classicOne, w, f, uint64(m), addClassic, hasClassic), inOneBatch("`Classic`, batch", w, f)}
}

// topUp adds n more keys. Integers are the quickest to make, and a file can be
// read back with any type of key.
func topUp(f *bloom.Classic[string], n uint64) *bloom.Classic[string] {
	var integers bloom.Classic[uint64]
	must(0, integers.UnmarshalBinary(must(f.MarshalBinary())))
	keys := make([]uint64, 4096)
	for n > 0 {
		keys = keys[:min(n, uint64(len(keys)))]
		for i := range keys {
			keys[i], n = n, n-1
		}
		integers.AddAll(keys)
	}
	must(0, f.UnmarshalBinary(must(integers.MarshalBinary())))
	return f
}

func addClassic(f *bloom.Classic[string], keys []string) {
	for _, key := range keys {
		f.Add(key)
	}
}

func hasClassic(f *bloom.Classic[string], keys []string) (found int) {
	for _, key := range keys {
		found += count(f.MayContain(key))
	}
	return found
}

func newBitsAndBlooms(w workload[string]) contender {
	f := bitsandblooms.NewWithEstimates(uint(w.capacity), w.rate)
	// It stops at a key's first clear bit, so its time depends
	// on how full it is. A full filter has half of its bits set.
	if uint64(len(w.held)) < w.capacity && !w.sparse {
		r, words := rand.NewPCG(4, 4), f.BitSet().Words()
		for i := range words {
			words[i] = r.Uint64()
		}
	}
	addBitsAndBlooms(f, w.held)
	return oneByOne(bitsAndBlooms, w, f, uint64(f.Cap()), addBitsAndBlooms, hasBitsAndBlooms)
}

func addBitsAndBlooms(f *bitsandblooms.BloomFilter, keys []string) {
	for _, key := range keys {
		f.AddString(key)
	}
}

func hasBitsAndBlooms(f *bitsandblooms.BloomFilter, keys []string) (found int) {
	for _, key := range keys {
		found += count(f.TestString(key))
	}
	return found
}

// newParquet takes the 10.5 bits a key that its layout needs for a rate of 1%.
func newParquet(w workload[string]) contender {
	const blockBits = 8 * parquet.BlockSize
	f := make(parquet.SplitBlockFilter, w.capacity*21/2/blockBits+1)
	addParquet(f, w.held)
	return oneByOne(parquetGo, w, f, uint64(len(f))*blockBits, addParquet, hasParquet)
}

func addParquet(f parquet.SplitBlockFilter, keys []string) {
	for _, key := range keys {
		f.Insert(xxhash.Sum64String(key))
	}
}

func hasParquet(f parquet.SplitBlockFilter, keys []string) (found int) {
	for _, key := range keys {
		found += count(f.Check(xxhash.Sum64String(key)))
	}
	return found
}
