package bloom

import (
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	hugePage = 2 << 20
	// heapArena is the step in which Go's heap grows, at most.
	heapArena = 64 << 20

	// Tables of offHeapSize and more are mapped from the system. On Go's heap they
	// would raise the collector's goal by their size, and so double the process.
	offHeapSize = hugePage

	// unseenLimit may always be mapped between two collections, or a sixteenth of
	// the machine if that is less.
	unseenLimit = 1 << 30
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

// and clears every bit that is clear in other, which is as long.
func (m *memory) and(other *memory) {
	src := other.words()
	dst := m.words()[:len(src)]
	for i, word := range src {
		dst[i] &= word
	}
	runtime.KeepAlive(m)
	runtime.KeepAlive(other)
}

// A mapping is returned to the system once nothing points to it.
type mapping struct {
	region  []byte
	cleanup runtime.Cleanup
}

// held is the size of all large tables, mapped or on the heap.
var held atomic.Int64

// unseen counts what has been mapped since the collector last ran.
var unseen struct {
	sync.Mutex
	cycle, size uint64
}

// allocate returns size zeroed bytes, aligned to a line. Pages of a large table
// take no memory until they are written.
func allocate(size uint64) (memory, error) {
	if size < offHeapSize {
		return memory{bytes: aligned(make([]byte, size+lineBytes-1), lineBytes, size)}, nil
	}
	if err := checkRoom(size); err != nil {
		return memory{}, err
	}
	if mayHide(size) {
		return mapMemory(size)
	}
	// The heap ends the program if it cannot grow, so first see if there are addresses left.
	probe, err := mapMemory(min(size+heapArena, math.MaxInt-hugePage))
	if err != nil {
		return memory{}, err
	}
	probe.free()
	region := make([]byte, size+hugePage)
	held.Add(int64(size))
	runtime.AddCleanup(&region[0], func(size int64) { held.Add(-size) }, int64(size))
	m := memory{bytes: aligned(region, hugePage, size)}
	adviseHugePages(m.bytes)
	return m, nil
}

// allocateScratch is allocate for memory that the caller will free.
func allocateScratch(size uint64) (memory, error) {
	if size < offHeapSize {
		return allocate(size)
	}
	if err := checkRoom(size); err != nil {
		return memory{}, err
	}
	return mapMemory(size)
}

// mayHide reports whether size more bytes may be kept from the collector. It does
// not run for memory that it cannot see, so a program that makes and drops large
// filters, and little else, would never get them back. Past a limit, tables go on
// the heap, and so bring on a collection as any allocation does.
func mayHide(size uint64) bool {
	cycles := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(cycles)
	total, _ := systemMemory()
	unseen.Lock()
	defer unseen.Unlock()
	if cycle := cycles[0].Value.Uint64(); cycle > unseen.cycle {
		unseen.cycle, unseen.size = cycle, 0
	}
	if unseen.size > max(min(total/16, unseenLimit), uint64(held.Load())/2) {
		return false
	}
	unseen.size += size
	return true
}

// checkRoom asks what memory there is, because systems promise more than they
// have and kill whoever uses it.
func checkRoom(size uint64) error {
	if size > MaxBits/8 || size > math.MaxInt-2*hugePage {
		return fmt.Errorf("%w: %d MiB is past the limit for one table", ErrTooLarge, size>>20)
	}
	total, free := systemMemory()
	taken := uint64(held.Load())
	if room := min(free, total-min(total, taken)); size > room {
		return fmt.Errorf("%w: it needs %d MiB, and only %d MiB of memory is free; other filters hold %d MiB until they are collected",
			ErrTooLarge, size>>20, room>>20, taken>>20)
	}
	return nil
}

func mapMemory(size uint64) (memory, error) {
	region, err := mapRegion(int(size) + hugePage)
	if err != nil {
		return memory{}, fmt.Errorf("%w: it needs %d MiB: %w", ErrTooLarge, size>>20, err)
	}
	held.Add(int64(len(region)))
	m := memory{aligned(region, hugePage, size), &mapping{region: region}}
	adviseHugePages(m.bytes)
	m.owner.cleanup = runtime.AddCleanup(m.owner, release, region)
	return m, nil
}

func release(region []byte) {
	unmapRegion(region)
	held.Add(-int64(len(region)))
}

// free returns the memory at once. No copy of m may be in use.
func (m *memory) free() {
	if m.owner != nil {
		m.owner.cleanup.Stop()
		release(m.owner.region)
	}
	*m = memory{}
}

// aligned returns the first size bytes of b that start at a multiple of boundary.
func aligned(b []byte, boundary uintptr, size uint64) []byte {
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(b))) % boundary
	return b[skip:][:size:size]
}
