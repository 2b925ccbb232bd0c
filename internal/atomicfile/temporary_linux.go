package atomicfile

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// createTemporary returns a new file that has the given name once link has been called, or sooner.
func createTemporary(name string) (f *os.File, link func() error, err error) {
	// Not every file system has O_TMPFILE, and linking such a file needs /proc.
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		return createNamed(name)
	}
	fd, err := unix.Open(filepath.Dir(name), unix.O_WRONLY|unix.O_TMPFILE|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return createNamed(name)
	}
	return os.NewFile(uintptr(fd), name), func() error {
		return os.NewSyscallError("linkat", unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", fd), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW))
	}, nil
}
