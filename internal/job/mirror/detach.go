package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// Detach stops following a table, or with none all of them, and turns their names into ordinary claims, which it
// counts. It reads each table once more, and unless forced refuses to leave one that it cannot read.
func (m *Mirror) Detach(ctx context.Context, table string, force bool, o job.Options) (tables []string, kept int64, err error) {
	if m.feed == nil {
		return nil, 0, ErrNoFeed
	}
	w := m.newWorker(o)
	err = w.run(ctx, nil, func(ctx context.Context) (err error) {
		for err = errOvertaken; overtaken(err); {
			tables, err = w.uninstall(ctx, table, force)
		}
		if err != nil {
			return err
		}
		for err = errOvertaken; overtaken(err); {
			err = w.keepAsClaims(ctx)
		}
		if err != nil {
			return fmt.Errorf("the triggers are removed, and any running dibs will make the remaining names ordinary claims: %w", err)
		}
		return nil
	})
	return tables, w.kept, err
}

// uninstall brings tables up to date, and removes their triggers at a moment when nothing waits in the inbox.
func (w *worker) uninstall(ctx context.Context, table string, force bool) (tables []string, err error) {
	var chosen []int
	err = w.update(ctx, func(t *txn.Txn, in store.Inbox, s state) (err error) {
		if s.Missing != nil && t.Catalog.Attached() {
			if err := in.Prepare(); err != nil {
				return err
			}
			if _, s, err = lookIn(t); err != nil {
				return err
			}
		}
		if err := s.lost(); err != nil && table == "" && !force {
			return unreadable(err)
		}
		if chosen, err = choose(in, s, table); err != nil || force {
			return err
		}
		for _, number := range chosen {
			w.doubted[number] = true
			if err := revive(t, in, s.table(number)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err = w.finish(ctx); err != nil && force {
		err = w.drainAll(ctx)
	}
	if err != nil {
		return nil, err
	}
	err = w.update(ctx, func(t *txn.Txn, in store.Inbox, s state) error {
		if err := flushInbox(t, in, s, chosen, force); err != nil {
			return err
		}
		tables = nil
		for _, number := range chosen {
			if a := s.table(number); a != nil && !slices.Contains(tables, a.Table) {
				tables = append(tables, a.Table)
			}
			if err := in.Uninstall(number); err != nil {
				return err
			}
		}
		if table == "" && s.lost() != nil {
			return unflag(t, s)
		}
		return nil
	})
	return tables, err
}

func unreadable(cause error) error {
	return refuse("names of the table could become available, since it cannot be read (%v): put that right, or force the detach", cause)
}

// choose returns the numbers of a table's attachments, or with no table of all.
func choose(in store.Inbox, s state, table string) (chosen []int, err error) {
	var name string
	if table != "" {
		if name, err = in.Qualify(table); err != nil {
			return nil, err
		}
	}
	for _, a := range s.Tables {
		dropped := name == "" && (a.Asked.Table == table || strings.HasSuffix(a.Asked.Table, "."+table))
		if table == "" || name == a.Table || name == a.Asked.Table || dropped {
			chosen = append(chosen, a.Number)
		}
	}
	if table != "" && name == "" && len(chosen) == 0 && len(s.Tables) > 0 {
		return nil, refuse("there is no table %s", table)
	}
	return chosen, nil
}

// revive mends the triggers of a table that is still there, so that a backfill can read it.
func revive(t *txn.Txn, in store.Inbox, a *store.Attachment) error {
	switch {
	case a.Broken == nil, a.Gone:
		return nil
	case a.Replaced:
		return unreadable(a.Broken)
	}
	_, err := install(t, in, a.Target)
	if errors.As(err, new(store.TargetError)) {
		return unreadable(err)
	}
	return err
}

// flushInbox keeps the application from the chosen tables, and takes their last marks.
func flushInbox(t *txn.Txn, in store.Inbox, s state, chosen []int, force bool) error {
	for _, number := range chosen {
		if a := s.table(number); a != nil && current(*a) {
			if err := in.Freeze(a.Source); err != nil {
				return err
			}
		}
	}
	_, s, err := lookIn(t)
	if err != nil || force && !t.Catalog.Attached() {
		return err
	}
	d, err := drain(t, in, s)
	if err != nil || d.More || d.emptied != nil {
		return cmp.Or(err, errOvertaken)
	}
	for _, number := range chosen {
		switch a := s.table(number); {
		case force:
		case a == nil, !current(*a) && !a.Gone && !a.Leaving:
			return errOvertaken
		case current(*a) && d.Unread[number] != nil:
			return unreadable(d.Unread[number])
		}
	}
	return nil
}

// unflag stores that the spaces which no table feeds are not attached.
func unflag(t *txn.Txn, s state) error {
	c := t.Catalog.Clone()
	for _, space := range c.Spaces {
		space.Attached = space.Attached && s.feeds(space.Name)
	}
	return t.SetCatalog(c)
}

// stranded streams the attached members that no table has any more. With leaving, those of tables that are being
// detached count too.
func stranded(t *txn.Txn, s state, leaving bool, fn func(key string, e ledger.Entry) error) error {
	for _, space := range t.Catalog.Spaces {
		if space.Attached && !s.feeds(space.Name) {
			continue
		}
		_, err := t.Entries(space.Range(), func(key string, e ledger.Entry) error {
			if e.Role != ledger.Attached {
				return nil
			}
			if from := s.tableOf(space.Name, scopeOf(key), e.Owner); from != nil && (!from.Leaving || !leaving) {
				return nil
			}
			return fn(key, e)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// keepAsClaims turns the names of detached tables into ordinary claims, and then forgets those tables.
func (w *worker) keepAsClaims(ctx context.Context) error {
	sorted := job.NewSorter(w.TempDir)
	defer sorted.Close()
	var done, total int64
	var room []byte
	err := w.db.View(ctx, func(t *txn.Txn) error {
		_, s, err := lookIn(t)
		if err != nil {
			return err
		}
		return stranded(t, s, true, func(key string, e ledger.Entry) error {
			total, room = total+1, append(room[:0], key...)
			return sorted.Add(room, e, 0)
		})
	})
	if err != nil {
		return err
	}
	w.Tell("keeping names", done, total)
	err = job.Each(ctx, w.job, sorted.Chunks(false), makeClaims, func(n int) error {
		done, w.kept = done+int64(n), w.kept+int64(n)
		w.Tell("keeping names", done, total)
		return nil
	})
	if err != nil {
		return err
	}
	return w.update(ctx, func(t *txn.Txn, in store.Inbox, s state) error {
		if s.Missing != nil {
			return nil
		}
		lost := s.lost()
		s.Tables = slices.DeleteFunc(s.Tables, func(a store.Attachment) bool { return a.Leaving })
		if err := in.Forget(); err != nil || lost != nil {
			return err
		}
		return unflag(t, s)
	})
}

func makeClaims(t *txn.Txn, c job.Chunk, _ bool) (int, error) {
	needs := make([]txn.Need, len(c.Groups))
	for i, g := range c.Groups {
		if generation, _, _ := catalog.Split(g.Key); t.Catalog.SpaceOf(generation) == nil {
			return 0, job.ErrRekeyed
		}
		needs[i] = txn.NeedFor(g.Key, c.Entries[g.From:g.To]...)
	}
	if err := t.Load(needs...); err != nil {
		return 0, err
	}
	for _, need := range needs {
		owners := need.Owners
		slices.Sort(owners)
		row := t.Row(need.Key)
		row.Members = slices.Clone(row.Members)
		for i, m := range row.Members {
			if _, named := slices.BinarySearch(owners, m.Owner); named && m.Role == ledger.Attached {
				row.Members[i].Role = ledger.Owner
			}
		}
		t.Put(row)
	}
	return len(c.Entries), nil
}
