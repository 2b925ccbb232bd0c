// Package sqlite keeps the names in a SQLite file, which several processes on one machine may share.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/dibs/dibs/internal/store"
)

const (
	maxReaders = 8
	// lockWait bounds the wait for another process's write transaction.
	lockWait = 10 * time.Second
)

// Options say how to open a file.
type Options struct {
	// Create is the state of a new database. If it is nil, a missing one is store.ErrMissing.
	Create *store.Seed
	// Lease makes this process compete for the right to answer under a lease.
	Lease bool
}

// Store is an open SQLite database.
type Store struct {
	shown   string // the path as the user gave it
	path    string
	file    fs.FileInfo
	readers *pool
	writer  *pool // of one connection, so that this process's writers queue in order
	lock    *leaseLock
}

// Open opens the database at path, and reports whether it created it. A file that is not ours is left as it was.
func Open(ctx context.Context, path string, o Options) (s *Store, created bool, err error) {
	// With POSIX locks, an application that merely opens and closes the file would drop SQLite's locks. Where the
	// system has no others, or the application has chosen first, there is nothing more to do.
	_, _ = sqlite.OFDLocking(true)

	s = &Store{shown: path}
	if err := s.locate(o.Create != nil); err != nil {
		return nil, false, err
	}
	if err := s.checkJournal(); err != nil {
		return nil, false, err
	}
	// The caches are small: all connections draw on their sum, and the allocator nearly doubles each page.
	s.readers = newPool(s.dsn("busy_timeout(2000)", "query_only(1)", "cache_size(-2048)"), maxReaders)
	s.writer = newPool(s.dsn("synchronous(FULL)", "fullfsync(1)", "secure_delete(FAST)", "cache_size(-6144)",
		"journal_size_limit(67108864)"), 1)
	if created, err = s.prepare(ctx, o.Create); err != nil {
		_ = s.Close()
		if c := code(err) & 0xff; c == lib.SQLITE_CANTOPEN || c == lib.SQLITE_READONLY {
			err = fmt.Errorf("%w: this user needs permission to read and write the file, its folder, and any -wal and -shm files beside it", err)
		}
		return nil, false, fmt.Errorf("%s: %w", path, err)
	}
	if o.Lease {
		s.lock = newLeaseLock(s.lockPath())
		s.noteJournal(ctx)
	}
	return s, created, nil
}

// locate finds the file itself, behind any links, so that every process names the same lock file.
func (s *Store) locate(create bool) (err error) {
	if _, err := os.Stat(s.shown); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return fmt.Errorf("%w at %s", store.ErrMissing, s.shown)
		}
		// SQLite gives its side files the mode of this one.
		f, err := os.OpenFile(s.shown, os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return fmt.Errorf("cannot create the database: %w", err)
		}
		_ = f.Close()
	}
	if s.path, err = filepath.EvalSymlinks(s.shown); err != nil {
		return err
	}
	if s.path, err = filepath.Abs(s.path); err != nil {
		return err
	}
	if s.file, err = os.Stat(s.path); err == nil && !s.file.Mode().IsRegular() {
		return fmt.Errorf("%s is not a database file", s.shown)
	}
	return err
}

func (s *Store) lockPath() string { return s.path + ".lock" }

func (s *Store) dsn(pragmas ...string) string {
	path := "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: url.Values{"mode": {"rw"}, "_pragma": pragmas}.Encode()}).String()
}

// prepare checks whose the file is, and makes an empty one ours.
func (s *Store) prepare(ctx context.Context, seed *store.Seed) (created bool, err error) {
	var empty bool
	err = whileBusy(ctx, func() error {
		return s.readers.with(ctx, func(c *conn) (err error) {
			empty, err = c.inspect(s.file.Size())
			return err
		})
	})
	if err != nil {
		return false, err
	}
	if empty {
		if seed == nil {
			return false, fmt.Errorf("%w: the file is empty", store.ErrMissing)
		}
		if err := os.Chmod(s.path, 0o600); err != nil {
			return false, err
		}
	}
	// A copy made by VACUUM INTO comes without its journal mode.
	err = whileBusy(ctx, func() error {
		return s.writer.with(ctx, func(c *conn) error { return c.script("PRAGMA journal_mode = WAL") })
	})
	if err != nil || !empty {
		return false, err
	}
	err = s.exclusively(ctx, func(c *conn) (err error) {
		if created, err = c.inspect(0); err != nil || !created {
			return err // another process was first
		}
		if err := c.script(schema()); err != nil {
			return err
		}
		tx := &tx{conn: c}
		return errors.Join(tx.SetRules(seed.Rules), tx.Append(seed.First()))
	})
	return created, err
}

// inspect reports whether the database holds nothing at all, and refuses one that this program cannot use.
func (c *conn) inspect(size int64) (empty bool, err error) {
	var app, version, objects, pageSize int64
	err = c.get(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema), page_size
		FROM pragma_application_id, pragma_user_version, pragma_page_size`, nil, &app, &version, &objects, &pageSize)
	switch {
	case err != nil:
		return false, err
	case app == 0 && objects == 0 && size%pageSize != 0: // SQLite takes a file of one byte for an empty one
		return false, errNotDatabase
	case app == 0 && objects == 0:
		return true, nil
	case app != applicationID:
		return false, errors.New("not a dibs database: it belongs to another program")
	}
	return false, store.CheckVersion(int(version))
}

var errNotDatabase = fmt.Errorf("not a SQLite database, or %w", store.ErrDamaged)

// inPlace refuses to go on with a file that no longer has our path: its writes would be lost, and its answers stale.
func (s *Store) inPlace() error {
	now, err := os.Stat(s.path)
	if err == nil && !os.SameFile(now, s.file) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was replaced or removed while it was open: restart dibs", s.shown)
	}
	return err
}

// String returns the path.
func (s *Store) String() string { return s.shown }

// Close waits for calls in progress, and releases the file.
func (s *Store) Close() error {
	err := errors.Join(s.readers.close(), s.writer.close(), s.lock.release())
	s.dropJournalNote()
	return err
}

// whileBusy retries every millisecond. SQLite's own handler backs off to 100 ms, and so would miss the short pauses
// that an import leaves for other writers.
func whileBusy(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(lockWait)
	for {
		err := try()
		if code(err)&0xff != lib.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
		if ctx.Err() != nil {
			return store.ErrLocked
		}
		time.Sleep(time.Millisecond)
	}
}

func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}

// explain gives the errors that callers tell apart their names.
func explain(err error) error {
	switch c := code(err); {
	case c&0xff == lib.SQLITE_NOTADB:
		return errNotDatabase
	case c&0xff == lib.SQLITE_CORRUPT:
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	case errors.Is(err, sql.ErrNoRows):
		return fmt.Errorf("%w: its settings are missing", store.ErrDamaged)
	case c == lib.SQLITE_CONSTRAINT_PRIMARYKEY:
		return store.ErrDuplicate
	}
	return err
}
