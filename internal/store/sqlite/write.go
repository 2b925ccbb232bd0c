package sqlite

import (
	"context"
	"fmt"
	"iter"
	"math/bits"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
)

// The writer's page cache is large only while transactions of bulkRows or more follow each other.
const (
	smallCacheKiB = 6 << 10
	bulkCacheKiB  = 96 << 10
	bulkRows      = 4096
	bulkLinger    = 3 * time.Second
)

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, fn func(store.Tx) error) (meta store.Meta, err error) {
	err = s.use(ctx, s.writer, func(c *conn) error {
		t := &tx{reader: reader{conn: c, ctx: ctx}}
		defer func() {
			if t.bulk {
				s.shrink.Reset(bulkLinger)
			}
		}()
		return c.writing(ctx, func() error {
			if err := s.inPlace(); err != nil {
				return err
			}
			if t.meta, err = c.meta(); err != nil {
				return err
			}
			if err := fn(t); err != nil {
				return err
			}
			meta, err = c.meta()
			return err
		})
	})
	return meta, err
}

func (s *Store) shrinkCache() {
	_ = s.writer.with(context.Background(), func(c *conn) error { // fails once the store is closed
		return c.script(fmt.Sprintf("PRAGMA cache_size = -%d; PRAGMA shrink_memory", smallCacheKiB))
	})
}

// tx implements store.Tx. Its inserts say OR FAIL because the whole transaction is undone anyway: SQLite then keeps no
// journal for the statement.
type tx struct {
	reader
	bulk bool
}

func (t *tx) Apply(c *store.Changes) error {
	if !t.bulk && len(c.Insert)+len(c.Delete) >= bulkRows {
		t.bulk = true
		if err := t.script(fmt.Sprintf("PRAGMA cache_size = -%d", bulkCacheKiB)); err != nil {
			return err
		}
	}
	for _, step := range []func(*store.Changes) error{t.deleteUnchanged, t.drop, t.insert, t.trim} {
		if err := step(c); err != nil {
			return explain(err)
		}
	}
	return nil
}

