// Package atomicfile replaces a file so that a reader, or a crash, sees the old content or the new and nothing between.
package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
)

// Write is WriteContext for a caller that will wait as long as it takes.
func Write(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	return WriteContext(context.Background(), path, perm, fill)
}

// WriteContext replaces the file at path with what fill writes. If fill fails, the old file stays as it was. Writers of
// one path take turns, so fill may read the old file; ctx ends the wait.
//
// Where the system allows it, the new file has no name until it is whole, and so goes with a process that is killed.
// Whatever a killed writer does leave, the next one removes.
func WriteContext(ctx context.Context, path string, perm fs.FileMode, fill func(io.Writer) error) error {
	unlock, err := lock(ctx, path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer unlock()
	removeTemporaries(path)

	name := beside(path, fmt.Sprint(rand.Uint32(), ".tmp"))
	tmp, link, err := createTemporary(name)
	if err != nil {
		return err
	}
	if err = fill(tmp); err == nil {
		err = errors.Join(tmp.Chmod(perm), tmp.Sync(), link())
	}
	if err = errors.Join(err, tmp.Close()); err == nil {
		err = os.Rename(name, path)
	}
	if err != nil {
		_ = os.Remove(name)
	}
	return err
}

// RemoveLeftovers removes what writers of path left behind when they were killed, unless one is at work.
func RemoveLeftovers(path string) {
	ctx, cancel := context.WithTimeout(context.Background(), lockRetry)
	defer cancel()
	if unlock, err := lock(ctx, path); err == nil {
		removeTemporaries(path)
		unlock()
	}
}

// beside returns the name of a hidden file that belongs to path.
func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+suffix)
}

// removeTemporaries needs the lock. It spares those of a file whose name only starts as this one's does.
func removeTemporaries(path string) {
	files, _ := os.ReadDir(filepath.Dir(path))
	for _, f := range files {
		name := filepath.Join(filepath.Dir(path), f.Name())
		if suffix := temporarySuffix.FindString(f.Name()); suffix != "" && name == beside(path, suffix) {
			_ = os.Remove(name)
		}
	}
}

var temporarySuffix = regexp.MustCompile(`\d+\.tmp$`)

// createNamed is createTemporary for a system that has no files without a name.
func createNamed(name string) (f *os.File, link func() error, err error) {
	f, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return f, func() error { return nil }, err
}

const lockRetry = 20 * time.Millisecond

// lock locks a file beside path, since path itself is about to be replaced.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	l := flock.New(beside(path, "lock"))
	for {
		if _, err := l.TryLockContext(ctx, lockRetry); err != nil {
			return nil, err
		}
		// The last holder removes the file, and a lock on a removed file keeps nobody out.
		held, err := l.Stat()
		if named, _ := os.Stat(l.Path()); err == nil && os.SameFile(held, named) {
			return func() { os.Remove(l.Path()); l.Close() }, nil
		}
		if err := errors.Join(err, l.Unlock()); err != nil {
			return nil, err
		}
	}
}
