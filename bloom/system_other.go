//go:build !linux && !darwin

package bloom

import "math"

func adviseHugePages([]byte) {}

// systemMemory sets no limit, and leaves it to mapRegion to refuse.
func systemMemory() (total, free uint64) { return math.MaxUint64, math.MaxUint64 }
