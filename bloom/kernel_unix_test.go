//go:build unix

package bloom

import (
	"math"
	"math/rand/v2"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// guardedPage returns a page of random bytes between two that fault.
func guardedPage(t *testing.T) []byte {
	size := os.Getpagesize()
	region := made(unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON))
	t.Cleanup(func() { made(0, unix.Munmap(region)) })
	page := region[size : 2*size : 2*size]
	made(0, unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE))
	made(rand.NewChaCha8([32]byte{}).Read(page))
	return page
}

// atEnd returns n zeroed values that end where page does.
func atEnd[T any](page []byte, n int) []T {
	clear(page)
	return unsafe.Slice((*T)(unsafe.Pointer(&page[len(page)-n*int(unsafe.Sizeof(*new(T)))])), n)
}

func TestKernelsStayInsideKeys(t *testing.T) {
	page := guardedPage(t)
	var keys [][]byte
	for length := range 130 {
		// Eight of each, so that vector code meets every length.
		for range 4 {
			keys = append(keys, page[:length], page[len(page)-length:])
		}
	}
	eachKernel(t, func(t *testing.T) {
		for _, lines := range []uint64{100, largeLines} {
			checkKernel(t, shape{lines: lines, linesPerKey: 1}, append(keys, keys...))
		}
	})
}

func TestKernelsStayInsideBatches(t *testing.T) {
	text, page := guardedPage(t), guardedPage(t)
	s := shape{lines: 100, linesPerKey: 2}
	eachKernel(t, func(t *testing.T) {
		for n := 1; n <= 2*chunkKeys+9; n++ {
			checkKernel(t, s, atEnd[uint64](page, n))
			slices := atEnd[[]byte](page, n)
			for i := range slices {
				slices[i] = text[i : i+n%80]
			}
			checkKernel(t, s, slices)
			strings := atEnd[string](page, n)
			for i := range strings {
				strings[i] = unsafe.String(&text[i], n%80)
			}
			checkKernel(t, s, strings)
		}
	})
}

func TestKernelsStayInsideAViewedFile(t *testing.T) {
	page, keys := guardedPage(t), numbered("key", 300)
	for exponent := range 40 {
		rate := math.Ldexp(0.99, -exponent)
		for _, s := range []storable{made(NewStatic(keys[:150], rate)), made(NewCuckoo[string](20, rate))} {
			file := fileOf(s)
			copy(atEnd[byte](page, len(file)), file)
			view := made(NewView[string](page[len(page)-len(file):]))
			eachKernel(t, func(t *testing.T) {
				if passed(&view, keys) != passed(s, keys) {
					t.Errorf("%T at %g: the view differs", s, rate)
				}
			})
		}
	}
}
