package bloom

import (
	"math/bits"
	"runtime"
	"sync"

	"golang.org/x/sys/cpu"
)

const (
	// With regionsPerCore, two goroutines seldom want the same region.
	regionsPerCore = 32
	maxRegions     = 256
	// A region's lock, which is slow to pass between cores, is taken for queueHashes at a time.
	queueHashes = 256
)

// A Loader fills one filter from many goroutines, each at nearly the speed of
// [Filter.AddAll]. It divides the table into regions, sorts each batch by region,
// and writes to a region under its lock, so it needs no atomic write for a key.
//
// While a call of AddAll runs, nothing else may use the filter, not even a second
// Loader or a lookup in a [Concurrent]. There is nothing to flush or close.
type Loader[K Key] struct{ loader *loader }

// Loader returns a [Loader] that adds to f.
func (f *Filter[K]) Loader() Loader[K] { return Loader[K]{newLoader(&f.table)} }

// Loader returns a [Loader] that adds to c, for filling it before it is in use.
func (c *Concurrent[K]) Loader() Loader[K] { return Loader[K]{newLoader(&c.table)} }

// AddAll adds the keys to the filter. It is safe for concurrent use, and fastest
// with 8,000 keys a call or more.
func (l Loader[K]) AddAll(keys []K) { l.loader.addAll(batchOf(keys)) }

type loader struct {
	// oneLine is the filter's table with one line a key. The lines of a key lie in
	// different regions, so each is set by a hash of its own.
	oneLine     table
	linesPerKey uint64
	shift       uint // turns a line into its region
	regions     []region
	sorters     sync.Pool // of empty *sorter
}

type region struct {
	sync.Mutex
	_ cpu.CacheLinePad
}

// A sorter is the state of one call. A queue that is full becomes the pending one,
// whose lines load while the next fills.
type sorter struct {
	*loader
	counts [maxRegions]uint16
	queues [][queueHashes]uint64 // one for each region

	pending       []uint64
	pendingRegion uint8
}

func newLoader(t *table) *loader {
	l := &loader{oneLine: *t, linesPerKey: t.linesPerKey}
	l.oneLine.linesPerKey, l.oneLine.shared = 1, false
	wanted := min(regionsPerCore*runtime.GOMAXPROCS(0), maxRegions)
	l.shift = uint(bits.Len64(t.lines / uint64(wanted)))
	l.regions = make([]region, t.lines>>l.shift+1)
	l.sorters.New = func() any { return &sorter{loader: l, queues: make([][queueHashes]uint64, len(l.regions))} }
	return l
}

func (l *loader) addAll(keys batch) {
	s := l.sorters.Get().(*sorter)
	var buf [chunkKeys]uint64
	for from := 0; from < keys.count; from += chunkKeys {
		hashes := buf[:min(chunkKeys, keys.count-from)]
		l.oneLine.hasher.sumAll(keys, from, hashes)
		s.enqueue(hashes)
		for range l.linesPerKey - 1 {
			for i := range hashes {
				hashes[i] *= nextLine
			}
			s.enqueue(hashes)
		}
	}
	for i := range s.queues {
		if s.counts[i] > 0 {
			s.advance(uint8(i))
		}
	}
	s.advance(0) // which is empty by now
	l.sorters.Put(s)
}

func (s *sorter) enqueue(hashes []uint64) {
	lines, shift, queues := s.oneLine.lines, s.shift&63, s.queues
	for _, hash := range hashes {
		i := uint8(reduce(hash, lines) >> shift)
		n := s.counts[i]
		queues[i][n%queueHashes], s.counts[i] = hash, n+1
		if n == queueHashes-1 {
			s.advance(i)
		}
	}
}

// advance sets the pending hashes, and puts those of queue i in their place.
func (s *sorter) advance(i uint8) {
	next := s.queues[i][:s.counts[i]]
	s.regions[s.pendingRegion].Lock()
	setHashes(&s.oneLine, s.pending, next)
	s.regions[s.pendingRegion].Unlock()
	fetchHashes(&s.oneLine, next[min(len(s.pending), len(next)):])
	s.pending, s.pendingRegion, s.counts[i] = append(s.pending[:0], next...), i, 0
}
