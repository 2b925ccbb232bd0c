package bloom

import (
	"math"

	"golang.org/x/sys/unix"
)

func adviseHugePages([]byte) {}

// systemMemory gives the machine's memory for both: macOS makes room by paging.
func systemMemory() (total, free uint64) {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		total = math.MaxUint64
	}
	return total, total
}
