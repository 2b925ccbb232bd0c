package attach

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
)

// lockPatience is how long to try for a moment in which no transaction uses the application's table.
const lockPatience = time.Minute

// ErrOtherTable refuses a second attachment.
var ErrOtherTable = errors.New("only one table can be attached")

// Attach starts following a source, and returns when the names are the table's. If it is followed already, and well,
// the table is compared with the names while checks go on.
func (f *Follower) Attach(ctx context.Context, source postgres.Source, o Options) (Summary, error) {
	p := f.newPass(o)
	err := f.withTable(ctx, func(e *store.Edit, old postgres.Attachment) error {
		in := postgres.In(e)
		switch known := old.Asked != (postgres.Target{}); {
		case known && old.Asked != source.Target && old.Source.Target != source.Target:
			return fmt.Errorf("%w, and that is %s (column %q, id %q): run `dibs detach` first",
				ErrOtherTable, old.Asked.Table, old.Asked.Column, old.Asked.IDColumn)
		case known && old.Broken == nil:
			old.Confirmed.Doubted = true
			in.Confirm(old.Confirmed)
			in.Remember(source.Target)
		default:
			if err := in.Install(source, old); err != nil {
				return err
			}
		}
		in.Appoint(p.worker, term)
		return nil
	})
	if err == nil {
		err = p.catchUp(ctx)
	}
	return p.sum, err
}

// withTable runs an edit that locks the application's table, as often as it takes to get the lock.
func (f *Follower) withTable(ctx context.Context, fn func(*store.Edit, postgres.Attachment) error) error {
	for deadline := time.Now().Add(lockPatience); ; {
		// Inside the transaction, a missing inbox would end it.
		a, err := f.pg.Attachment(ctx)
		if err != nil {
			return err
		}
		_, err = bulk.Update(ctx, f.pg, func(e *store.Edit) (err error) {
			if !e.State.Attached {
				a = postgres.Attachment{}
			} else if a.Asked != (postgres.Target{}) {
				if a, err = postgres.In(e).Attachment(); err != nil {
					return err
				}
			}
			return fn(e, a)
		})
		if !errors.Is(err, store.ErrLocked) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("for %v there was always an open transaction on the table, and nothing was changed: try again when it has ended", lockPatience)
		}
		if err := sleep(ctx, 10*pause); err != nil {
			return err
		}
	}
}

// Detach stops following, and turns the attached names into ordinary claims, which it counts. It returns the table,
// if one was attached. Run again, it finishes what a killed run left.
func (f *Follower) Detach(ctx context.Context, o Options) (table string, kept int64, err error) {
	for err = errBehind; errors.Is(err, errBehind) || errors.Is(err, errBackfill); {
		// A table that cannot be read must not stand in the way of leaving it.
		current := f.newPass(o).catchUp(ctx) == nil
		err = f.withTable(ctx, func(e *store.Edit, a postgres.Attachment) error {
			in := postgres.In(e)
			if table = a.Asked.Table; current && e.State.Attached && a.Source.Table != "" {
				table = a.Source.Table
				if err := in.Freeze(a.Source); err != nil {
					return err
				}
				if err := f.Drain(e); err != nil {
					return err
				}
			}
			return in.Remove()
		})
	}
	if err != nil {
		return "", 0, err
	}
	kept, err = f.keepAsClaims(ctx, o)
	if err != nil {
		err = fmt.Errorf("the triggers are removed, but some names are not yet ordinary claims; run `dibs detach` again: %w", err)
	}
	return table, kept, err
}

func isAttached(m ledger.Member) bool { return m.Role == ledger.Attached }

func (f *Follower) keepAsClaims(ctx context.Context, o Options) (kept int64, err error) {
	keys := bulk.NewNames(o.TempDir)
	defer keys.Close()
	job := bulk.Job{Store: f.pg}
	var done, total int64
	err = f.pg.View(ctx, func(v store.View) error {
		job.Identity = v.Meta().Identity
		return v.Rows(func(row ledger.Row) error {
			if !slices.ContainsFunc(row.Members, isAttached) {
				return nil
			}
			total++
			return keys.Add([]byte(row.Key), ledger.Entry{}, bulk.Origin{})
		})
	})
	if err != nil {
		return 0, err
	}
	err = bulk.Each(ctx, &job, keys.Chunks(true), func(e *store.Edit, c bulk.Chunk) error {
		if e.State.Attached {
			return errors.New("a table was attached meanwhile")
		}
		rows, err := bulk.RowsOf(e, c)
		if err != nil {
			return err
		}
		changes := make([]store.Change, len(rows))
		for i, old := range rows {
			row := old
			row.Members = slices.Clone(old.Members)
			for i, m := range row.Members {
				if isAttached(m) {
					row.Members[i].Role = ledger.Owner
					kept++
				}
			}
			changes[i] = store.Change{Old: old, New: row}
		}
		done += int64(len(c.Groups))
		return e.Save(changes, false)
	}, func() error {
		o.progress("keeping names", done, total)
		return nil
	})
	return kept, err
}
