//go:build !amd64 || purego || race

package bloom

import "unsafe"

// Only amd64 has these loops in assembly.
const bitLoops = false

func setBits(unsafe.Pointer, uint64, uint64, uint64) { panic("unreachable") }

func testBits(unsafe.Pointer, uint64, uint64, uint64) bool { panic("unreachable") }
