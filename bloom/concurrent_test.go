package bloom

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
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

// Two writers set and clear their own bits of one line, again and again. A busy
// machine may run them in turn, so they go on until they have often met.
func TestAtomicSetKeepsOthersBits(t *testing.T) {
	eachKernel(t, func(t *testing.T) {
		shared := made(newTable(shape{lines: 1, linesPerKey: 1}, true))
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		var wg sync.WaitGroup
		for _, hash := range []uint64{0, 1} { // which share no bit
			wg.Go(func() {
				defer stop()
				var last [wordsPerLine]uint64
				for meetings := 0; meetings < 20_000 && ctx.Err() == nil; {
					setHashAtomic(&shared, hash)
					for i := range wordsPerLine {
						bit := littleEndian(1 << bitOf(i, hash*stir))
						word := atomic.AndUint64((*uint64)(unsafe.Pointer(&shared.bytes[8*i])), ^bit)
						if word&bit == 0 {
							t.Error("the other writer overwrote a bit")
							return
						}
						if word != last[i] {
							last[i] = word
							meetings++
						}
					}
				}
			})
		}
		wg.Wait()
		stop()
	})
}
