package mirror

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// comparison sets a space's owners beside the rows of some of its tables, key by key, in bounded memory.
type comparison struct {
	sorted        *job.Sorter
	space         *catalog.Space
	rows, skipped int64 // of the tables; those skipped have no name
}

// Where a sorted entry is from.
const (
	fromOthers  = iota // a claim, or a row of a table that is not compared
	fromMirror         // stored for a table that is
	fromTheRows        // read from one
)

// read takes both sides from one view. The stored side comes first, and the sorter keeps that order within a key.
func (c *comparison) read(t *txn.Txn, in store.Inbox, s state, tables []*store.Attachment, o job.Options) (err error) {
	if c.space, err = t.Catalog.Find(tables[0].Space); err != nil {
		return err
	}
	var key []byte
	_, err = t.Entries(c.space.Range(), func(stored string, e ledger.Entry) error {
		origin := int64(fromOthers)
		if !e.Owns() {
			return nil
		} else if e.Role == ledger.Attached && slices.Contains(tables, s.tableOf(c.space.Name, scopeOf(stored), e.Owner)) {
			origin = fromMirror
		}
		key, e.Chain = append(key[:0], stored...), 0
		return c.sorted.Add(key, e, origin)
	})
	for _, from := range tables {
		if err != nil {
			break
		}
		err = in.TableRows(from.Source, func(row store.TableRow) error {
			if c.rows++; c.rows%(1<<16) == 0 {
				o.Tell("reading the table", c.rows, 0)
			}
			if key = appendKey(key[:0], c.space, from, row); len(key) == 0 {
				c.skipped++
				return nil
			}
			return c.sorted.Add(key, ledger.Entry{Member: memberOf(from, row)}, fromTheRows)
		})
	}
	return err
}

// tally is both sides of one key, each sorted. Its slices are reused.
type tally struct {
	key                  string
	others, stored, rows []ledger.Member
}

// each calls fn for every key of either side, in order, and first with an empty tally.
func (c *comparison) each(fn func(*tally) error) error {
	var t tally
	done := func() error {
		slices.SortFunc(t.stored, byOwner)
		slices.SortFunc(t.rows, byOwner)
		t.rows = slices.Compact(t.rows)
		return fn(&t)
	}
	for chunk, err := range c.sorted.Chunks(false) {
		if err != nil {
			return err
		}
		for _, g := range chunk.Groups {
			if g.Key != t.key {
				if err := done(); err != nil {
					return err
				}
				t = tally{g.Key, t.others[:0], t.stored[:0], t.rows[:0]}
			}
			for i := g.From; i < g.To; i++ {
				side := [...]*[]ledger.Member{&t.others, &t.stored, &t.rows}[chunk.Lines[i]]
				*side = append(*side, chunk.Entries[i].Member)
			}
		}
	}
	return done()
}

func byOwner(a, b ledger.Member) int {
	return cmp.Or(strings.Compare(a.Owner, b.Owner), strings.Compare(a.Name, b.Name))
}

// without returns the members of one sorted list that another lacks.
func without(list, other []ledger.Member) []ledger.Member {
	if len(other) == 0 {
		return list
	}
	var rest []ledger.Member
	for _, m := range list {
		if _, found := slices.BinarySearchFunc(other, m, byOwner); !found {
			rest = append(rest, m)
		}
	}
	return rest
}

// missing returns the rows that are not stored, and extra the stored rows that are gone.
func (t *tally) missing() []ledger.Member { return without(t.rows, t.stored) }
func (t *tally) extra() []ledger.Member   { return without(t.stored, t.rows) }

// sharers returns those who have the key once the tables are mirrored, if they are several and a row is among them. It
// reports whether all of them are rows.
func (t *tally) sharers() (sharers []ledger.Member, allRows bool) {
	if len(t.rows) == 0 || len(t.rows)+len(t.others) == 1 {
		return nil, false
	}
	owners, spellings := map[string]bool{}, map[string]bool{}
	for _, m := range t.rows {
		owners[m.Owner], spellings[m.Name] = true, true
	}
	sharers, allRows = slices.Clone(t.rows), true
	for _, m := range t.others {
		if !owners[m.Owner] && (m.Owner != "" || !spellings[m.Name]) {
			sharers, allRows = append(sharers, m), allRows && m.Role == ledger.Attached
		}
	}
	if len(owners) == 1 && len(sharers) == len(t.rows) {
		return nil, false
	}
	return sharers, allRows
}
