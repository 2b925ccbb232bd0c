package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/names"
)

const (
	// The log keeps a day, but no more than about five million keys. A node or snapshot further behind is rebuilt.
	logAge   = 24 * time.Hour
	logBytes = 64 << 20
	// trimEvery is the growth of the log between two trims.
	trimEvery = 1 << 20
	// entryOverhead is about what a log entry takes beside its keys.
	entryOverhead = 64
)

// TrimLog drops what the log need not keep.
func TrimLog(tx Tx) error {
	m := tx.Meta()
	return tx.Trim(m.Now.Add(-logAge), m.LogBytes-logBytes)
}

// Edit is a write transaction that keeps the names, their owners' links, the counts and the log in step.
type Edit struct {
	Tx
	// State is stored at the commit.
	State Meta
	// Reset tells every node that its memory is void.
	Reset bool

	keys    KeyList
	changes map[string]*Change
}

// Change is a row as it is stored, and as it is to be. Either may not exist.
type Change struct {
	Old, New ledger.Row
}

// Update runs fn in a write transaction and logs it, even if nothing changed: a repeated write must reach the standby
// too. It returns the state that it committed.
func Update(ctx context.Context, s Store, fn func(*Edit) error) (Meta, error) {
	var e Edit
	err := s.Write(ctx, func(tx Tx) error { return e.run(tx, fn) })
	return e.State, err
}

func (e *Edit) run(tx Tx, fn func(*Edit) error) error {
	*e = Edit{Tx: tx, State: tx.Meta(), changes: map[string]*Change{}}
	e.State.Head = Cursor{Seq: e.State.Head.Seq + 1, Token: NewToken()}
	if err := fn(e); err != nil {
		return err
	}
	if err := e.Flush(); err != nil {
		return err
	}
	entry := Entry{Cursor: e.State.Head, Keys: e.keys, Reset: e.Reset, At: e.State.Now, Offset: e.State.LogBytes}
	e.State.LogBytes += int64(len(e.keys)) + entryOverhead
	e.State.WrittenAt = e.State.Now
	if entry.Offset/trimEvery != e.State.LogBytes/trimEvery {
		if err := TrimLog(tx); err != nil {
			return err
		}
	}
	return tx.Append(e.State, entry)
}

// RulesOf returns rules in their stored form.
func RulesOf(rules *names.Rules) Rules {
	return Rules{TOML: string(rules.TOML()), KeyVersion: rules.KeyVersion()}
}

// ChangeRules stores rules under a new epoch, which makes every node read them.
func (e *Edit) ChangeRules(rules *names.Rules) error {
	e.State.Epoch = NewToken()
	return e.SetRules(RulesOf(rules))
}

// Load reads the rows of keys, for Row and Put.
func (e *Edit) Load(keys []string) error {
	missing := make([]string, 0, len(keys))
	for _, key := range keys {
		if e.changes[key] == nil {
			e.changes[key] = &Change{ledger.Row{Key: key}, ledger.Row{Key: key}}
			missing = append(missing, key)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	rows, err := e.Get(Live, missing)
	for _, row := range rows {
		*e.changes[row.Key] = Change{row, row}
	}
	return err
}

// Row returns the row of a loaded key, as the transaction has left it so far.
func (e *Edit) Row(key string) ledger.Row { return e.changes[key].New }

// Put replaces the rows of loaded keys.
func (e *Edit) Put(rows ...ledger.Row) {
	for _, row := range rows {
		e.changes[row.Key].New = row
	}
}

// Flush saves what was Put, and forgets what was loaded.
func (e *Edit) Flush() error {
	changes := make([]Change, 0, len(e.changes))
	for _, c := range e.changes {
		changes = append(changes, *c)
	}
	clear(e.changes)
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.New.Key, b.New.Key) })
	return e.Save(changes, false)
}

// Save stores and logs changes to the live tables at once. With linked, the caller vouches that the owners of new
// rows have their links already.
func (e *Edit) Save(changes []Change, linked bool) error {
	changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Old.Equal(c.New) })
	for i := range changes {
		c := &changes[i]
		c.New.Seq = e.State.Head.Seq
		e.keys = e.keys.Append(c.New.Key)
		if !c.Old.Exists() {
			e.State.Rows++
		} else if !c.New.Exists() {
			e.State.Rows--
			e.State.Swept++
		}
	}
	return Apply(e.Tx, Live, changes, linked)
}

// Apply writes changes to a table of names and to its owners' links, and to nothing else.
func Apply(tx Tx, t Tables, changes []Change, linked bool) error {
	var deleted []string
	var links, unlinks []Link
	inserted := make([]ledger.Row, 0, len(changes))
	for _, c := range changes {
		if c.Old.Exists() {
			deleted = append(deleted, c.Old.Key)
			unlinks = appendLinks(unlinks, c.Old, c.New)
		}
		if c.New.Exists() {
			inserted = append(inserted, c.New)
			if !linked || c.Old.Exists() {
				links = appendLinks(links, c.New, c.Old)
			}
		}
	}
	if err := tx.Delete(t, deleted); err != nil {
		return err
	}
	if err := tx.Insert(t, inserted); err != nil {
		return err
	}
	if err := tx.Unlink(t.Owners, unlinks); err != nil {
		return err
	}
	slices.SortFunc(links, Link.Compare)
	return tx.Link(t.Owners, links)
}

// appendLinks adds a link for each owner that row mentions and other does not.
func appendLinks(links []Link, row, other ledger.Row) []Link {
	known := map[string]bool{"": true}
	for _, m := range other.Members {
		known[m.Owner] = true
	}
	for _, m := range row.Members {
		if !known[m.Owner] {
			known[m.Owner] = true
			links = append(links, Link{m.Owner, row.Key})
		}
	}
	return links
}