func (t *tx) deleteUnchanged(c *store.Changes) error {
	remove := func(query, id string, seq int64) error {
		n, err := t.change(query, []byte(id), seq)
		if err == nil && n != 1 {
			return store.ErrConflict
		}
		return err
	}
	for i := range c.Delete {
		if err := remove("DELETE FROM dibs_names WHERE key = ? AND seq = ?", c.Delete[i].Key, c.Delete[i].Seq); err != nil {
			return err
		}
	}
	for _, r := range c.DeleteRecords {
		if err := remove("DELETE FROM dibs_state WHERE name = ? AND seq = ?", r.Name, r.Seq); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) drop(c *store.Changes) error {
	for _, r := range c.DropRecords {
		if err := t.exec("DELETE FROM dibs_state WHERE name >= ? AND name < ?", []byte(r.From), []byte(r.To)); err != nil {
			return err
		}
	}
	for _, key := range c.DropMembers {
		if err := t.exec("DELETE FROM dibs_members WHERE key = ?", []byte(key)); err != nil {
			return err
		}
	}
	for _, m := range c.DeleteMembers {
		err := t.exec("DELETE FROM dibs_members WHERE key = ? AND tag = ? AND owner = ?", []byte(m.Key), []byte(store.Tag(m.Member)), m.Owner)
		if err != nil {
			return err
		}
	}
	for _, e := range c.DeleteEvents {
		if err := t.exec("DELETE FROM dibs_history WHERE key = ? AND at = ? AND id = ?", []byte(e.Key), e.At, e.ID); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) insert(c *store.Changes) error {
	seq := t.meta.Head.Seq + 1
	if err := t.insertRows(c.Insert, seq); err != nil {
		return err
	}
	if err := t.insertRecords(c.InsertRecords, seq); err != nil {
		return err
	}
	if err := t.insertMembers(c.InsertMembers); err != nil {
		return err
	}
	return insertAll(t, "INSERT OR IGNORE INTO dibs_history", c.InsertEvents, func(args []any, e store.Event) []any {
		return append(args, []byte(e.Key), e.At, e.ID, e.Generation, e.Owner, e.Former, e.Detail)
	})
}

// insertAll inserts items, many in a statement. Bind appends one's values.
func insertAll[T any](t *tx, insert string, items []T, bind func([]any, T) []any) error {
	var args []any
	for chunk := range chunks(items) {
		args = args[:0]
		for _, item := range chunk {
			args = bind(args, item)
		}
		if err := t.exec(insert+" VALUES "+repeat("("+repeat("?", len(args)/len(chunk))+")", len(chunk)), args...); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) insertRows(rows []ledger.Row, seq int64) error {
	insert := "INSERT OR FAIL INTO dibs_names "
	if sabotage.NoConstraint {
		insert = "INSERT OR REPLACE INTO dibs_names "
	}
	plain := make([]*ledger.Row, 0, len(rows))
	var full []*ledger.Row
	for i := range rows {
		if f := store.Flatten(rows[i]); f.Plain() {
			plain = append(plain, &rows[i])
		} else {
			full = append(full, &rows[i])
		}
	}
	boxedSeq := any(seq)
	bind := func(args []any, f *store.Flat) []any {
		return append(args, []byte(f.Key), nullIf(f.NameIsKey, f.Name), f.Owner, boxedSeq)
	}
	err := insertAll(t, insert+"(key, name, owner, seq)", plain, func(args []any, row *ledger.Row) []any {
		f := store.Flatten(*row)
		return bind(args, &f)
	})
	if err != nil {
		return err
	}
	insert += "(key, name, owner, seq, role, held_until, cooling_until, ticket, chain, more)"
	return insertAll(t, insert, full, func(args []any, row *ledger.Row) []any {
		f := store.Flatten(*row)
		return append(bind(args, &f), f.Role, f.HeldUntil, f.CoolingUntil, nullIf(f.Ticket == "", f.Ticket), f.Chain, f.More)
	})
}

func nullIf(null bool, s string) any {
	if null {
		return nil
	}
	return s
}

func (t *tx) insertRecords(records []store.Record, seq int64) error {
	for _, r := range records { // one at a time, since each may have a megabyte
		if err := t.exec("INSERT OR FAIL INTO dibs_state VALUES (?, ?, ?)", []byte(r.Name), seq, r.Value); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) insertMembers(members []store.Member) error {
	return insertAll(t, "INSERT OR FAIL INTO dibs_members", members, func(args []any, m store.Member) []any {
		return append(args, []byte(m.Key), []byte(store.Tag(m.Member)), m.Owner, m.Role, m.Chain, m.Name)
	})
}

// trim looks no further than the first entry that is young enough, so that it need not read the whole log. An entry
// from the future, as after a step of the clock, does not count as one.
func (t *tx) trim(c *store.Changes) error {
	if c.TrimBefore == 0 && c.TrimBytes == 0 {
		return nil
	}
	return t.exec(`DELETE FROM dibs_log WHERE seq < ?4 AND seq <= (
		SELECT max(seq) FROM dibs_log WHERE (at < ?1 OR log_bytes < ?2) AND seq <= (
			SELECT min(seq) FROM dibs_log WHERE at BETWEEN ?1 AND ?3 AND log_bytes >= ?2 OR seq = +?4))`,
		c.TrimBefore, c.TrimBytes, t.meta.Now, t.meta.Head.Seq)
}

func (t *tx) Append(a *store.Append) error {
	m := &t.meta
	if m.Epoch != a.Epoch || a.Seal == nil && !m.Sealed() {
		return store.ErrConflict
	}
	if a.Seal != nil {
		if err := t.exec("UPDATE dibs_meta SET seal = ?", *a.Seal); err != nil {
			return err
		}
	}
	return t.exec("INSERT INTO dibs_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", m.Head.Seq+1, a.Token, m.Now, a.NextEpoch,
		m.Added+a.Delta.Added, m.Removed+a.Delta.Removed, m.Pending+a.Delta.Pending, m.LogBytes+a.Delta.LogBytes,
		a.Reset, a.Counts, []byte(a.Keys))
}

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
