package attach

import (
	"context"
	"errors"
	"slices"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
	"github.com/dibs/dibs/internal/verify"
)

// Verify does the work that is due, and then compares one state of the attached table with the names. It returns the
// table, and counts its rows.
func (f *Follower) Verify(ctx context.Context, o Options, report verify.Report) (table string, rows int64, err error) {
	for {
		if err := f.newPass(o).catchUp(ctx); err != nil && !errors.Is(err, postgres.ErrUntrusted) {
			return "", 0, err
		}
		a, err := f.pg.Attachment(ctx)
		if err != nil {
			return "", 0, err
		}
		if a.Broken != nil {
			report(verify.Finding{Kind: verify.Untrusted, Detail: a.Broken.Error()})
			a.Source, err = f.pg.Resolve(ctx, a.Asked)
			if _, gone := errors.AsType[*postgres.TargetError](err); gone {
				return a.Asked.Table, 0, nil
			} else if err != nil {
				return "", 0, err
			}
		}
		if rows, err = f.compare(ctx, a, o, report); !errors.Is(err, errBackfill) {
			return a.Source.Table, rows, err
		}
	}
}

func (f *Follower) compare(ctx context.Context, a postgres.Attachment, o Options, report verify.Report) (int64, error) {
	c := comparison{sorted: bulk.NewNames(o.TempDir)}
	defer c.sorted.Close()
	var pending map[string]bool
	err := f.pg.ViewWith(ctx, a.Source, func(v store.View, in postgres.Following) error {
		now, err := in.Attachment()
		if err != nil {
			return err
		}
		if pending, err = in.Peek(); err != nil {
			return err
		}
		if a.Broken == nil && (pending[""] || now.Broken != nil || now.Due() != postgres.Nothing) {
			return errBackfill
		}
		stored, err := v.Rules()
		if err != nil {
			return err
		}
		rules, err := index.CompileRules(stored)
		if err != nil {
			return err
		}
		return c.read(v, in, a.Source, rules, o)
	})
	if err != nil {
		return 0, err
	}
	return c.rows, c.each(func(t *tally) error {
		t.report(pending, report)
		return ctx.Err()
	})
}

// report lists what differs under one key. A row whose mark is still in the inbox is on its way, and no difference.
func (t *tally) report(pending map[string]bool, report verify.Report) {
	list := func(kind verify.Kind, detail string, members ...ledger.Member) {
		report(verify.Finding{Kind: kind, Key: t.key, Members: members, Detail: detail})
	}
	extra := slices.DeleteFunc(t.extra(), func(m ledger.Member) bool { return pending[m.Owner] })
	for _, m := range t.absent() {
		if i := slices.IndexFunc(extra, func(x ledger.Member) bool { return x.Owner == m.Owner }); i >= 0 {
			list(verify.Differs, "the table has the first spelling, and dibs the second", m, extra[i])
			extra = slices.Delete(extra, i, i+1)
		} else if !pending[m.Owner] {
			list(verify.Missing, "the table has this row, and dibs does not", m)
		}
	}
	for _, m := range extra {
		list(verify.Extra, "dibs has this row, and the table does not", m)
	}
	if sharers, allRows := t.sharers(); allRows {
		list(verify.Collision, "rows of the table share a key", sharers...)
	} else if sharers != nil {
		list(verify.Conflict, "a row has a name that was claimed or imported for somebody else", sharers...)
	}
}
