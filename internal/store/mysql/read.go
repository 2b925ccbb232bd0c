package mysql

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"slices"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// recordKind is the first column of a record among rows, which have their role there.
const recordKind = -2

// Read implements store.Store. It is one statement, which sees one state.
func (s *Store) Read(ctx context.Context, keys, names []string) (meta store.Meta, rows []ledger.Row, records []store.Record, err error) {
	switch {
	case len(keys) == 1 && len(names) == 0:
		meta, rows, err = s.readOne(ctx, keys[0])
		return meta, rows, nil, err
	case len(keys)+len(names) > maxList:
		return s.readMany(ctx, keys, names)
	}
	query := []byte(selectState + ", NULL, NULL, 0, 0, 0, 0, 0" + stateTables)
	if len(keys) > 0 {
		query = appendBound(query, " UNION ALL "+selectKeys, keys)
	}
	if len(names) > 0 {
		query = appendBound(query, " UNION ALL "+selectNamed, names)
	}
	err = s.pool.quick(ctx, func(ctx context.Context, c *conn) (err error) {
		rows, records = nil, nil
		meta, err = c.withMeta(ctx, string(query), func(v values) {
			if v.int(0) == recordKind {
				records = append(records, v.record())
			} else {
				rows = append(rows, v.row())
			}
		})
		return err
	})
	return meta, rows, records, err
}

// readOne is Read for a lone check or claim, in two thirds of the time.
func (s *Store) readOne(ctx context.Context, key string) (meta store.Meta, rows []ledger.Row, err error) {
	const query = selectState + ", o.role, o.k, o.name, o.owner, o.ticket, o.chain, o.more, o.held_until, o.cooling_until, o.seq" +
		stateTables + " LEFT JOIN dibs_names o ON o.k = ?"
	err = s.pool.quick(ctx, func(ctx context.Context, c *conn) error {
		metaErr := errNoMeta
		err := c.query(ctx, query, func(v values) error {
			meta, metaErr = c.meta(v)
			rows = nil
			if row := v[3:]; row.int(0) > 0 {
				rows = []ledger.Row{row.row()}
			}
			return nil
		}, key)
		return cmp.Or(err, metaErr)
	})
	return meta, rows, err
}

// readMany is Read for more than one statement can ask for.
func (s *Store) readMany(ctx context.Context, keys, names []string) (meta store.Meta, rows []ledger.Row, records []store.Record, err error) {
	err = s.view(ctx, func(r *reader) (err error) {
		meta = r.meta
		if rows, err = r.Get(keys); err != nil {
			return err
		}
		records, err = among(r, selectNamed, names, values.record)
		return err
	})
	return meta, rows, records, err
}

// Poll implements store.Store. The keys have a subquery, so that the server does not load those past the cut.
func (s *Store) Poll(ctx context.Context, seq int64) (meta store.Meta, entries []store.Entry, err error) {
	const query = selectState + ", 0, 0" + stateTables + ` UNION ALL
		SELECT reset, NULL, IF(seq > ?, (SELECT changed FROM dibs_log WHERE seq = l.seq), NULL), seq, token
		FROM dibs_log l WHERE seq BETWEEN ? AND ?
		AND (seq <= ? OR key_bytes <= ? + (SELECT key_bytes FROM dibs_log WHERE seq >= ? ORDER BY seq LIMIT 1))`
	err = s.pool.quick(ctx, func(ctx context.Context, c *conn) (err error) {
		entries = nil
		meta, err = c.withMeta(ctx, query, func(v values) {
			entries = append(entries, store.Entry{
				Cursor: store.Cursor{Seq: v.int(3), Token: v.int(4)}, Keys: append([]byte(nil), v.bytes(2)...), Reset: v.int(0) != 0,
			})
		}, seq, seq, seq+store.PollEntries-1, seq+1, int64(store.PollBytes), seq)
		return err
	})
	slices.SortFunc(entries, func(a, b store.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return meta, entries, err
}

// withMeta runs statements that select a state, and gives their other rows to fn.
func (c *conn) withMeta(ctx context.Context, statements string, fn func(values), args ...driver.Value) (meta store.Meta, err error) {
	metaErr := errNoMeta
	err = c.query(ctx, statements, func(v values) error {
		if v.int(0) == stateKind {
			meta, metaErr = c.meta(v)
		} else {
			fn(v)
		}
		return nil
	}, args...)
	return meta, cmp.Or(err, metaErr)
}

// View implements store.Store.
func (s *Store) View(ctx context.Context, fn func(store.Reader) error) error {
	return s.view(ctx, func(r *reader) error { return fn(r) })
}

func (s *Store) view(ctx context.Context, fn func(*reader) error) error {
	for tries := 0; ; tries++ {
		again := false
		err := s.pool.use(ctx, func(c *conn) error {
			defer c.tidy(ctx, "ROLLBACK;"+usualPatience)
			// The first read takes the snapshot, and keeps a restore from starting.
			meta, err := c.withMeta(ctx, viewPatience+`; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
				START TRANSACTION READ ONLY;`+selectState+stateTables, nil)
			if err != nil {
				again = lost(err)
				return err
			}
			return fn(&reader{meta: meta, query: func(query string, fn func(values) error) error { return c.query(ctx, query, fn) }})
		})
		if !again || tries == maxConns {
			return err
		}
	}
}

func (v values) row() ledger.Row {
	f := store.Flat{
		Role: v.int(0), Key: v.text(1), Name: v.text(2), NameIsKey: v[2] == nil, Owner: v.text(3), Ticket: v.text(4),
		Chain: v.int(5), More: v.int(6), HeldUntil: v.int(7), CoolingUntil: v.int(8), Seq: v.int(9),
	}
	return f.Row()
}

func (v values) record() store.Record {
	return store.Record{Name: v.text(1), Value: bytes.Clone(v.bytes(2)), Seq: v.int(9)}
}

func (v values) member() ledger.Member {
	return ledger.Member{Name: v.text(1), Owner: v.text(2), Role: ledger.Role(v.int(3)), Chain: v.int(4)}
}

func (v values) event() store.Event {
	return store.Event{
		Key: v.text(0), At: v.time(1), ID: v.int(2), Generation: v.int(3), Owner: v.text(4), Former: v.text(5), Detail: v.text(6),
	}
}
