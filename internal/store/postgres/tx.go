package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dibs/dibs/internal/store"
)

// tx is a transaction that sends its statements with the next read or the commit, so that the write lock is held for
// few round trips.
type tx struct {
	ctx     context.Context
	store   *Store
	conn    *pgx.Conn
	pending *pgx.Batch

	// meta is read only if something is sent before the commit. Until then, metaAt is its query's place in pending.
	meta   store.Meta
	metaAt int
	// appended is the state after Append, once that has been sent.
	appended *store.Meta
}

// begin never says READ WRITE, which would get past the setting that fences a server.
const begin = "BEGIN ISOLATION LEVEL READ COMMITTED"

// beginWrite states all that our promises need, whatever the server's defaults. Without the timeouts, one stopped node
// would block every writer.
var beginWrite = []string{
	begin,
	`SELECT set_config('` + passGuards + `', 'on', true), set_config('client_min_messages', 'warning', true),
		set_config('lock_timeout', '2500ms', true), set_config('idle_in_transaction_session_timeout', '2s', true),
		CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN set_config('synchronous_commit', 'on', true) END`,
}

// noTimeouts lets a transaction take hours. Servers before 17 have no transaction_timeout.
const noTimeouts = `SELECT set_config('statement_timeout', '0', true), set_config('lock_timeout', '0', true),
	set_config('idle_in_transaction_session_timeout', '0', true),
	CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL THEN set_config('transaction_timeout', '0', true) END`

func (s *Store) transact(ctx context.Context, fn func(*tx) error) error {
	return s.transactAs(ctx, beginWrite, fn)
}

// briefly runs the statements that fn queues in one round trip.
func (s *Store) briefly(ctx context.Context, fn func(*tx)) error {
	var opening []string
	if s.stateless {
		opening = []string{begin}
	}
	return s.transactAs(ctx, opening, func(t *tx) error {
		fn(t)
		return nil
	})
}

// transactAs runs fn after the opening statements. The first is a BEGIN; with none, each round trip is a transaction.
func (s *Store) transactAs(ctx context.Context, opening []string, fn func(*tx) error) error {
	return s.with(ctx, func(c *pgx.Conn) error {
		t := &tx{ctx: ctx, store: s, conn: c, pending: &pgx.Batch{}}
		for i, statement := range opening {
			t.queue(statement)
			if i == 0 && s.stateless {
				// A query would take the snapshot, which View must not do before it has its locks.
				t.queue("SET LOCAL search_path = " + s.pinnedPath())
			}
		}
		if s.stateless {
			t.queue(pin, s.pinnedPath(), true)
		}
		err := fn(t)
		if err == nil {
			if t.metaAt = 0; opening != nil {
				t.queue("COMMIT").Exec(t.committed)
			}
			err = t.flush()
		}
		if err != nil && !c.IsClosed() && c.PgConn().TxStatus() != 'I' {
			_, _ = c.Exec(ctx, "ROLLBACK") // if it fails, the pool drops the connection
		}
		return err
	})
}

// unreplicated is set among a connection's CustomData when its commit has stopped waiting for the standby.
const unreplicated = "dibs.unreplicated"

// noteUnreplicated knows the warning by its source, since it has no code and its text may be translated.
func noteUnreplicated(next pgconn.NoticeHandler) pgconn.NoticeHandler {
	return func(c *pgconn.PgConn, n *pgconn.Notice) {
		if n.Routine == "SyncRepWaitForLSN" {
			c.CustomData()[unreplicated] = true
		}
		if next != nil {
			next(c, n)
		}
	}
}

// committed notices a COMMIT that only ended a transaction which had failed, or that did half its work.
func (t *tx) committed(tag pgconn.CommandTag) error {
	if data := t.conn.PgConn().CustomData(); data[unreplicated] != nil {
		delete(data, unreplicated)
		return errUnreplicated
	}
	if tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return nil
}

func (t *tx) queue(query string, args ...any) *pgx.QueuedQuery {
	return t.pending.Queue(query, args...)
}

func (t *tx) flush() error {
	batch := t.pending
	if batch.Len() == 0 {
		return nil
	}
	if t.metaAt > 0 {
		later := slices.Clone(batch.QueuedQueries[t.metaAt:])
		batch.QueuedQueries, t.metaAt = batch.QueuedQueries[:t.metaAt], 0
		t.queueMeta(&t.meta, metaSelect, nil, nil, nil)
		batch.QueuedQueries = append(batch.QueuedQueries, later...)
	}
	t.pending = &pgx.Batch{}
	return t.conn.SendBatch(t.ctx, batch).Close()
}

// script runs statements without parameters at once.
func (t *tx) script(statements string) error {
	if err := t.flush(); err != nil {
		return err
	}
	_, err := t.conn.Exec(t.ctx, statements)
	return err
}

func (t *tx) get(query string, args []any, into ...any) error {
	t.queue(query, args...).QueryRow(func(row pgx.Row) error { return row.Scan(into...) })
	return t.flush()
}

// each scans every result into into, and calls fn.
func (t *tx) each(query string, args, into []any, fn func() error) error {
	t.queueEach(query, args, into, fn)
	return t.flush()
}

func (t *tx) queueEach(query string, args, into []any, fn func() error) {
	t.queue(query, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, into, fn)
		return err
	})
}
