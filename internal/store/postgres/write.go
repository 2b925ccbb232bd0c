package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dibs/dibs/internal/store"
)

// Write implements store.Store. The lock on the meta row comes first, as any other order deadlocks, and in a statement
// of its own, so that the clock and all else are read after the wait. A lock makes no new version of the row.
func (s *Store) Write(ctx context.Context, fn func(store.Tx) error) (store.Meta, error) {
	for retried := false; ; retried = true {
		var after *store.Meta
		locked := false
		err := s.transact(ctx, func(t *tx) error {
			t.queue("SELECT FROM dibs_meta WHERE one FOR UPDATE").Exec(func(pgconn.CommandTag) error {
				locked = true
				return nil
			})
			t.metaAt = t.pending.Len()
			if err := fn(t); err != nil {
				return err
			}
			if after = t.appended; after != nil {
				return nil
			}
			t.metaAt = 0
			meta, err := t.readMeta()
			after = &meta
			return err
		})
		if err == nil {
			return *after, nil
		}
		if locked || retried || !errors.Is(err, store.ErrLocked) {
			return store.Meta{}, err
		}
		s.evictStalledWriter(ctx)
	}
}

// evictStalledWriter ends the session of a node that stopped in the middle of a statement, such as a COPY, where no
// timeout of the server's reaches it. It works on sessions of our own role, and otherwise changes nothing.
func (s *Store) evictStalledWriter(ctx context.Context) {
	_ = s.briefly(ctx, func(t *tx) {
		t.queue(`SELECT pg_terminate_backend(a.pid) FROM pg_stat_activity a
			WHERE a.datname = current_database() AND a.usename = current_user AND a.wait_event_type = 'Client'
				AND a.application_name = current_setting('application_name')
				AND a.state_change < clock_timestamp() - interval '2 seconds'
				AND a.pid IN (SELECT pid FROM pg_locks WHERE relation = 'dibs_meta'::regclass AND mode = 'RowShareLock')`)
	})
}

// appendQuery returns the state before the entry. The outer join makes it fail when there is no state at all.
var appendQuery = `WITH m AS (` + metaSelect + `), e AS (
		INSERT INTO dibs_log (seq, token, at, reset, keys, counts, epoch, added, removed, pending, log_bytes)
		SELECT seq + 1, $1, now, $2, $3, $4, $5, added + $6, removed + $7, pending + $8, log_bytes + $9
		FROM (SELECT) always LEFT JOIN m ON true WHERE dibs_require(` + sound + ` AND epoch = $10 AND (stamp = seal OR $11))
	) SELECT * FROM m`

func (t *tx) Append(a *store.Append) error {
	if a.Seal != nil {
		t.queue("UPDATE dibs_meta SET seal = $1 WHERE one", *a.Seal)
	}
	m, token, epoch, d := new(store.Meta), a.Token, a.NextEpoch, a.Delta
	args := []any{token, a.Reset, []byte(a.Keys), a.Counts, epoch, d.Added, d.Removed, d.Pending, d.LogBytes, a.Epoch, a.Seal != nil}
	t.queueMeta(m, appendQuery, args, nil, func() {
		m.Head, m.Epoch = store.Cursor{Seq: m.Head.Seq + 1, Token: token}, epoch
		m.Totals = store.Totals{
			Added: m.Added + d.Added, Removed: m.Removed + d.Removed, Pending: m.Pending + d.Pending, LogBytes: m.LogBytes + d.LogBytes,
		}
	})
	t.appended = m
	return nil
}
