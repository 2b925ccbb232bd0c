// Package rekey gives every stored name its key under new rules, while the database is in use.
//
// It fills shadow tables from one state of the database, brings them up to date from the log, and switches tables,
// rules and epoch in one commit. Until that commit nothing that the service reads has changed.
package rekey

import (
	"context"
	"errors"
	"iter"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

// Options describe a change of rules.
type Options struct {
	Old     store.Rules
	New     *names.Rules
	DryRun  bool
	TempDir string
	Report  func(Finding)
}

var errSuperseded = errors.New("another change of rules has begun, or this one was stopped for too long")

type rekeyer struct {
	Options
	job     *bulk.Job
	old     *names.Rules
	token   int64
	rekeyed int64
	progress

	findings []Finding // not yet reported
	reported map[findingID]bool
}

// progress is what a transaction that fails must not advance.
type progress struct {
	rows    int64        // in the shadow table
	cursor  store.Cursor // the changes up to here are in it, or pending
	pending []string     // old keys
}

// Run carries the change out, and counts the keys afterwards and the names whose key changed.
func Run(ctx context.Context, job *bulk.Job, o Options) (keys, rekeyed int64, err error) {
	k := &rekeyer{Options: o, job: job, token: store.NewToken(), reported: map[findingID]bool{}}
	if k.old, err = names.Parse([]byte(o.Old.TOML)); err != nil {
		return 0, 0, err
	}
	sorted := bulk.NewNames(o.TempDir)
	defer sorted.Close()
	if err := k.scan(ctx, sorted); err != nil {
		return 0, 0, err
	}
	if o.DryRun {
		for c, err := range sorted.Chunks(true) {
			if err != nil {
				return 0, 0, err
			}
			k.rows += int64(len(k.mergeAll(c)))
			k.report()
		}
		return k.rows, k.rekeyed, nil
	}

	if err = k.fill(ctx, sorted); err == nil {
		err = k.catchUpAndSwitch(ctx)
	}
	// What fails here, the sweep does later.
	_, _ = bulk.Update(ctx, job.Store, func(e *store.Edit) error {
		if e.State.RekeyToken != k.token {
			return errSuperseded
		}
		return Tidy(e)
	})
	return k.rows, k.rekeyed, err
}

// Tidy drops the tables that a change of rules left behind.
func Tidy(e *store.Edit) error {
	e.State.RekeyToken = 0
	return e.Shadow(store.DropShadow)
}

func (k *rekeyer) scan(ctx context.Context, sorted *bulk.Names) error {
	return k.job.Store.View(ctx, func(v store.View) error {
		meta := v.Meta()
		if meta.Identity != k.job.Identity {
			return bulk.ErrChanged
		}
		k.cursor = meta.Head
		return v.Rows(func(row ledger.Row) error {
			for key, e := range k.move(row, meta.Now) {
				var from bulk.Origin
				if string(key) != row.Key {
					from.OldKey = row.Key
					k.rekeyed++
				}
				if err := sorted.Add(key, e, from); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// fill stores the names in the shadow table, then their owners' links, then their moves.
func (k *rekeyer) fill(ctx context.Context, sorted *bulk.Names) error {
	err := k.job.Update(ctx, func(e *store.Edit) error {
		e.State.RekeyToken = k.token
		return e.Shadow(store.CreateShadow)
	})
	if err != nil {
		return err
	}
	owners, moves := bulk.NewLinks(k.TempDir), bulk.NewLinks(k.TempDir)
	defer owners.Close()
	defer moves.Close()
	err = each(ctx, k, sorted.Chunks(true), func(e *store.Edit, c bulk.Chunk) error {
		rows := k.mergeAll(c)
		k.rows += int64(len(rows))
		var failed error
		for i, g := range c.Groups {
			for _, m := range rows[i].Members {
				if m.Owner != "" {
					failed = errors.Join(failed, owners.Add(m.Owner, []byte(g.Key)))
				}
			}
			for _, from := range c.Origins[g.From:g.To] {
				if from.OldKey != "" {
					failed = errors.Join(failed, moves.Add(from.OldKey, []byte(g.Key)), moves.Add(g.Key, []byte(from.OldKey)))
				}
			}
			if failed != nil {
				return failed
			}
		}
		return e.Insert(store.Shadow, rows)
	})
	sorted.Close()
	for table, links := range map[store.LinkTable]*bulk.Links{store.Shadow.Owners: owners, store.Moves: moves} {
		if err == nil {
			err = each(ctx, k, links.Chunks(), func(e *store.Edit, c []store.Link) error { return e.Link(table, c) })
		}
	}
	return err
}

// each is bulk.Each for as long as the shadow tables are ours.
func each[T any](ctx context.Context, k *rekeyer, chunks iter.Seq2[T, error], save func(*store.Edit, T) error) error {
	return bulk.Each(ctx, k.job, chunks, func(e *store.Edit, chunk T) error {
		if e.State.RekeyToken != k.token {
			return errSuperseded
		}
		return save(e, chunk)
	}, func() error {
		k.report()
		return nil
	})
}
