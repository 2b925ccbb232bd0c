package sqlite

import (
	"context"
	"fmt"
	"os"
)

// SQLite finds a database's journal by its name alone. If a backup is moved over a database that is open, or whose
// process was killed, it replays the old file's pages onto the new one. So long-lived processes note in the lock file
// which journal belongs to which file. The note is only a guard: failing to keep it stops nothing.

const noteFormat = "file %d journal %d\n"

func (s *Store) journalPath() string { return s.path + "-wal" }

// journal returns the journal's inode, or zero if there is none.
func (s *Store) journal() uint64 {
	info, err := os.Stat(s.journalPath())
	if err != nil {
		return 0
	}
	return inode(info)
}

func (s *Store) noteJournal(ctx context.Context) {
	_ = s.reading(ctx, func(*view) error { // which makes the journal
		return os.WriteFile(s.lockPath(), fmt.Appendf(nil, noteFormat, inode(s.file), s.journal()), 0o600)
	})
}

// dropJournalNote forgets a journal that is gone, since another may get its inode.
func (s *Store) dropJournalNote() {
	if s.journal() == 0 {
		_ = os.Truncate(s.lockPath(), 0)
	}
}

// checkJournal refuses a journal that is known to be another file's. SQLite itself discards that of an empty file.
func (s *Store) checkJournal() error {
	s.dropJournalNote()
	note, _ := os.ReadFile(s.lockPath())
	var file, journal uint64
	_, _ = fmt.Sscanf(string(note), noteFormat, &file, &journal)
	if journal == 0 || journal != s.journal() || file == inode(s.file) {
		return nil
	}
	if s.file.Size() == 0 {
		_ = os.Truncate(s.lockPath(), 0)
		return nil
	}
	return fmt.Errorf("%[1]s was replaced, and %[2]s-wal holds the old file's last writes, which would damage it: stop every "+
		"process that uses it, and move %[2]s-wal and %[2]s-shm away (or, if they do belong to it, %[2]s.lock)", s.shown, s.path)
}
