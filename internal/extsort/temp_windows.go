package extsort

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// createVanishing makes a file that the system deletes with its last handle.
func createVanishing(dir string) (*os.File, error) {
	path := filepath.Join(cmp.Or(dir, os.TempDir()), "dibs-sort-"+rand.Text())
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
