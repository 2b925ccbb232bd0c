//go:build (!amd64 && !arm64) || purego || race

package bloom

// prefetchCells does nothing: Go has no such instruction.
func prefetchCells(*byte, []uint64, uint64) {}
