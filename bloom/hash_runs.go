package bloom

import (
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
)

const (
	// runHashes fill one huge page.
	runHashes = hugePage / 8

	// A partition is the hashes that have the same partitionBits at their top.
	partitionBits = 10
	partitions    = 1 << partitionBits
)

// hashRuns collects the hashes of a stream of keys, and then hands them out by
// partition. It keeps them in runs, so that growing copies nothing.
type hashRuns struct {
	hasher hasher
	runs   []hashRun
	err    error // why keys are missing
}

type hashRun struct {
	hashes []uint64
	memory memory   // under hashes, but for the first run, which starts small
	starts []uint32 // of each partition, and then the end, once the run is sorted
}

// extend returns room for at least one and at most n more hashes, or none after an error.
func (h *hashRuns) extend(n int) []uint64 {
	if len(h.runs) == 0 {
		h.runs = make([]hashRun, 1)
	}
	if len(h.runs[len(h.runs)-1].hashes) == runHashes && h.err == nil {
		var m memory
		if m, h.err = allocateScratch(8 * runHashes); h.err == nil {
			h.runs = append(h.runs, hashRun{hashes: m.words()[:0], memory: m})
		}
	}
	last := &h.runs[len(h.runs)-1]
	old := len(last.hashes)
	n = min(n, runHashes-old)
	last.hashes = slices.Grow(last.hashes, n)[:old+n]
	return last.hashes[old:]
}

func (h *hashRuns) addAll(keys batch) {
	for from := 0; from < keys.count && h.err == nil; {
		for chunk := range slices.Chunk(h.extend(keys.count-from), chunkKeys) {
			h.hasher.sumAll(keys, from, chunk)
			from += len(chunk)
		}
	}
	runtime.KeepAlive(h)
}

func (h *hashRuns) count() (n int) {
	for i := range h.runs {
		n += len(h.runs[i].hashes)
	}
	return n
}

// sort orders each run by partition.
func (h *hashRuns) sort() {
	inParallel(len(h.runs), func() func(int) {
		var unsorted []uint64
		return func(i int) {
			run := &h.runs[i]
			unsorted, run.starts = append(unsorted[:0], run.hashes...), make([]uint32, partitions+1)
			sortByBits(run.hashes, unsorted, 64-partitionBits, run.starts)
		}
	})
}

// each passes use the hashes of the partitions from first up to end.
func (h *hashRuns) each(first, end int, use func(hashes []uint64)) {
	const runsAhead = 2
	for i, run := range h.runs {
		if i+runsAhead < len(h.runs) {
			later := &h.runs[i+runsAhead]
			prefetchWords(later.hashes[later.starts[first]:later.starts[first+1]])
		}
		use(run.hashes[run.starts[first]:run.starts[end]])
	}
}

func (h *hashRuns) reset() {
	for i := range h.runs {
		h.runs[i].memory.free()
	}
	h.runs, h.err = nil, nil
}

// sortByBits copies src to dst in the order of the bits from shift up that number
// len(starts)-1 groups, a power of two. It fills starts, which must be zeros, with
// where each group starts, and then the end.
func sortByBits(dst, src []uint64, shift uint, starts []uint32) {
	mask := uint64(len(starts) - 2)
	shift &= 63
	for _, hash := range src {
		starts[hash>>shift&mask]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	for _, hash := range src {
		at := &starts[hash>>shift&mask]
		*at--
		dst[*at] = hash
	}
}

// A hashSet drops repeats, several times faster than a map would.
type hashSet struct {
	hashes []uint64
	// slots has indexes of hashes, counted from 1. At most a quarter are in use, so
	// that the first one tried is nearly always empty.
	slots []uint32
	// scatter is random, so that nobody can choose keys that crowd the slots.
	scatter uint64
}

// reset empties the set, and makes room for about n hashes.
func (s *hashSet) reset(n int) {
	s.hashes, s.scatter = slices.Grow(s.hashes[:0], n), rand.Uint64()|1
	s.slots = append(s.slots[:0], make([]uint32, 4<<bits.Len(uint(n+n/8)))...)
}

func (s *hashSet) addAll(hashes []uint64) {
	for len(hashes) > 0 {
		room := len(s.slots)/4 - len(s.hashes)
		if room == 0 {
			old := slices.Clone(s.hashes)
			s.reset(len(old))
			s.insert(old)
			continue
		}
		n := min(room, len(hashes))
		s.insert(hashes[:n])
		hashes = hashes[n:]
	}
}

func (s *hashSet) insert(hashes []uint64) {
	kept, slots, scatter := s.hashes, s.slots, s.scatter
	for _, hash := range hashes {
		i := reduce(hash*scatter, uint64(len(slots)))
		for slots[i] != 0 && kept[slots[i]-1] != hash {
			i = (i + 1) & uint64(len(slots)-1)
		}
		if slots[i] == 0 {
			kept = append(kept, hash)
			slots[i] = uint32(len(kept))
		}
	}
	s.hashes = kept
}
