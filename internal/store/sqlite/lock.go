package sqlite

import (
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/dibs/dibs/internal/store"
)

// leaseLock picks the one process that may answer under a lease. Being the only one, it need not wait after its own
// writes. A nil lock is never held.
type leaseLock struct {
	mu    sync.Mutex
	lock  *flock.Flock
	file  fs.FileInfo // nil unless held
	since time.Time   // of the last attempt
}

func newLeaseLock(path string) *leaseLock { return &leaseLock{lock: flock.New(path)} }

// standing is a process's hold on the lock at one moment.
type standing struct {
	held bool
	age  time.Duration
}

func (s standing) leasing(lease time.Duration) store.Leasing {
	switch {
	case !s.held:
		return store.OnlyOthers
	case s.age < 2*lease: // the last holder's lease may still run
		return store.AllLease
	}
	return store.OnlyThis
}

// renew takes the lock if its holder has gone. It must come before the poll that it is for: the last holder's final
// write, which waited for nobody, could otherwise fall in between.
func (l *leaseLock) renew() standing {
	if l == nil {
		return standing{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		// Once the file is deleted, another process can lock a new one.
		if now, err := os.Stat(l.lock.Path()); err != nil || !os.SameFile(now, l.file) {
			_ = l.lock.Unlock()
			l.file, l.since = nil, time.Time{}
		}
	}
	if l.file == nil && time.Since(l.since) > time.Second {
		if held, _ := l.lock.TryLock(); held {
			l.file, _ = l.lock.Stat()
		}
		l.since = time.Now()
	}
	return standing{l.file != nil, time.Since(l.since)}
}

func (l *leaseLock) release() error {
	if l == nil {
		return nil
	}
	return l.lock.Close()
}
