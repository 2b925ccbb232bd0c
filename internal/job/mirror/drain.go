package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
)

const (
	actor = "attach"
	// drainTimeout bounds one transaction.
	drainTimeout = time.Minute
	// movesAKey is how many changes of one key are replayed between two flushes. Each costs as much as the key has
	// members loaded.
	movesAKey = 64
)

// drainOnce drains in a transaction of its own, and returns the state that this leaves. Nodes that find the work done
// leave no entry in the log. Unread says why marks had to be kept.
func (m *Mirror) drainOnce(ctx context.Context) (s state, unread, err error) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	var d drained
	_, err = m.db.Update(ctx, func(t *txn.Txn) (err error) {
		var in store.Inbox
		d = drained{}
		if in, s, err = lookIn(t); err == nil && s.worthDraining() {
			d, err = drain(t, in, s)
		}
		if err == nil && len(d.Marks) == 0 {
			return txn.ErrSkip
		}
		return err
	})
	for _, cause := range d.Unread {
		unread = cause
	}
	for _, a := range d.emptied {
		a.Due = store.Backfill
	}
	if err == nil && d.More {
		err = errBehind
	}
	return s, unread, err
}

type drained struct {
	store.Batch
	emptied []*store.Attachment // which are now due for a backfill
}

// drain replays one batch of marks. Of tables that are not current, or cannot be read, it takes only the new names.
func drain(t *txn.Txn, in store.Inbox, s state) (d drained, err error) {
	if s.Waiting == 0 && !s.Deferred {
		return d, nil
	}
	var tables []store.Source
	for _, a := range s.Tables {
		if current(a) {
			tables = append(tables, a.Source)
		}
	}
	if d.Batch, err = in.Take(tables); err != nil {
		return d, err
	}
	r := replay{t: t, asked: map[string]*correction{}}
	var moves []move
	for _, mark := range d.Marks {
		from := s.table(mark.Number)
		if from == nil || from.Leaving {
			continue
		}
		space, err := t.Catalog.Find(from.Space)
		if err != nil {
			return d, fmt.Errorf("%s: %w", from.Table, err)
		}
		m := move{seatOf(space, from, mark.Old), seatOf(space, from, mark.New)}
		switch {
		case mark.Old.ID == "" && mark.New.ID == "":
			if err := in.Confirm(mark.Number, ""); err != nil {
				return d, err
			}
			d.emptied = append(d.emptied, from)
		case d.Unread[mark.Number] != nil:
			r.keep(m.to)
		case m.from == m.to:
			r.doubt(m.from)
		default:
			moves = append(moves, m)
		}
	}
	if err := r.all(moves); err != nil {
		return d, err
	}
	for number, rows := range d.Rows {
		from := s.table(number)
		for _, row := range rows {
			if present := seatOf(t.Catalog.Space(from.Space), from, row); r.asked[present.key] != nil {
				r.keep(present)
			}
		}
	}
	return d, r.correct()
}

// move is a mark in dibs's terms. One of its seats may be zero.
type move struct{ from, to seat }

// replay does what the marks say, and then lets the table have the last word on each key that somebody left: ids need
// not be unique, and a trigger of the application's can put marks out of order.
type replay struct {
	t     *txn.Txn
	asked map[string]*correction // by key
}

// correction lists the members that have a key, and those that leave it unless they are among them.
type correction struct{ keep, drop []ledger.Member }

func (r *replay) ask(key string) *correction {
	if r.asked[key] == nil {
		r.asked[key] = &correction{}
	}
	return r.asked[key]
}

func (r *replay) keep(s seat) {
	if s.key != "" {
		c := r.ask(s.key)
		c.keep = append(c.keep, s.Member)
	}
}

func (r *replay) doubt(s seat) {
	if s.key != "" {
		c := r.ask(s.key)
		c.drop = append(c.drop, s.Member)
	}
}

