package rekey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

const (
	// catchUpTurn is longer than bulk.Turn, to gain on the busiest writers.
	catchUpTurn = 2 * bulk.Turn
	redoAtOnce  = 1024
	// switchPatience is how long to try for the lock on the names, which a backup or a node's scan may hold.
	switchPatience = 10 * time.Minute
)

// catchUpAndSwitch redoes the keys that changed since the scan, and switches in the transaction that finds none left.
func (k *rekeyer) catchUpAndSwitch(ctx context.Context) error {
	for deadline, switched := time.Now().Add(switchPatience), false; !switched; {
		before := k.progress
		err := k.job.Update(ctx, func(e *store.Edit) (err error) {
			if e.State.RekeyToken != k.token {
				return errSuperseded
			}
			if switched, err = k.catchUp(ctx, e); err != nil || !switched {
				return err
			}
			e.State.Rows, e.Reset = k.rows, true
			return errors.Join(e.Shadow(store.PromoteShadow), e.ChangeRules(k.New))
		})
		if errors.Is(err, store.ErrLocked) && time.Now().Before(deadline) {
			k.progress, k.findings, switched = before, nil, false
			// An empty transaction shows that the job lives.
			if err = k.job.Update(ctx, func(*store.Edit) error { return nil }); err == nil {
				time.Sleep(time.Second)
			}
		}
		if err != nil {
			return err
		}
		k.report()
	}
	return nil
}

// catchUp works for one turn, and reports whether the shadow tables now match the live ones.
func (k *rekeyer) catchUp(ctx context.Context, e *store.Edit) (bool, error) {
	for started := time.Now(); time.Since(started) < catchUpTurn; {
		var err error
		switch n := min(len(k.pending), redoAtOnce); {
		case n > 0:
			err = k.redo(e, k.pending[:n])
			k.pending = k.pending[n:]
		case k.cursor == e.Meta().Head:
			return true, nil
		default:
			err = k.readLog(ctx)
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

func (k *rekeyer) readLog(ctx context.Context) error {
	meta, entries, err := k.job.Store.Poll(ctx, k.cursor.Seq)
	if err != nil {
		return err
	}
	if entries, err = store.Since(k.cursor, meta, entries); err != nil {
		return fmt.Errorf("cannot follow the writes made meanwhile: %w", err)
	}
	for _, e := range entries {
		for key := range e.Keys.All() {
			k.pending = append(k.pending, string(key))
		}
		k.cursor = e.Cursor
	}
	return nil
}

// redo makes anew every shadow row that the changed rows feed, or once fed. Making too many is harmless, so it takes a
// key and all that it is linked to by a move, whichever way.
func (k *rekeyer) redo(e *store.Edit, changed []string) error {
	rows, err := e.Get(store.Live, changed)
	if err != nil {
		return err
	}
	targets, err := withMoves(e, changed)
	if err != nil {
		return err
	}
	for _, row := range rows {
		for key := range k.move(row, e.State.Now) {
			targets[string(key)] = true
		}
	}
	keys := slices.Sorted(maps.Keys(targets))
	sources, err := withMoves(e, keys)
	if err != nil {
		return err
	}
	if rows, err = e.Get(store.Live, slices.Sorted(maps.Keys(sources))); err != nil {
		return err
	}

	entries, origins := map[string][]ledger.Entry{}, map[string][]bulk.Origin{}
	var moves []store.Link
	for _, row := range rows {
		for raw, entry := range k.move(row, e.State.Now) {
			if key := string(raw); targets[key] {
				entries[key], origins[key] = append(entries[key], entry), append(origins[key], bulk.Origin{OldKey: row.Key})
				if key != row.Key {
					moves = append(moves, store.Link{From: row.Key, To: key}, store.Link{From: key, To: row.Key})
				}
			}
		}
	}
	if rows, err = e.Get(store.Shadow, keys); err != nil {
		return err
	}
	k.rows += int64(len(entries) - len(rows))
	shadow := store.ByKey(rows)
	changes := make([]store.Change, len(keys))
	for i, key := range keys {
		changes[i] = store.Change{Old: shadow.Row(key), New: k.merge(key, entries[key], origins[key])}
	}
	return errors.Join(store.Apply(e.Tx, store.Shadow, changes, false), e.Link(store.Moves, moves))
}

func withMoves(e *store.Edit, keys []string) (map[string]bool, error) {
	links, err := e.Links(store.Moves, keys)
	all := make(map[string]bool, len(keys)+len(links))
	for _, key := range keys {
		all[key] = true
	}
	for _, link := range links {
		all[link.To] = true
	}
	return all, err
}
