package bloom

import (
	"runtime"
	"slices"
	"testing"
	"unsafe"
)

func TestAllocateIsAlignedAndZero(t *testing.T) {
	for _, size := range []uint64{8, 64, 192, 100_000, offHeapSize - 8, offHeapSize, 3*offHeapSize + 64} {
		m := made(allocate(size))
		if uint64(len(m.bytes)) != size || uintptr(unsafe.Pointer(&m.bytes[0]))%lineBytes != 0 || slices.Max(m.bytes) != 0 {
			t.Errorf("allocate(%d) gave %d bytes at %p, or not zeros", size, len(m.bytes), m.bytes)
		}
		runtime.KeepAlive(m)
	}
}

func TestLargeTablesAreOffTheHeap(t *testing.T) {
	if runtime.GOARCH == "wasm" || runtime.GOOS == "plan9" {
		t.Skip("this system has only the heap")
	}
	var before, after runtime.MemStats
	runtime.GC() // so that other tests' tables do not count as unseen
	runtime.ReadMemStats(&before)
	f := made(New[string](50e6, 0.01))
	runtime.ReadMemStats(&after)
	if heap := after.TotalAlloc - before.TotalAlloc; heap > f.Info().Bits/8/100 {
		t.Errorf("a table of %d bytes took %d of the heap", f.Info().Bits/8, heap)
	}
}

// These filters put almost nothing on the heap, so the collector would not run.
func TestDroppedTablesAreUnmapped(t *testing.T) {
	kept := made(New[string](10e6, 0.01))
	kept.Add("kept")
	runtime.GC() // or its goal may still be that of another test
	var all int64
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 100 {
		all += int64(made(New[string](50e6, 0.01)).Info().Bits / 8)
	}
	if left := held.Load(); left > all/2 {
		t.Errorf("%d of %d MiB are still mapped", left>>20, all>>20)
	}
	runtime.ReadMemStats(&after)
	if after.NumForcedGC != before.NumForcedGC {
		t.Error("a constructor forced a collection")
	}
	if !kept.MayContain("kept") {
		t.Error("a filter in use lost its key")
	}
}
