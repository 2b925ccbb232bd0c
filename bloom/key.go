package bloom

import (
	"math/bits"
	"reflect"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// isInteger reports whether K is a uint64. It folds to a constant, except on
// 32-bit machines, where a string has the same size.
func isInteger[K Key]() bool {
	return unsafe.Sizeof(*new(K)) == 8 && (bits.UintSize == 64 || reflect.TypeFor[K]().Kind() == reflect.Uint64)
}

// keyBytes returns the bytes of *key without a copy: a slice's header starts
// with a string's. On a big-endian machine it reverses an integer in place, so
// key must point to the caller's own copy.
func keyBytes[K Key](key *K) string {
	p := unsafe.Pointer(key)
	if !isInteger[K]() {
		return *(*string)(p)
	}
	if cpu.IsBigEndian {
		*(*uint64)(p) = bits.ReverseBytes64(*(*uint64)(p))
	}
	return unsafe.String((*byte)(p), 8)
}

// A batch is a slice of keys with the type erased, so that the code under the
// generic types exists once and kernels can walk it.
type batch struct {
	first  unsafe.Pointer
	count  int
	stride uintptr // bytes from one string or slice header to the next; 0 for integers
}

func batchOf[K Key](keys []K) batch {
	b := batch{first: unsafe.Pointer(unsafe.SliceData(keys)), count: len(keys)}
	if !isInteger[K]() {
		b.stride = unsafe.Sizeof(keys[0])
	}
	return b
}

// at returns the address of key i, which must exist.
func (b batch) at(i int) unsafe.Pointer {
	return unsafe.Add(b.first, uintptr(i)*max(b.stride, 8))
}
