package attach

import (
	"slices"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
	"github.com/dibs/dibs/names"
)

// comparison sets the stored owners beside the table's rows, key by key, in bounded memory.
type comparison struct {
	sorted        *bulk.Names
	rows, skipped int64 // of the table; those skipped have no name
}

var fromTable = bulk.Origin{Line: 1}

// read takes both sides from one state. The stored side comes first, and the sorter keeps that order within a key.
func (c *comparison) read(v store.View, in postgres.Following, source postgres.Source, rules *names.Rules, o Options) error {
	var key []byte
	err := v.Rows(func(row ledger.Row) error {
		key = append(key[:0], row.Key...)
		for _, m := range row.Members {
			if m.Owns() {
				if err := c.sorted.Add(key, ledger.Entry{Member: m}, bulk.Origin{}); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return in.Rows(source, func(owner, name string) error {
		if c.rows++; c.rows%(1<<16) == 0 {
			o.progress("reading the table", c.rows, 0)
		}
		if key = rules.AppendKey(key[:0], name); len(key) == 0 {
			c.skipped++
			return nil
		}
		return c.sorted.Add(key, entryOf(owner, name), fromTable)
	})
}

// tally is both sides of one key. Its slices are reused.
type tally struct {
	key     string
	stored  []ledger.Member // the owners, attached or not
	matched []bool          // those of stored that the table has
	missing []ledger.Member // rows of the table that are not stored, as far as they could matter
	rows    int64
	place   map[ledger.Member]int // in stored; made only for a key with many owners
}

func (t *tally) addRow(m ledger.Member) {
	const few = 8
	if t.rows++; t.rows == 1 && len(t.stored) > few {
		t.place = make(map[ledger.Member]int, len(t.stored))
		for i, m := range t.stored {
			t.place[m] = i
		}
	}
	i, found := t.place[m]
	if t.place == nil {
		i = slices.Index(t.stored, m)
		found = i >= 0
	}
	if found {
		t.matched[i] = true
	} else if len(t.missing) <= maxSharers+len(t.stored) {
		t.missing = append(t.missing, m)
	}
}

// absent returns the rows that ought to be stored, and are not.
func (t *tally) absent() []ledger.Member {
	if slices.ContainsFunc(t.stored, func(m ledger.Member) bool { return m.Owner == crowd }) {
		return nil
	}
	return t.missing
}

// extra returns the attached members that the table does not have.
func (t *tally) extra() (extra []ledger.Member) {
	for i, m := range t.stored {
		if m.Role == ledger.Attached && !t.matched[i] && m.Owner != crowd {
			extra = append(extra, m)
		}
	}
	return extra
}

// sharers returns those who have the key once the table is mirrored, if they are several and a row is among them. It
// reports whether all of them are rows.
func (t *tally) sharers() (sharers []ledger.Member, allRows bool) {
	if t.rows == 0 || t.rows == 1 && (len(t.stored) == 0 || len(t.stored) == 1 && t.matched[0]) {
		return nil, false
	}
	for i, m := range t.stored {
		if t.matched[i] {
			sharers = append(sharers, m)
		}
	}
	sharers = append(sharers, t.missing...)
	owners, spellings := map[string]bool{}, map[string]bool{}
	for _, m := range sharers {
		owners[m.Owner], spellings[m.Name] = true, true
	}
	rows := len(sharers)
	for _, m := range t.stored {
		if m.Role == ledger.Owner && !owners[m.Owner] && (m.Owner != "" || !spellings[m.Name]) {
			sharers = append(sharers, m)
		}
	}
	if len(owners) == 1 && len(sharers) == rows {
		return nil, false
	}
	return sharers, len(sharers) == rows
}

// each calls fn for every key of either side, in order, and first with an empty tally.
func (c *comparison) each(fn func(*tally) error) error {
	var t tally
	for chunk, err := range c.sorted.Chunks(false) {
		if err != nil {
			return err
		}
		for _, g := range chunk.Groups {
			if g.Key != t.key {
				if err := fn(&t); err != nil {
					return err
				}
				t = tally{key: g.Key, stored: t.stored[:0], matched: t.matched[:0], missing: t.missing[:0]}
			}
			for i := g.From; i < g.To; i++ {
				if m := chunk.Entries[i].Member; chunk.Origins[i] == fromTable {
					t.addRow(m)
				} else {
					t.stored, t.matched = append(t.stored, m), append(t.matched, false)
				}
			}
		}
	}
	return fn(&t)
}
