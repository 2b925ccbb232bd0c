// Package sqlite keeps the names in a SQLite file, which several processes on one machine may share.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/dibs/dibs/internal/store"
)

const maxReaders = 8

// Store is an open SQLite database.
type Store struct {
	shown   string // the path as the user gave it
	path    string
	files   []fs.FileInfo // as they were at the opening: the database, its journal and the journal's index
	readers *pool
	writer  *pool       // of one connection, so that this process's writers queue in order
	shrink  *time.Timer // of the writer's cache

	lost    atomic.Pointer[error] // why the files can no longer be used
	rescued atomic.Bool
}

// opening keeps a look at a file's locks apart from this process's first locks on it.
var opening sync.Mutex

// Open opens the database at path, and reports whether it created it. A file that is not ours is left as it was.
func Open(ctx context.Context, path string, setup store.Setup) (s *Store, created bool, err error) {
	useOFDLocks()
	opening.Lock()
	defer opening.Unlock()
	s, _, err = open(ctx, path, setup, false)
	if errors.Is(err, store.ErrMissing) && (setup.Create || setup.CreateFile) {
		s, created, err = create(ctx, path, setup)
	}
	if err != nil {
		return nil, false, err
	}
	s.noteJournal()
	return s, created, nil
}

// With POSIX locks, an application that merely opens and closes the file would drop SQLite's locks. Where the system
// has no others, or the application has chosen first, there is nothing more to do.
func useOFDLocks() { _, _ = sqlite.OFDLocking(true) }

// create takes a lock, so that no process mistakes the file that another is making for one that was emptied.
func create(ctx context.Context, path string, setup store.Setup) (s *Store, created bool, err error) {
	lock := flock.New(path + sideSuffix)
	defer lock.Close()
	wait, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if _, err := lock.TryLockContext(wait, time.Millisecond); err != nil {
		return nil, false, fmt.Errorf("cannot create the database: %w", err)
	}
	_, err = os.Stat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if missing {
		// A process that still has a removed database open must not share its journal's index with this one.
		_ = os.Remove(path + "-shm")
		// SQLite gives its side files the mode of this one.
		if err := touch(path, 0o600); err != nil {
			return nil, false, fmt.Errorf("cannot create the database: %w", err)
		}
	}
	// A file that is left half made would be refused from then on.
	return open(context.WithoutCancel(ctx), path, setup, missing || setup.Create)
}

func touch(path string, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, mode)
	if err != nil {
		return err
	}
	return f.Close()
}

var errEmpty = fmt.Errorf("%w: the file is empty", store.ErrMissing)

// open opens a file that exists. With fill, it makes an empty one ours.
func open(ctx context.Context, path string, setup store.Setup, fill bool) (s *Store, created bool, err error) {
	s = &Store{shown: path}
	if err := s.locate(); err != nil {
		return nil, false, err
	}
	if s.files[0].Size() == 0 && !fill { // SQLite would discard its journal
		return nil, false, fmt.Errorf("%s: %w", path, errEmpty)
	}
	if err := errors.Join(s.checkJournal(), s.checkSharing(ctx)); err != nil {
		return nil, false, err
	}
	// The caches are small: all connections draw on their sum, and the allocator nearly doubles each page.
	s.readers = newPool(s.path, maxReaders, s.inPlace, "busy_timeout(2000)", "query_only(1)", "cache_size(-2048)")
	s.writer = newPool(s.path, 1, s.inPlace, "synchronous(FULL)", "fullfsync(1)", "secure_delete(ON)",
		fmt.Sprintf("cache_size(-%d)", smallCacheKiB), "journal_size_limit(67108864)")
	s.shrink = time.AfterFunc(bulkLinger, s.shrinkCache)
	s.shrink.Stop()

	err = whileBusy(ctx, func() error {
		return s.writer.with(ctx, func(c *conn) (err error) {
			created, err = s.prepare(ctx, c, setup, fill)
			return err
		})
	})
	if err == nil {
		err = s.watchJournal()
	}
	if err != nil {
		_ = s.Close()
		if c := code(err) & 0xff; c == lib.SQLITE_CANTOPEN || c == lib.SQLITE_READONLY {
			err = fmt.Errorf("%w: this user needs permission to read and write the file, its folder, and any -wal and -shm files beside it", err)
		} else if errors.Is(err, store.ErrLocked) {
			err = fmt.Errorf("%w: %w", store.ErrUnreachable, err)
		}
		return nil, false, fmt.Errorf("%s: %w", path, err)
	}
	return s, created, nil
}

// locate finds the file itself, behind any links, so that every process names the same side files.
func (s *Store) locate() error {
	file, err := os.Stat(s.shown)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w at %s", store.ErrMissing, s.shown)
	case err != nil:
		return err
	case !file.Mode().IsRegular():
		return fmt.Errorf("%s is not a database file", s.shown)
	}
	s.files = []fs.FileInfo{file}
	if s.path, err = filepath.EvalSymlinks(s.shown); err == nil {
		s.path, err = filepath.Abs(s.path)
	}
	return err
}

// prepare checks whose the file is, and brings it to this version.
func (s *Store) prepare(ctx context.Context, c *conn, setup store.Setup, fill bool) (created bool, err error) {
	version, err := c.version(s.files[0].Size())
	switch {
	case err != nil:
		return false, err
	case version == 0 && !fill:
		return false, errEmpty
	case version == 0:
		if err := os.Chmod(s.path, 0o600); err != nil {
			return false, err
		}
	}
	// A copy made by VACUUM INTO comes without its journal mode.
	if err := c.script("PRAGMA journal_mode = WAL"); err != nil {
		return false, err
	}
	if version < store.SchemaVersion {
		err = c.writing(ctx, func() error {
			switch version, err = c.version(0); { // another process may have been first
			case err != nil || version == store.SchemaVersion:
				return err
			case version == 0:
				return c.create(setup)
			}
			return c.migrate(setup)
		})
		if err != nil {
			return false, err
		}
	}
	if version == 1 {
		_ = c.emptyJournal() // which holds all that the migration wrote; a later checkpoint will do as well
	}
	// From this read on, the connection keeps the journal open.
	_, err = c.meta()
	return version == 0, err
}

// version returns zero for a database that holds nothing at all, and refuses one that this program cannot open.
func (c *conn) version(size int64) (version int, err error) {
	var app, objects, pageSize int64
	err = c.get(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema), page_size
		FROM pragma_application_id, pragma_user_version, pragma_page_size`, nil, &app, &version, &objects, &pageSize)
	switch {
	case err != nil:
		return 0, err
	case app == 0 && objects == 0 && size%pageSize != 0: // SQLite takes a file of one byte for an empty one
		return 0, errNotDatabase
	case app == 0 && objects == 0:
		return 0, nil
	case app != applicationID || version < 1:
		return 0, errors.New("not a dibs database: it belongs to another program")
	case version == 1:
		return 1, nil
	}
	return version, store.CheckVersion(version)
}

// String returns the path.
func (s *Store) String() string { return s.shown }

// Close waits for calls in progress, and releases the file.
func (s *Store) Close() error {
	err := errors.Join(s.readers.close(), s.writer.close())
	s.shrink.Stop()
	s.dropJournalNote()
	closeProbes()
	return err
}
