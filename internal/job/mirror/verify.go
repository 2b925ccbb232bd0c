package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// The kinds of finding.
const (
	Untrusted = "triggers"
	Missing   = "missing"
	Extra     = "extra"
	Differs   = "differs"
	Conflict  = "conflict"
	Collision = "collision"
	Stranded  = "stranded"
)

// maxListed sharers of one key make a finding.
const maxListed = 1000

// Verify does the work that is due, and then compares one state of each space with its tables. It returns the tables,
// and counts their rows. It has findings even when nothing is attached.
func (m *Mirror) Verify(ctx context.Context, o job.Options) (tables []string, rows int64, err error) {
	if m.feed == nil {
		return nil, 0, nil
	}
	if _, err := m.finishPasses(ctx, o); err != nil {
		return nil, 0, err
	}
	var s state
	err = m.db.View(ctx, func(t *txn.Txn) (err error) {
		if _, s, err = lookIn(t); err != nil {
			return err
		}
		return stranded(t, s, false, func(key string, e ledger.Entry) error {
			o.Found(job.Finding{Kind: Stranded, Key: key, Members: []ledger.Member{e.Member},
				Detail: "its table is no longer attached, so nobody can release it; attach that table again, or run `dibs detach` if no other is attached"})
			return nil
		})
	})
	if err != nil {
		return nil, 0, err
	}
	if err := s.lost(); err != nil {
		o.Found(job.Finding{Kind: Untrusted, Detail: err.Error()})
	}
	readable := map[int]store.Source{} // though broken
	for _, a := range s.Tables {
		if !a.Leaving && !slices.Contains(tables, a.Table) {
			tables = append(tables, a.Table)
		}
		if a.Broken == nil {
			continue
		}
		o.Found(job.Finding{Kind: Untrusted, Detail: a.Broken.Error()})
		if source, err := m.feed.Resolve(ctx, a.Target); err == nil {
			readable[a.Number] = source
		} else if !errors.As(err, new(store.TargetError)) {
			return nil, 0, err
		}
	}
	for _, space := range s.catalog.Spaces {
		for again := s.feeds(space.Name); again; {
			var n int64
			n, err = m.verifySpace(ctx, space.Name, readable, o)
			if rows, again = rows+n, overtaken(err); again {
				_, err = m.finishPasses(ctx, o)
			}
			if err != nil {
				return nil, 0, err
			}
		}
	}
	return tables, rows, nil
}

func (m *Mirror) verifySpace(ctx context.Context, space string, readable map[int]store.Source, o job.Options) (int64, error) {
	c := comparison{sorted: job.NewSorter(o.TempDir)}
	defer c.sorted.Close()
	pending := map[string]bool{} // the owners whose marks are on their way
	err := m.db.View(ctx, func(t *txn.Txn) error {
		in, s, err := lookIn(t)
		if err != nil {
			return err
		}
		var tables []*store.Attachment
		for i, a := range s.Tables {
			source, ok := readable[a.Number]
			switch {
			case a.Space != space, a.Leaving, a.Broken != nil && !ok:
				continue
			case a.Broken != nil:
				s.Tables[i].Source = source
			case a.Due != store.Nothing:
				return errOvertaken
			}
			tables = append(tables, &s.Tables[i])
		}
		if len(tables) == 0 {
			return nil
		}
		emptied := false
		err = in.Peek(func(mark store.Mark) {
			if from := s.table(mark.Number); slices.Contains(tables, from) {
				pending[from.Prefix+mark.Old.ID], pending[from.Prefix+mark.New.ID] = true, true
				emptied = emptied || mark.Old.ID+mark.New.ID == "" && from.Broken == nil
			}
		})
		if err != nil {
			return err
		}
		if emptied {
			return errBackfill
		}
		return c.read(t, in, s, tables, o)
	})
	if errors.Is(err, errBackfill) {
		w := m.newWorker(o)
		err = cmp.Or(w.run(ctx, nil, w.finish), errOvertaken)
	}
	if err != nil {
		return 0, err
	}
	return c.rows, c.each(func(t *tally) error {
		t.report(pending, o)
		return ctx.Err()
	})
}

// report lists what differs under one key.
func (t *tally) report(pending map[string]bool, o job.Options) {
	list := func(kind, detail string, members ...ledger.Member) {
		if kind == Collision || kind == Conflict || !pending[members[0].Owner] {
			o.Found(job.Finding{Kind: kind, Key: t.key, Members: members[:min(len(members), maxListed)], Detail: detail})
		}
	}
	missing, extra := t.missing(), t.extra()
	for len(missing)+len(extra) > 0 {
		switch {
		case len(extra) == 0 || len(missing) > 0 && missing[0].Owner < extra[0].Owner:
			list(Missing, "the table has this row, and dibs does not", missing[0])
			missing = missing[1:]
		case len(missing) == 0 || extra[0].Owner < missing[0].Owner:
			list(Extra, "dibs has this row, and the table does not", extra[0])
			extra = extra[1:]
		default:
			list(Differs, "the table has the first spelling, and dibs the second", missing[0], extra[0])
			missing, extra = missing[1:], extra[1:]
		}
	}
	if sharers, allRows := t.sharers(); allRows {
		list(Collision, "rows of the table share a key", sharers...)
	} else if sharers != nil {
		list(Conflict, "a row has a name that was claimed or imported for somebody else", sharers...)
	}
}
