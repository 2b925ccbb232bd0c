package bloom

import (
	"encoding/binary"
	"math/bits"
	"reflect"
	"unsafe"
)

// isInteger reports whether K is one. It folds to a constant, except on 32-bit
// machines, where a string has the size of a uint64.
func isInteger[K Key]() bool {
	size := unsafe.Sizeof(*new(K))
	return size < 8 || size == 8 && (bits.UintSize == 64 || reflect.TypeFor[K]().Kind() != reflect.String)
}

// A signBit is the top bit of a signed type of key that is narrower than 64 bits,
// and 0 for all other types. Tables keep it for the assembly, because a call that
// worked it out could not be inlined.
type signBit uint32

func signBitOf[K Key]() signBit {
	if size := unsafe.Sizeof(*new(K)); size < 8 && reflect.TypeFor[K]().Kind() <= reflect.Int64 {
		return 1 << (8*size - 1)
	}
	return 0
}

// widen returns the value of the integer of the given size at p.
func (s signBit) widen(p unsafe.Pointer, size uintptr) uint64 {
	var x uint64
	switch size {
	case 1:
		x = uint64(*(*uint8)(p))
	case 2:
		x = uint64(*(*uint16)(p))
	case 4:
		x = uint64(*(*uint32)(p))
	default:
		return *(*uint64)(p)
	}
	return x ^ uint64(s) - uint64(s)
}

// integerBytes is room for the bytes of an integer key.
type integerBytes [8]byte

func (b *integerBytes) of(x uint64) string {
	binary.LittleEndian.PutUint64(b[:], x)
	return unsafe.String(&b[0], len(b))
}

// keyBytes returns the bytes of key: an integer's in spare, and others' without a
// copy, for a slice's header starts with a string's.
func keyBytes[K Key](key K, spare *integerBytes) string {
	p := unsafe.Pointer(&key)
	if !isInteger[K]() {
		return *(*string)(p)
	}
	return spare.of(signBitOf[K]().widen(p, unsafe.Sizeof(key)))
}

// A batch is a slice of keys with the type erased, so that the code under the
// generic types exists once and kernels can walk it.
//
// It is three words, which calls pass in registers: small batches notice a fourth.
type batch struct {
	first unsafe.Pointer
	count int
	shape keyShape
}

// A keyShape is the bytes from one key, or its header, to the next, and two flags.
type keyShape uintptr

const (
	integerKeys keyShape = 1 << (8 + iota)
	signedKeys           // and narrower than 64 bits
)

func batchOf[K Key](keys []K) batch {
	b := batch{unsafe.Pointer(unsafe.SliceData(keys)), len(keys), keyShape(unsafe.Sizeof(keys[0]))}
	if isInteger[K]() {
		b.shape |= integerKeys
		if signBitOf[K]() != 0 {
			b.shape |= signedKeys
		}
	}
	return b
}

func (b batch) stride() uintptr { return uintptr(b.shape % integerKeys) }

func (b batch) ofIntegers() bool { return b.shape&integerKeys != 0 }

// at returns the address of key i, which must exist.
func (b batch) at(i int) unsafe.Pointer { return unsafe.Add(b.first, uintptr(i)*b.stride()) }

// integers returns the len(spare) keys from the given one on, as 64 bits each:
// where they lie if they are as wide, and otherwise in spare.
func (b batch) integers(from int, spare []uint64) []uint64 {
	if b.stride() == 8 {
		return unsafe.Slice((*uint64)(b.at(from)), len(spare))
	}
	var sign signBit
	if b.shape&signedKeys != 0 {
		sign = 1 << (8*b.stride() - 1)
	}
	for i := range spare {
		spare[i] = sign.widen(b.at(from+i), b.stride())
	}
	return spare
}
