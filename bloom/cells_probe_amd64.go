//go:build !purego && !race

package bloom

import "unsafe"

// These are inlined, for the reason given at hasKey.

func addCell[K Key](c *cells, key K) { addCellAt(c, unsafe.Pointer(&key), unsafe.Sizeof(key)) }

func hasCell[K Key](c *cells, key K) bool {
	return hasCellAt(c, unsafe.Pointer(&key), unsafe.Sizeof(key))
}

// Each of these equals its portable namesake, and passes on to that for another
// scheme than the default or under the portable kernel.

//go:noescape
func addCellAt(c *cells, key unsafe.Pointer, size uintptr)

//go:noescape
func hasCellAt(c *cells, key unsafe.Pointer, size uintptr) bool

//go:noescape
func markCells(c *cells, hash uint64)

//go:noescape
func testCells(c *cells, hash uint64) bool

//go:noescape
func fetchCells(c *cells, hash uint64)

// Only the assembly uses these, which linters cannot see.
var _ = []any{addCellAtPortable, hasCellAtPortable, fetchCellsPortable}

func addCellAtPortable(c *cells, key unsafe.Pointer, size uintptr) {
	c.add(c.bytesAt(key, size, new(integerBytes)))
}

func hasCellAtPortable(c *cells, key unsafe.Pointer, size uintptr) bool {
	return c.has(c.bytesAt(key, size, new(integerBytes)))
}

// bytesAt is keyBytes for a key that is given by its address and size.
func (c *cells) bytesAt(key unsafe.Pointer, size uintptr, spare *integerBytes) string {
	if size <= 8 {
		return spare.of(c.sign.widen(key, size))
	}
	return *(*string)(key)
}
