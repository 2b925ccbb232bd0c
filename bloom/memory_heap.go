//go:build !unix && !windows

package bloom

func mapRegion(size int) ([]byte, error) { return make([]byte, size), nil }

func unmapRegion([]byte) {}
