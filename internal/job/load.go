package job

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/extsort"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// oneBand entries fit the database's cache in any order, and so need only be sorted by key.
	oneBand = 1 << 19
	// turnRows is about what one transaction stores.
	turnRows = 40_000
	// scanUpTo stored keys for each new one cost less to scan than the new ones cost to look up.
	scanUpTo = 8
)

// Loader stores very many entries, in the order that is quickest.
//
// The table of names has two orders, by key and by owner, and a row that is out of order in either costs a page of its
// own. So the entries are cut into bands of neighbouring owners, and each band is stored in the order of its keys. A
// transaction then touches one band of the owners' index, and one stretch of the keys.
type Loader struct {
	dir          string
	byKey        *Sorter         // the first band's worth, and all without an owner
	byOwner      *extsort.Sorter // the rest
	total, owned int64
	key, payload []byte
}

// NewLoader returns a loader that spills into dir, or the system's temporary folder.
func NewLoader(dir string) *Loader {
	return &Loader{dir: dir, byKey: NewSorter(dir), byOwner: extsort.New(dir)}
}

// Close frees the memory and the spill files.
func (l *Loader) Close() {
	l.byKey.Close()
	_ = l.byOwner.Close()
}

// Len is the number of entries.
func (l *Loader) Len() int64 { return l.total }

// Add takes an entry, as Sorter's does. In a large load, those of one key may not keep their order.
func (l *Loader) Add(key []byte, e ledger.Entry, line int64) error {
	if l.total++; l.total <= oneBand || e.Owner == "" {
		return l.byKey.Add(key, e, line)
	}
	l.owned++
	l.key = append(l.key[:0], e.Owner...)
	if e.Role == ledger.Left {
		l.key = append(l.key[:0], 0xff) // after every owner, whose arrival would end a redirect
	}
	l.payload = encode(append(binary.BigEndian.AppendUint16(l.payload[:0], uint16(len(key))), key...), key, e, line)
	return l.byOwner.Add(l.key, l.payload)
}

func (l *Loader) chunks() iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		// This size makes a transaction touch as many pages in one order as in the other, which is the least in all.
		size := max(oneBand, int(math.Sqrt(float64(l.owned)*turnRows)))
		err := l.byOwner.Sort()
		for last := false; err == nil; {
			for c, err := range l.byKey.Chunks(false) {
				if !yield(c, err) {
					return
				}
			}
			if l.byKey.Close(); last {
				return
			}
			l.byKey = NewSorter(l.dir)
			for n := 0; n < size && err == nil; n++ {
				var p []byte
				if _, p, err = l.byOwner.Next(); err == nil {
					end := 2 + binary.BigEndian.Uint16(p)
					err = l.byKey.sorter.Add(p[2:end], p[end:])
				}
			}
			if errors.Is(err, io.EOF) {
				last, err = true, nil
			}
		}
		yield(Chunk{}, err)
	}
}

// guess is a chunk, with the keys that may be stored already.
type guess struct {
	Chunk
	maybe []bool // of each group; nil for all
}

// guesses runs the chunks past a filter of the stored keys, so that only a "maybe" is looked up. A key that was stored
// since the filter was made is found by the unique constraint.
func (l *Loader) guesses(ctx context.Context, db *txn.DB) iter.Seq2[guess, error] {
	return func(yield func(guess, error) bool) {
		var known *bloom.Filter[string]
		err := db.View(ctx, func(t *txn.Txn) (err error) {
			if t.Meta.Rows() > scanUpTo*l.total {
				return nil
			}
			if known, err = bloom.New[string](uint64(max(t.Meta.Rows(), 0)+l.total+1), 0.005); err != nil {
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
		for c, err := range l.chunks() {
			g := guess{Chunk: c}
			if known != nil {
				keys, g.maybe = keys[:0], make([]bool, len(c.Groups))
				for _, group := range c.Groups {
					keys = append(keys, group.Key)
				}
				known.MayContainAll(keys, g.maybe)
				known.AddAll(keys)
			}
			if !yield(g, err) {
				return
			}
		}
	}
}

// Load stores a loader's entries. For each chunk, decide gets the rows of its groups, as far as the entries need them,
// and sets each New. It may be run again; committed gets the result of the run that counted.
func Load[R any](ctx context.Context, j *Job, l *Loader,
	decide func(t *txn.Txn, c Chunk, rows []txn.Change) (R, error), committed func(R) error,
) error {
	type saved struct {
		result  R
		entries int
	}
	left := l.total
	j.Expect(left)
	defer j.Expect(0)
	return Each(ctx, j, l.guesses(ctx, j.DB), func(t *txn.Txn, g guess, careful bool) (s saved, err error) {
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
