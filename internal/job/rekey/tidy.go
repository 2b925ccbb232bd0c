package rekey

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const tidyAtOnce = 2048

// Tidy removes the retired generations, and hands their history to their heirs. It waits up to patience for another
// process that is doing so, and is then job.ErrBusy.
func Tidy(ctx context.Context, db *txn.DB, patience time.Duration) error {
	return job.Run(ctx, db, "tidy", patience, func(ctx context.Context, j *job.Job) error {
		// The history goes first, since it is missed until it has moved.
		if err := j.Repeat(ctx, moveHistory); err != nil {
			return err
		}
		return j.Repeat(ctx, removeRows)
	})
}

func takeEvents(t *txn.Txn, r store.Range) (events []store.Event, err error) {
	reader, err := t.Reader()
	if err != nil {
		return nil, err
	}
	err = reader.Events(r, tidyAtOnce, func(e store.Event) error {
		events = append(events, e)
		return nil
	})
	t.DeleteEvents(events...)
	return events, err
}

func takeRows(t *txn.Txn, retired store.Range) (found bool, err error) {
	rows, err := t.Whole(retired, tidyAtOnce)
	if err != nil {
		return false, err
	}
	changes := make([]txn.Change, len(rows))
	for i, row := range rows {
		changes[i] = txn.Change{Old: row, New: ledger.Row{Key: row.Key}}
	}
	return len(rows) > 0, t.Save(changes)
}

func moveHistory(t *txn.Txn) (more bool, err error) {
	for _, old := range t.Catalog.Retired {
		events, err := takeEvents(t, old.Range())
		if err != nil {
			return false, err
		}
		heir := t.Catalog.Space(old.Heir)
		for i := 0; heir != nil && i < len(events); i++ {
			e := events[i]
			d, err := txn.DetailOf(e)
			if err != nil {
				return false, err
			}
			e.Key, _ = heir.Rekey(&old.Generation, e.Key, d.Name)
			e.Generation = heir.ID
			t.AddEvents(e)
		}
		if len(events) > 0 {
			return true, nil
		}
	}
	return false, nil
}

func removeRows(t *txn.Txn) (more bool, err error) {
	if len(t.Catalog.Retired) == 0 {
		return false, nil
	}
	if found, err := takeRows(t, t.Catalog.Retired[0].Range()); found || err != nil {
		return true, err
	}
	// The generation may have been retired since the history was moved.
	if more, err := moveHistory(t); more || err != nil {
		return true, err
	}
	c := t.Catalog.Clone()
	c.Retired = slices.Delete(c.Retired, 0, 1)
	return true, t.SetCatalog(c)
}

// Erase removes a scope's names and history, with no cooldowns, and counts the names.
func Erase(ctx context.Context, db *txn.DB, space, scope string) (erased int64, err error) {
	var place catalog.Place
	err = db.View(ctx, func(t *txn.Txn) (err error) {
		if place, err = t.Catalog.Place(space, scope); err != nil || !t.Catalog.Space(space).Attached {
			return err
		}
		_, err = t.Entries(place.Range(), func(_ string, e ledger.Entry) error { return refuseAttached(e.Member) })
		return err
	})
	if err != nil {
		return 0, err
	}
	err = job.Run(ctx, db, fmt.Sprint("erase/", store.NewToken()), 0, func(ctx context.Context, j *job.Job) error {
		counted := map[string]int64{} // by each visit's first key, since a visit may be run again
		err := j.Walk(ctx, place.Range(), func(t *txn.Txn, rows []ledger.Row) error {
			if t.Catalog.SpaceOf(place.ID) == nil {
				return job.ErrRekeyed
			}
			var names int64
			for _, row := range rows {
				for _, m := range row.Current(t.Meta.Now) {
					if err := refuseAttached(m); err != nil {
						return err
					}
					names++
					counted[rows[0].Key] = names
				}
			}
			return t.Delete(rows)
		})
		for _, n := range counted {
			erased += n
		}
		if err != nil {
			return err
		}
		return j.Repeat(ctx, func(t *txn.Txn) (more bool, err error) {
			for _, g := range t.Catalog.Lineage(space) {
				events, err := takeEvents(t, catalog.Place{Generation: g, Scope: scope}.Range())
				if err != nil || len(events) > 0 {
					return true, err
				}
			}
			for _, old := range t.Catalog.Retired {
				if old.ID == 0 { // it has no scopes
					continue
				}
				if found, err := takeRows(t, old.Within(scope)); found || err != nil {
					return true, err
				}
			}
			return false, nil
		})
	})
	return erased, err
}

func refuseAttached(m ledger.Member) error {
	if m.Role == ledger.Attached {
		return ledger.ErrAttached
	}
	return nil
}
