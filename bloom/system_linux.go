package bloom

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// adviseHugePages saves a page walk for most lookups in a large table. A kernel
// without huge pages refuses, which costs only speed.
func adviseHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }

// systemMemory returns the bytes that this process may have in all, and those
// that it could get now.
func systemMemory() (total, free uint64) { return linuxMemory(os.DirFS("/")) }

func linuxMemory(root fs.FS) (total, free uint64) {
	info := readText(root, "proc/meminfo")
	total, free = kibField(info, "MemTotal", math.MaxUint64), kibField(info, "MemAvailable", math.MaxUint64)
	// A container's limit may be on any control group above the process's own.
	for l := range strings.Lines(readText(root, "proc/self/cgroup")) {
		_, l, _ = strings.Cut(strings.TrimSpace(l), ":")
		controller, group, _ := strings.Cut(l, ":")
		file, ok := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		for group = path.Join("/", group); ok; group, ok = path.Dir(group), group != "/" {
			var limit uint64
			if _, err := fmt.Sscan(readText(root, path.Join("sys/fs/cgroup", controller, group, file)), &limit); err == nil {
				total = min(total, limit)
			}
		}
	}
	used := kibField(readText(root, "proc/self/status"), "RssAnon", 0)
	return total, min(free, total-min(total, used))
}

// kibField returns the bytes that a line such as "MemTotal: 12 kB" gives.
func kibField(text, name string, missing uint64) uint64 {
	_, value, _ := strings.Cut(text, name+":")
	var kib uint64
	if _, err := fmt.Sscan(value, &kib); err != nil {
		return missing
	}
	return kib << 10
}

// readText returns nothing for a file that cannot be read, which sets no limit.
func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}
