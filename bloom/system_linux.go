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
// that the machine could give it now.
func systemMemory() (total, free uint64) { return linuxMemory(os.DirFS("/")) }

func linuxMemory(root fs.FS) (total, free uint64) {
	total, free = math.MaxUint64, math.MaxUint64
	for l := range strings.Lines(readText(root, "proc/meminfo")) {
		var kib uint64
		if _, err := fmt.Sscanf(l, "MemTotal: %d", &kib); err == nil {
			total = kib << 10
		} else if _, err := fmt.Sscanf(l, "MemAvailable: %d", &kib); err == nil {
			free = kib << 10
			break
		}
	}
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
	return total, free
}

// readText returns nothing for a file that cannot be read, which sets no limit.
func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}
