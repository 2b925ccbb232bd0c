//go:build !purego && !race

package bloom

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// bitLoops says that setBits and testBits can run.
var bitLoops = cpu.X86.HasBMI2

// These equal addHash and hasHash for a table of bits, in half the instructions
// that the compiler gives those.

//go:noescape
func setBits(first unsafe.Pointer, cells, probes, hash uint64)

//go:noescape
func testBits(first unsafe.Pointer, cells, probes, hash uint64) bool
