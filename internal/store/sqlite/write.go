package sqlite

import (
	"context"
	"database/sql"
	"iter"
	"math/bits"
	"strings"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// exclusively runs fn in a transaction that holds the write lock from its start.
func (s *Store) exclusively(ctx context.Context, fn func(*conn) error) error {
	return s.writer.with(ctx, func(c *conn) error {
		if err := whileBusy(ctx, func() error { return c.exec("BEGIN IMMEDIATE") }); err != nil {
			return err
		}
		return c.finish(func() error { return fn(c) })
	})
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, fn func(store.Tx) error) error {
	if err := s.inPlace(); err != nil {
		return err
	}
	err := s.exclusively(ctx, func(c *conn) error {
		meta, err := c.meta()
		if err != nil {
			return err
		}
		return fn(&tx{c, meta})
	})
	if err != nil {
		return err
	}
	return s.inPlace()
}

type tx struct {
	*conn
	meta store.Meta
}

func (t *tx) Meta() store.Meta { return t.meta }

// Insert says OR FAIL because the whole transaction is undone anyway: SQLite then keeps no journal for the statement.
func (t *tx) Insert(tables store.Tables, rows []ledger.Row) error {
	var args []any
	for chunk := range chunks(rows) {
		columns, width := store.Columns(chunk)
		args = args[:0]
		for _, row := range chunk {
			rec := store.Flatten(row)
			var name any
			if !rec.NameIsKey {
				name = rec.Name
			}
			if args = append(args, rec.Seq, []byte(rec.Key), name); width > 3 {
				args = append(args, rec.Owner)
			}
			if width > 4 {
				args = append(args, rec.Role, rec.HeldUntil, rec.CoolingUntil, sql.NullString{String: string(rec.Others), Valid: rec.Others != nil})
			}
		}
		query := "INSERT OR FAIL INTO " + tables.Names + " (" + columns + ") VALUES " + repeat("("+repeat("?", width)+")", len(chunk))
		if err := t.exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) Delete(tables store.Tables, keys []string) error {
	for chunk := range chunks(keys) {
		if err := t.exec("DELETE FROM "+tables.Names+" WHERE key IN ("+repeat("?", len(chunk))+")", blobs(chunk)...); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) Link(table store.LinkTable, links []store.Link) error {
	var args []any
	for chunk := range chunks(links) {
		args = args[:0]
		for _, l := range chunk {
			args = append(args, []byte(l.From), []byte(l.To))
		}
		if err := t.exec("INSERT OR IGNORE INTO "+string(table)+" VALUES "+repeat("(?,?)", len(chunk)), args...); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) Unlink(table store.LinkTable, links []store.Link) error {
	for _, l := range links {
		if err := t.exec("DELETE FROM "+string(table)+" WHERE id = ? AND key = ?", []byte(l.From), []byte(l.To)); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) Append(m store.Meta, e store.Entry) error {
	fields := m.Fields()
	if err := t.exec("UPDATE dibs_meta SET ("+store.MetaColumns+") = ("+repeat("?", len(fields))+")", fields...); err != nil {
		return err
	}
	return t.exec("INSERT INTO dibs_log VALUES (?, ?, ?, ?, ?, ?)", e.Seq, e.Token, int64(e.At), e.Offset, e.Reset, []byte(e.Keys))
}

func (t *tx) Trim(before ledger.Time, offset int64) error {
	return t.exec(`DELETE FROM dibs_log WHERE seq < (
		SELECT seq FROM dibs_log WHERE at >= ? AND start >= ? OR seq = ? ORDER BY seq LIMIT 1)`,
		int64(before), offset, t.meta.Head.Seq)
}

func (t *tx) SetRules(r store.Rules) error {
	return t.exec("UPDATE dibs_rules SET toml = ?, key_version = ?", r.TOML, r.KeyVersion)
}

func (t *tx) Shadow(step store.ShadowStep) error { return t.script(shadowSQL(step)) }

// chunks cuts items into pieces whose sizes are powers of two, so that a few prepared statements serve any number.
func chunks[T any](items []T) iter.Seq[[]T] {
	const largest = 128
	return func(yield func([]T) bool) {
		for len(items) > 0 {
			n := min(largest, 1<<(bits.Len(uint(len(items)))-1))
			if !yield(items[:n]) {
				return
			}
			items = items[n:]
		}
	}
}

func repeat(placeholder string, n int) string {
	return placeholder + strings.Repeat(","+placeholder, n-1)
}

func blobs(keys []string) []any {
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = []byte(key)
	}
	return args
}
