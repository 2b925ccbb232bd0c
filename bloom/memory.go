package bloom

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	hugePage = 2 << 20

	// Tables of offHeapSize and more are mapped from the system. On Go's heap they
	// would raise the collector's goal by their size, and so double the process.
	offHeapSize = hugePage

	// collectAfter is the least that is mapped between two forced collections.
	collectAfter = 256 << 20
)

// memory is the bytes of a table. A slice of them does not keep a mapping alive:
// follow its last use with runtime.KeepAlive of the memory or of what holds it.
type memory struct {
	bytes []byte
	owner *mapping // nil if the bytes are on Go's heap, or somebody else's
}

func (m *memory) cached() bool { return len(m.bytes) <= cachedBytes }

// words returns memory from allocate as words, in this machine's byte order.
func (m *memory) words() []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(m.bytes))), len(m.bytes)/8)
}

// or sets every bit that is set in other, which is as long.
func (m *memory) or(other *memory) {
	src := other.words()
	dst := m.words()[:len(src)]
	for i, word := range src {
		dst[i] |= word
	}
	runtime.KeepAlive(m)
	runtime.KeepAlive(other)
}

// A mapping is returned to the system once nothing points to it.
type mapping struct{ region []byte }

// mappings paces the collector, which cannot see mapped memory and would let a
// program that drops large filters run out of it.
var mappings struct {
	size atomic.Int64 // mapped now

	sync.Mutex
	fresh uint64 // mapped since the last forced collection
}

// allocate returns size zeroed bytes, aligned to a line. Pages of a large table
// take no memory until they are written.
func allocate(size uint64) (memory, error) {
	if size > MaxBits/8 || size > math.MaxInt-2*hugePage {
		return memory{}, fmt.Errorf("%w: %d MiB is past the limit for one table", ErrTooLarge, size>>20)
	}
	if size < offHeapSize {
		return memory{bytes: aligned(make([]byte, size+lineBytes-1), lineBytes, size)}, nil
	}

	mappings.Lock()
	defer mappings.Unlock()
	if mappings.fresh > max(collectAfter, uint64(mappings.size.Load())/2) {
		collect()
	}
	region, err := reserve(size)
	if err != nil && mappings.size.Load() > 0 {
		collect()
		region, err = reserve(size)
	}
	if err != nil {
		return memory{}, fmt.Errorf("%w: it needs %d MiB: %w", ErrTooLarge, size>>20, err)
	}
	mappings.fresh += size
	mappings.size.Add(int64(len(region)))

	m := memory{aligned(region, hugePage, size), &mapping{region}}
	adviseHugePages(m.bytes)
	runtime.AddCleanup(m.owner, func(region []byte) {
		unmapRegion(region)
		mappings.size.Add(-int64(len(region)))
	}, region)
	return m, nil
}

// reserve maps enough to align size bytes to a huge page. Systems promise more
// memory than they have and kill whoever uses it, so it first asks what there is.
func reserve(size uint64) ([]byte, error) {
	total, free := systemMemory()
	if room := min(free, total-min(total, uint64(mappings.size.Load()))); size > room {
		return nil, fmt.Errorf("only %d MiB of memory is free", room>>20)
	}
	return mapRegion(int(size) + hugePage)
}

// collect unmaps the tables that nothing uses. Cleanups run in the background
// after a collection, so it waits for as long as they make progress.
func collect() {
	mappings.fresh = 0
	runtime.GC()
	for before := int64(-1); before != mappings.size.Load(); time.Sleep(time.Millisecond) {
		before = mappings.size.Load()
	}
}

// aligned returns the first size bytes of b that start at a multiple of boundary.
func aligned(b []byte, boundary uintptr, size uint64) []byte {
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(b))) % boundary
	return b[skip:][:size:size]
}
