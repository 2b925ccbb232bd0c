//go:build (!amd64 && !arm64) || purego || race

package bloom

// prefetch does nothing: Go has no such instruction.
func prefetch(*byte) {}
