package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/dibs/dibs/internal/store"
)

// SQLite finds a database's journal by its name alone. If a backup is moved over a database that is open, or whose
// process was killed, it replays the old file's pages onto the new one. So the side file notes which journal belongs
// to which file. The note is only a guard: failing to keep it stops nothing.

const (
	noteFormat = "file %d journal %d\n"
	noteSize   = 64
)

// suffixes name the Store's files.
var suffixes = [...]string{"", "-wal", "-shm"}

// journal returns the journal's inode, or zero if there is none.
func (s *Store) journal() uint64 {
	info, err := os.Stat(s.path + "-wal")
	if err != nil {
		return 0
	}
	return inode(info)
}

func (s *Store) noteJournal() {
	note := make([]byte, noteSize)
	copy(note, fmt.Sprintf(noteFormat, inode(s.files[0]), s.journal()))
	_ = s.writeSide(note, 0)
}

// dropJournalNote forgets a journal that is gone, since another may get its inode.
func (s *Store) dropJournalNote() {
	if s.journal() == 0 {
		_ = os.Truncate(s.path+sideSuffix, 0)
	}
}

// checkJournal refuses a journal that is known to be another file's. SQLite itself discards that of an empty file.
func (s *Store) checkJournal() error {
	s.dropJournalNote()
	var file, journal uint64
	_, _ = fmt.Sscanf(string(s.readSide(noteSize, 0)), noteFormat, &file, &journal)
	if journal == 0 || journal != s.journal() || file == inode(s.files[0]) {
		return nil
	}
	if s.files[0].Size() == 0 {
		_ = os.Truncate(s.path+sideSuffix, 0)
		return nil
	}
	return fmt.Errorf("%[1]s was replaced, and %[2]s-wal holds the old file's last writes, which would damage it: stop every "+
		"process that uses it, and move %[2]s-wal and %[2]s-shm away (or, if they do belong to it, %[2]s.lock)", s.shown, s.path)
}

// checkSharing refuses a database that another process uses with another journal. Neither would see the other's locks
// or writes. A process that is just opening or closing the file looks the same, but only for a moment.
func (s *Store) checkSharing(ctx context.Context) error {
	deadline := time.Now().Add(2 * time.Second)
	for usedApart(s.path) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("another process uses %s through a hard link, or its -wal and -shm files were removed: "+
				"stop that process first, and give every process the same path", s.shown)
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

// watchJournal adds the journal's files to those that must stay in place.
func (s *Store) watchJournal() error {
	for _, suffix := range suffixes[1:] {
		info, err := os.Stat(s.path + suffix)
		if err != nil {
			return err
		}
		s.files = append(s.files, info)
	}
	return nil
}

var (
	errJournalLost = errors.New("was removed while the database was open: stop every process that uses it, and then start dibs again")
	errMoved       = errors.New("was moved or removed while it was open: restart dibs")
)

// inPlace refuses to go on with files that no longer have our paths: writes would be lost, and answers stale.
func (s *Store) inPlace() error {
	if lost := s.lost.Load(); lost != nil {
		return *lost
	}
	for i, file := range s.files {
		now, err := os.Stat(s.path + suffixes[i])
		switch {
		case err == nil && os.SameFile(now, file):
			continue
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case i == 0 && err != nil:
			return fmt.Errorf("%s %w", s.shown, errMoved)
		case i == 0:
			return replaced(s.shown)
		}
		err = fmt.Errorf("%s%s %w", s.shown, suffixes[i], errJournalLost)
		s.lost.Store(&err)
		return err
	}
	return nil
}

func replaced(path string) error {
	return fmt.Errorf("%s was replaced or removed while it was open: restart dibs", path)
}

// use runs fn on a connection, and then makes sure that what it read or wrote was the database that others see.
func (s *Store) use(ctx context.Context, p *pool, fn func(*conn) error) error {
	err := p.with(ctx, fn)
	moved := s.inPlace()
	if moved == nil {
		return err
	}
	// A removed journal holds acknowledged writes, and lasts only as long as the processes that have it open.
	if errors.Is(moved, errJournalLost) && !s.rescued.Load() && s.writer.with(ctx, (*conn).emptyJournal) == nil {
		s.rescued.Store(true)
	}
	// A file that was moved has left them behind. Once another file has its path, the journal may be that one's.
	if errors.Is(moved, errMoved) {
		_ = s.writer.with(ctx, (*conn).emptyJournal) // the next call tries again
	}
	return moved
}

// Scrub implements store.Scrubber. Deleted rows are overwritten in their pages, but the journal has older pages.
func (s *Store) Scrub(ctx context.Context) error {
	return s.use(ctx, s.writer, func(c *conn) error {
		if err := s.inPlace(); err != nil {
			return err
		}
		return c.emptyJournal()
	})
}

// emptyJournal moves the journal's pages into the database, and cuts it to nothing.
func (c *conn) emptyJournal() error {
	// Most of the copying needs no lock. The rest holds up writers while it waits for readers, so it waits little.
	if err := c.script("PRAGMA wal_checkpoint(PASSIVE)"); err != nil {
		return err
	}
	return c.waiting(50*time.Millisecond, func() error {
		var blocked, frames, copied int
		if err := c.get("PRAGMA wal_checkpoint(TRUNCATE)", nil, &blocked, &frames, &copied); err != nil || blocked == 0 {
			return err
		}
		return fmt.Errorf("cannot empty the journal: %w", store.ErrLocked)
	})
}
