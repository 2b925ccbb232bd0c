// Package atomicfile replaces a file so that a reader, or a crash, sees the old content or the new and nothing between.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const suffix = ".tmp"

func prefix(path string) string { return "." + filepath.Base(path) + "." }

// RemoveLeftovers removes what writers of path left behind when they were killed. One that still runs will fail.
func RemoveLeftovers(path string) {
	files, _ := os.ReadDir(filepath.Dir(path))
	for _, f := range files {
		if strings.HasPrefix(f.Name(), prefix(path)) && strings.HasSuffix(f.Name(), suffix) {
			_ = os.Remove(filepath.Join(filepath.Dir(path), f.Name()))
		}
	}
}

// Write replaces the file at path with what fill writes. If fill fails, the old file stays as it was.
func Write(path string, perm fs.FileMode, fill func(io.Writer) error) (err error) {
	tmp, err := os.CreateTemp(filepath.Dir(path), prefix(path)+"*"+suffix)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(tmp.Name())
		}
	}()
	if err := fill(tmp); err != nil {
		_ = tmp.Close()
		return err
	}
	if err := errors.Join(tmp.Chmod(perm), tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	return os.Rename(tmp.Name(), path)
}
