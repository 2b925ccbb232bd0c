package index

import (
	"context"
	"errors"

	"github.com/dibs/dibs/internal/store"
)

var (
	// ErrOutdated says that the log no longer leads from a snapshot to the present. A node builds its filter anew.
	ErrOutdated = errors.New("the log no longer reaches back to the snapshot")
	// ErrForeign says that a snapshot's cursor is not in this database's history.
	ErrForeign = errors.New("the snapshot is of another database, or of this one before a restore")
)

// Verify does with the snapshot what a starting node would: it confirms the cursor and replays the log. Then it calls
// missing with each stored key that the filter would call free.
func (s *Snapshot) Verify(ctx context.Context, db store.Store, missing func(key []byte)) error {
	return db.View(ctx, func(v store.View) error {
		// The log may run past the view's state: further keys do no harm.
		for confirmed := false; !confirmed || s.cursor.Seq < v.Meta().Head.Seq; confirmed = true {
			meta, entries, err := db.Poll(ctx, s.cursor.Seq)
			if err != nil {
				return err
			}
			if s.cursor.Seq > meta.Head.Seq || len(entries) > 0 && entries[0].Seq == s.cursor.Seq && entries[0].Cursor != s.cursor {
				return ErrForeign
			}
			if s.apply(meta, entries) != nil {
				return ErrOutdated
			}
		}
		return v.Keys(func(key []byte) error {
			if !s.filter.MayContain(key) {
				missing(key)
			}
			return nil
		})
	})
}
