package bloom

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// sampleKeys are enough to estimate the number of distinct keys within a few percent.
const sampleKeys = 4096

// A piece is the solution of some neighbouring shards.
type piece struct {
	words  []uint64
	blocks []uint32 // of each shard
	keys   uint64
}

// buildRibbon solves the shards of runs on every core, and empties runs.
func buildRibbon(runs *hashRuns, rate float64, seed uint64) (ribbon, error) {
	defer runs.reset()
	if runs.err != nil {
		return ribbon{}, runs.err
	}
	runs.sort()
	keys := estimateDistinct(runs)
	// The estimate may be a little off. That matters only at the hash's floor.
	columns, err := ribbonColumns(keys, rate)
	if err != nil {
		return ribbon{}, err
	}
	s := ribbonShape{columns: columns, shards: shardsFor(keys), seed: seed, rate: rate}
	pieces := make([]piece, min(s.shards, partitions))
	inParallel(len(pieces), func() func(int) {
		b := &pieceBuilder{solver: solver{columns: columns}}
		span := partitions / len(pieces)
		return func(i int) {
			b.distinct.reset(int(keys) / len(pieces))
			runs.each(i*span, (i+1)*span, b.distinct.addAll)
			pieces[i] = b.build(s.shards, int(s.shards)/len(pieces))
		}
	})
	runs.reset() // before the table takes its memory
	return assemble(s, pieces)
}

// estimateDistinct counts the distinct hashes in the first partitions. The result
// depends only on the set of keys, so neither order nor repeats change a filter.
func estimateDistinct(runs *hashRuns) uint64 {
	var sample hashSet
	sample.reset(min(runs.count(), sampleKeys))
	seen := 0
	for ; seen < partitions && len(sample.hashes) < sampleKeys; seen++ {
		runs.each(seen, seen+1, sample.addAll)
	}
	// Only keys chosen to crowd the first partitions reach this bound.
	return min(uint64(len(sample.hashes))*partitions/uint64(seen), 2*uint64(runs.count()))
}

// A pieceBuilder is the memory of one goroutine.
type pieceBuilder struct {
	solver
	distinct      hashSet
	sorted, words []uint64
}

// build solves the distinct hashes, which are those of own shards out of all.
func (b *pieceBuilder) build(all uint64, own int) piece {
	hashes := b.distinct.hashes
	starts := []uint32{0, uint32(len(hashes))}
	if own > 1 {
		b.sorted, starts = slices.Grow(b.sorted[:0], len(hashes))[:len(hashes)], make([]uint32, own+1)
		sortByBits(b.sorted, hashes, uint(64-bits.TrailingZeros64(all)), starts)
		hashes = b.sorted
	}
	p := piece{keys: uint64(len(hashes)), blocks: make([]uint32, own)}
	b.words = b.words[:0]
	for i := range own {
		b.words = b.solve(b.words, hashes[starts[i]:starts[i+1]])
		p.blocks[i] = uint32(len(b.rows) / blockRows)
	}
	p.words = slices.Clone(b.words)
	return p
}

func assemble(s ribbonShape, pieces []piece) (ribbon, error) {
	for _, p := range pieces {
		s.keys += p.keys
		s.blocks += uint64(len(p.words)) / s.columns
	}
	if err := s.check(); err != nil {
		return ribbon{}, err
	}
	m, err := allocate(s.size())
	if err != nil {
		return ribbon{}, err
	}
	r := ribbonOver(s, m)
	words, directory, end := m.words()[:0], m.bytes[r.directory:][:4], uint32(0)
	for _, p := range pieces {
		for _, word := range p.words {
			words = append(words, littleEndian(word))
		}
		for _, blocks := range p.blocks {
			end += blocks
			directory = binary.LittleEndian.AppendUint32(directory, end)
		}
	}
	return r, nil
}

// inParallel does n jobs on every core. Each goroutine gets a worker of its own.
func inParallel(n int, newWorker func() func(job int)) {
	var next atomic.Int64
	work := func() {
		worker := newWorker()
		for job := int(next.Add(1)) - 1; job < n; job = int(next.Add(1)) - 1 {
			worker(job)
		}
	}
	var others sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}
