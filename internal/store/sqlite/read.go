package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// reading runs fn in a read transaction.
func (s *Store) reading(ctx context.Context, fn func(*view) error) error {
	if err := s.inPlace(); err != nil {
		return err
	}
	return s.readers.with(ctx, func(c *conn) error {
		if err := c.exec("BEGIN"); err != nil {
			return err
		}
		return c.finish(func() error {
			meta, err := c.meta()
			if err != nil {
				return err
			}
			return fn(&view{c, ctx, meta})
		})
	})
}

func (c *conn) meta() (m store.Meta, err error) {
	err = c.get("SELECT "+store.MetaColumns+" FROM dibs_meta", nil, m.Fields()...)
	m.Now = ledger.At(time.Now())
	return m, err
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, keys []string) (meta store.Meta, rows []ledger.Row, err error) {
	err = s.reading(ctx, func(v *view) error {
		meta = v.meta
		rows, err = v.Get(store.Live, keys)
		return err
	})
	return meta, rows, err
}

// Poll implements store.Store.
func (s *Store) Poll(ctx context.Context, seq int64) (meta store.Meta, entries []store.Entry, err error) {
	standing := s.lock.renew()
	err = s.reading(ctx, func(v *view) error {
		meta = v.meta
		var e store.Entry
		return v.each(`
			SELECT seq, token, reset, CASE WHEN seq > ?1 THEN keys END FROM dibs_log
			WHERE seq BETWEEN ?1 AND ?1 + ?2
				AND (seq <= ?1 + 1 OR start < (SELECT start FROM dibs_log WHERE seq = ?1 + 1) + ?3)
			ORDER BY seq`,
			[]any{seq, store.PollEntries, store.PollBytes}, []any{&e.Seq, &e.Token, &e.Reset, (*[]byte)(&e.Keys)},
			func() error {
				entries = append(entries, e)
				return nil
			})
	})
	meta.Leasing = standing.leasing(meta.Lease)
	return meta, entries, err
}

// View implements store.Store.
func (s *Store) View(ctx context.Context, fn func(store.View) error) error {
	return s.reading(ctx, func(v *view) error { return fn(v) })
}

type view struct {
	*conn
	ctx  context.Context
	meta store.Meta
}

func (v *view) Meta() store.Meta { return v.meta }

// Keys fetches a thousand keys as one value, since the driver's cost for each result is several times SQLite's.
func (v *view) Keys(fn func([]byte) error) error {
	const page = 1000
	after, compare := []byte{}, ">="
	for v.ctx.Err() == nil {
		var count int
		var sizes, keys []byte
		err := v.get(`SELECT count(*), group_concat(length(key)), CAST(group_concat(key, '') AS BLOB)
			FROM (SELECT key FROM dibs_names WHERE key `+compare+` ? ORDER BY key LIMIT ?)`,
			[]any{after, page}, &count, &sizes, &keys)
		if err != nil || count == 0 {
			return err
		}
		size := 0
		for _, digit := range append(sizes, ',') {
			if digit != ',' {
				size = size*10 + int(digit-'0')
				continue
			}
			if size > len(keys) {
				return fmt.Errorf("%w: a key is not stored as bytes", store.ErrDamaged)
			}
			after, keys, size = keys[:size], keys[size:], 0
			if err := fn(after); err != nil {
				return err
			}
		}
		compare = ">"
	}
	return v.ctx.Err()
}

func (v *view) Rows(fn func(ledger.Row) error) error {
	return v.eachRow("SELECT "+store.RowColumns+" FROM dibs_names", nil, func(row ledger.Row) error {
		if err := v.ctx.Err(); err != nil {
			return err
		}
		return fn(row)
	})
}

func (v *view) Owners(fn func(store.Link) error) error {
	var l store.Link
	return v.each("SELECT id, key FROM dibs_owners", nil, []any{&l.From, &l.To}, func() error {
		if err := v.ctx.Err(); err != nil {
			return err
		}
		return fn(l)
	})
}

func (c *conn) Rules() (r store.Rules, err error) {
	err = c.get("SELECT toml, key_version FROM dibs_rules", nil, &r.TOML, &r.KeyVersion)
	return r, err
}

func (c *conn) Get(t store.Tables, keys []string) (rows []ledger.Row, err error) {
	for chunk := range chunks(keys) {
		query := "SELECT " + store.RowColumns + " FROM " + t.Names + " WHERE key IN (" + repeat("?", len(chunk)) + ")"
		if rows, err = c.appendRows(rows, query, blobs(chunk)...); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (c *conn) Between(first, last string, limit int) ([]ledger.Row, error) {
	return c.appendRows(nil, "SELECT "+store.RowColumns+" FROM dibs_names WHERE key BETWEEN ? AND ? ORDER BY key LIMIT ?",
		[]byte(first), []byte(last), limit)
}

func (c *conn) Lapsed(t ledger.Time, limit int) ([]ledger.Row, error) {
	return c.appendRows(nil, "SELECT "+store.RowColumns+
		" FROM dibs_names WHERE role = 3 AND max(held_until, cooling_until) < ? LIMIT ?", int64(t), limit)
}

func (c *conn) Links(t store.LinkTable, from []string) (links []store.Link, err error) {
	var l store.Link
	for chunk := range chunks(slices.Compact(slices.Sorted(slices.Values(from)))) {
		query := "SELECT id, key FROM " + string(t) + " WHERE id IN (" + repeat("?", len(chunk)) + ")"
		err := c.each(query, blobs(chunk), []any{&l.From, &l.To}, func() error {
			links = append(links, l)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return links, nil
}

func (c *conn) appendRows(rows []ledger.Row, query string, args ...any) ([]ledger.Row, error) {
	err := c.eachRow(query, args, func(row ledger.Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func (c *conn) eachRow(query string, args []any, fn func(ledger.Row) error) error {
	var rec store.Record
	var name sql.NullString
	into := []any{&rec.Seq, &rec.Key, &name, &rec.Owner, &rec.Role, &rec.HeldUntil, &rec.CoolingUntil, &rec.Others}
	return c.each(query, args, into, func() error {
		rec.Name, rec.NameIsKey = name.String, !name.Valid
		row, err := rec.Row()
		if err != nil {
			return err
		}
		return fn(row)
	})
}
