package sqlite

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Where SQLite's file format puts things. In WAL mode, every connection holds both locks for as long as it is open.
const (
	journalModeAt           = 18 // in the database's header; 2 means WAL
	sharedFirst, sharedSize = 1<<30 + 2, 510
	indexInUseAt            = 128 // in the -shm file
)

// usedApart reports whether somebody has the database open in WAL mode, but not with the journal at our path.
func usedApart(path string) bool {
	defer closeIdleProbes()
	db := probe(path)
	if !locked(db, sharedFirst, sharedSize) {
		return false
	}
	var mode [1]byte
	if _, err := db.ReadAt(mode[:], journalModeAt); err != nil || mode[0] != 2 {
		return false
	}
	if _, err := os.Stat(path + "-wal"); err != nil {
		return true
	}
	return !locked(probe(path+"-shm"), indexInUseAt, 1)
}

// probes are the files whose locks were looked at. Closing a file drops all POSIX locks that the process has on it,
// SQLite's included, so each stays open until nobody locks it. The mutex opening guards them.
var probes []*os.File

// probe returns nil for a file that cannot be opened.
func probe(path string) *os.File {
	want, err := os.Stat(path)
	if err != nil {
		return nil
	}
	for _, f := range probes {
		if info, err := f.Stat(); err == nil && os.SameFile(info, want) {
			return f
		}
	}
	f, err := os.Open(path)
	if err == nil {
		probes = append(probes, f)
	}
	return f
}

// locked reports whether anybody, in this process or another, locks a part of the range. A size of zero has no end.
func locked(f *os.File, start, size int64) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: size}
	return f != nil && unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

func closeIdleProbes() {
	probes = slices.DeleteFunc(probes, func(f *os.File) bool {
		if locked(f, 0, 0) {
			return false
		}
		_ = f.Close()
		return true
	})
}

// closeProbes closes what it can, unless a database is being opened: that does the same.
func closeProbes() {
	if opening.TryLock() {
		defer opening.Unlock()
		closeIdleProbes()
	}
}
