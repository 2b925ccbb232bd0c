//go:build unix

package bloom

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// A write through the view would fault here.
func TestViewOfAReadOnlyMappedFile(t *testing.T) {
	for _, kind := range kindNames[1:] {
		file := made(os.Open(filepath.Join("testdata", "golden", kind+".bloom")))
		data := made(unix.Mmap(int(file.Fd()), 0, int(made(file.Stat()).Size()), unix.PROT_READ, unix.MAP_PRIVATE))
		file.Close()
		view := made(NewView[string](data))
		if passed(&view, goldenKeys) != len(goldenKeys) || !view.MayContain("key1") || passed(&view, numbered("other", 100)) > 15 {
			t.Errorf("%s: wrong answers", kind)
		}
		if err := unix.Munmap(data); err != nil {
			t.Fatal(err)
		}
	}
}