func (r *replay) all(moves []move) error {
	for len(moves) > 0 {
		var needs []txn.Need
		n, uses, crowded := 0, map[string]int{}, false
		for ; n < len(moves) && !crowded; n++ {
			for _, s := range []seat{moves[n].from, moves[n].to} {
				if s.key != "" {
					uses[s.key]++
					needs, crowded = append(needs, needOf(s.key, s.Member)), crowded || uses[s.key] == movesAKey
				}
			}
		}
		if err := r.t.Load(needs...); err != nil {
			return err
		}
		for _, m := range moves[:n] {
			if err := r.one(m.from, m.to); err != nil {
				return err
			}
			if err := write.Departed(r.t, m.from.key, m.from.Owner); err != nil {
				return err
			}
		}
		if moves = moves[n:]; crowded {
			if err := r.t.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replay) one(from, to seat) (err error) {
	t, stored := r.t, false
	if from.key != "" {
		r.ask(from.key)
		if stored = slices.ContainsFunc(t.Row(from.key).Members, from.is); !stored {
			r.doubt(from) // its arrival may be yet to come
		}
	}
	renamed := from.Owner == to.Owner && scopeOf(from.key) == scopeOf(to.key)
	if to.key != "" {
		t.Put(settle(t, t.Row(to.key), correction{keep: []ledger.Member{to.Member}}))
	}
	if renamed && stored && from.key != to.key {
		left, won := ledger.Move(t.Row(from.key), t.Row(to.key), to.Owner, store.NewToken(), t.Meta.Now, cooldownOf(t, from.key))
		err = t.PutRename(from.key, to.Owner, left, won)
	} else if stored {
		t.Put(settle(t, t.Row(from.key), correction{drop: []ledger.Member{from.Member}}))
	}
	r.record(from, to, renamed)
	return err
}

func (s seat) is(m ledger.Member) bool { return m.Role == ledger.Attached && attached(m) == s.Member }

// record writes the history that the same change would have through dibs.
func (r *replay) record(from, to seat, renamed bool) {
	happened := func(s seat, former string, d txn.Detail) {
		if d.Name, d.Actor = s.Name, actor; s.key != "" {
			r.t.Happened(s.key, s.Owner, former, d)
		}
	}
	switch {
	case renamed:
		if from.key != to.key {
			happened(from, "", txn.Detail{Op: "rename", To: to.Name})
		}
		happened(to, "", txn.Detail{Op: "rename", From: from.Name})
	case from.key == to.key:
		happened(to, from.Owner, txn.Detail{Op: "transfer"})
	default:
		happened(from, "", txn.Detail{Op: "release"})
		happened(to, "", txn.Detail{Op: "claim"})
	}
}

func (r *replay) correct() error {
	var needs []txn.Need
	for key, c := range r.asked {
		if members := slices.Concat(c.keep, c.drop); len(members) > 0 {
			needs = append(needs, needOf(key, members...))
		}
	}
	if err := r.t.Load(needs...); err != nil {
		return err
	}
	for _, need := range needs {
		r.t.Put(settle(r.t, r.t.Row(need.Key), *r.asked[need.Key]))
	}
	return nil
}

func needOf(key string, members ...ledger.Member) txn.Need {
	return txn.NeedFor(key, entriesOf(members)...)
}

func entriesOf(members []ledger.Member) []ledger.Entry {
	entries := make([]ledger.Entry, len(members))
	for i, m := range members {
		entries[i].Member = m
	}
	return entries
}

func cooldownOf(t *txn.Txn, key string) time.Duration {
	generation, _, _ := catalog.Split(key)
	return t.Catalog.SpaceOf(generation).Rules.Cooldown()
}

// settle returns a row with a correction made. A member takes the place of its owner's own claim, whose spelling may
// differ, and inherits the redirects to it.
func settle(t *txn.Txn, row ledger.Row, c correction) ledger.Row {
	if !row.Exists() && len(c.keep) == 1 { // nearly all of a first backfill
		row.Members = c.keep[:1:1]
		return row
	}
	chains := map[string]int64{}
	for _, m := range row.Members {
		if m.Owns() && m.Chain != 0 {
			chains[m.Owner] = m.Chain
		}
	}
	dropped, staying := map[ledger.Member]bool{}, map[string]bool{}
	for _, m := range c.drop {
		dropped[m] = true
	}
	entries := entriesOf(c.keep)
	for i, m := range c.keep {
		dropped[m], staying[m.Owner], entries[i].Chain = false, true, chains[m.Owner]
	}
	row, _ = ledger.Adopt(row, entries, t.Meta.Now, nil)
	leaving := map[string]bool{}
	row = ledger.Depart(row, func(m ledger.Member) bool {
		leaves := m.Role == ledger.Attached && dropped[attached(m)] || m.Role == ledger.Owner && staying[m.Owner]
		leaving[m.Owner] = leaving[m.Owner] || leaves
		return leaves
	}, t.Meta.Now, cooldownOf(t, row.Key))
	// Without a redirect, the trace of a departure serves only to repeat a release.
	row.Members = slices.DeleteFunc(row.Members, func(m ledger.Member) bool { return m.Role == ledger.Left && m.Chain == 0 && leaving[m.Owner] })
	return row
}
