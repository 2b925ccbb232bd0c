package bloom

import (
	"errors"
	"math"
	"runtime"
	"testing"
	"testing/fstest"
)

func TestLinuxMemory(t *testing.T) {
	const machine = "MemTotal:  8000 kB\nMemFree:  100 kB\nMemAvailable:  6000 kB\n"
	for name, c := range map[string]struct {
		files       map[string]string
		total, free uint64
	}{
		"no /proc": {nil, math.MaxUint64, math.MaxUint64},
		"no limit": {map[string]string{
			"proc/meminfo": machine, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n",
		}, 8000 << 10, 6000 << 10},
		"a limit on the parent group": {map[string]string{
			"proc/meminfo": machine, "proc/self/cgroup": "0::/pod/app\n", "proc/self/status": "Name:\tapp\nRssAnon:\t  24 kB\n",
			"sys/fs/cgroup/pod/app/memory.max": "max\n", "sys/fs/cgroup/pod/memory.max": "1048576\n",
		}, 1024 << 10, 1000 << 10},
		"version 1, where a container sees its group as the root": {map[string]string{
			"proc/meminfo": machine, "proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "4096\n",
		}, 4096, 4096},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if total, free := linuxMemory(root); total != c.total || free != c.free {
			t.Errorf("%s: total %d and free %d, want %d and %d", name, total, free, c.total, c.free)
		}
	}
}

// Linux would map each of these, and kill the process when they were filled.
func TestTablesTogetherCannotExceedTheMachine(t *testing.T) {
	total, _ := systemMemory()
	if total == math.MaxUint64 {
		t.Skip("/proc does not give the size of memory")
	}
	const size = 256 << 20
	var tables []memory
	for uint64(len(tables))*size <= total {
		m, err := allocate(size)
		if errors.Is(err, ErrTooLarge) {
			// Once they are collected there is room again.
			for clear(tables); held.Load() >= size; runtime.Gosched() {
				runtime.GC()
			}
			made(allocate(offHeapSize))
			return
		}
		tables = append(tables, made(m, err))
	}
	t.Errorf("allocated %d MiB on a machine of %d", len(tables)*size>>20, total>>20)
}
