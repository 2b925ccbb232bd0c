package bloom

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"
)

// The table is small, so that writers meet in a line, and sparse, so that a bit
// which one of them overwrote would stay clear.
func TestConcurrentLosesNoBit(t *testing.T) {
	const writers, each, rounds = 4, 24, 300
	keys := numbered("key", writers*each)
	serial := made(New[string](uint64(len(keys)), 1e-4))
	serial.AddAll(keys)
	eachKernel(t, func(t *testing.T) {
		filters := make([]*Concurrent[string], rounds)
		for i := range filters {
			filters[i] = made(NewConcurrent[string](uint64(len(keys)), 1e-4))
		}
		var wg sync.WaitGroup
		for writer, own := range slices.Collect(slices.Chunk(keys, each)) {
			half := made(NewConcurrent[string](uint64(len(keys)), 1e-4))
			half.AddAll(own[each/2:])
			wg.Go(func() {
				for round, f := range filters {
					switch (writer + round) % 3 {
					case 0:
						for _, key := range own {
							f.Add(key)
						}
					case 1:
						f.AddAll(own)
					default:
						f.AddAll(own[:each/2])
						made(0, f.Union(half))
					}
					if passed(f, own) != each || !f.MayContain(own[0]) || f.EstimatedKeys() == 0 {
						t.Error("a key was not seen after it was added")
					}
				}
			})
		}
		wg.Wait()
		for _, f := range filters {
			if !bytes.Equal(f.table.bytes, serial.table.bytes) {
				t.Fatal("the bits differ from those of a Filter")
			}
		}
	})
}

// Two writers set and clear their own bits of one line, again and again. Unlike
// the test above, this keeps them on the same words all the time.
func TestAtomicSetKeepsOthersBits(t *testing.T) {
	eachKernel(t, func(t *testing.T) {
		shared := made(newTable(shape{lines: 1, linesPerKey: 1}, true))
		var wg sync.WaitGroup
		for _, hash := range []uint64{0, 1} { // which share no bit
			wg.Go(func() {
				for range 20_000 {
					setHashAtomic(&shared, hash)
					for i := range wordsPerLine {
						word, bit := (*uint64)(unsafe.Pointer(&shared.bytes[8*i])), littleEndian(1<<bitOf(i, hash*stir))
						if atomic.AndUint64(word, ^bit)&bit == 0 {
							t.Error("the other writer overwrote a bit")
							return
						}
					}
				}
			})
		}
		wg.Wait()
	})
}
