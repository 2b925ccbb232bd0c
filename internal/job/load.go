package job

import (
	"context"
	"iter"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/txn"
)

// scanUpTo stored keys for each new one cost less to scan than the new ones cost to look up.
const scanUpTo = 8

// guess is a chunk, with the keys that may be stored already.
type guess struct {
	Chunk
	maybe []bool // of each group; nil for all
}

// guesses runs the chunks past a filter of the stored keys, so that only a "maybe" is looked up. A key that was stored
// since the filter was made is found by the unique constraint.
func (s *Sorter) guesses(ctx context.Context, db *txn.DB) iter.Seq2[guess, error] {
	return func(yield func(guess, error) bool) {
		var known *bloom.Filter[string]
		err := db.View(ctx, func(t *txn.Txn) (err error) {
			if t.Meta.Rows() > scanUpTo*s.total {
				return nil
			}
			if known, err = bloom.New[string](uint64(max(t.Meta.Rows(), 0)+1), 0.005); err != nil {
				return err
			}
			_, err = ScanKeys(t, func(keys [][]byte) {
				for _, key := range keys {
					known.Add(string(key))
				}
			})
			return err
		})
		if err != nil {
			yield(guess{}, err)
			return
		}
		var keys []string
		var last string
		for c, err := range s.Chunks(false) {
			g := guess{Chunk: c}
			if known != nil && len(c.Groups) > 0 {
				keys, g.maybe = keys[:0], make([]bool, len(c.Groups))
				for _, group := range c.Groups {
					keys = append(keys, group.Key)
				}
				known.MayContainAll(keys, g.maybe)
				g.maybe[0] = g.maybe[0] || keys[0] == last // a key's entries may span chunks
				last = keys[len(keys)-1]
			}
			if !yield(g, err) {
				return
			}
		}
	}
}

// Load stores entries in the order of their keys. For each chunk, decide gets the rows of its groups, as far as the
// entries need them, and sets each New. It may be run again; committed gets the result of the run that counted.
func Load[R any](ctx context.Context, j *Job, entries *Sorter,
	decide func(t *txn.Txn, c Chunk, rows []txn.Change) (R, error), committed func(R) error,
) error {
	type saved struct {
		result  R
		entries int
	}
	left := entries.total
	j.Expect(left)
	defer j.Expect(0)
	return Each(ctx, j, entries.guesses(ctx, j.DB), func(t *txn.Txn, g guess, careful bool) (s saved, err error) {
		var needs []txn.Need
		for i, group := range g.Groups {
			if careful || g.maybe == nil || g.maybe[i] {
				needs = append(needs, txn.NeedFor(group.Key, g.Entries[group.From:group.To]...))
			}
		}
		if err := t.Load(needs...); err != nil {
			return s, err
		}
		rows := make([]txn.Change, len(g.Groups))
		for i, group := range g.Groups {
			if rows[i].Old.Key = group.Key; len(needs) > 0 && needs[0].Key == group.Key {
				rows[i].Old, needs = t.Row(group.Key), needs[1:]
			}
			rows[i].New = rows[i].Old
		}
		if s.result, err = decide(t, g.Chunk, rows); err != nil {
			return s, err
		}
		for i := range rows {
			rows[i].New.Ticket = rows[i].Old.Ticket
		}
		s.entries = len(g.Entries)
		return s, t.Save(rows)
	}, func(s saved) error {
		left -= int64(s.entries)
		j.Expect(left)
		return committed(s.result)
	})
}
