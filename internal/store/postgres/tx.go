package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dibs/dibs/internal/store"
)

// tx is a transaction that sends its statements with the next read or the commit, so that the write lock is held for
// few round trips.
type tx struct {
	ctx     context.Context
	conn    *pgx.Conn
	pending *pgx.Batch
	buffer  copyData
	meta    store.Meta
}

// beginWrite states all that our promises need, whatever the server's defaults. Without the timeouts, one stopped node
// would block every writer.
var beginWrite = []string{
	"BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE",
	`SELECT set_config('lock_timeout', '2500ms', true), set_config('idle_in_transaction_session_timeout', '2s', true),
		CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN set_config('synchronous_commit', 'on', true) END`,
}

func (s *Store) transact(ctx context.Context, fn func(*tx) error) error {
	return s.transactAs(ctx, beginWrite, fn)
}

func (s *Store) transactAs(ctx context.Context, begin []string, fn func(*tx) error) error {
	return s.with(ctx, func(c *pgx.Conn) error {
		t := &tx{ctx: ctx, conn: c, pending: &pgx.Batch{}}
		for _, statement := range begin {
			t.queue(statement)
		}
		err := fn(t)
		if err == nil {
			t.queue("COMMIT").Exec(committed)
			err = t.flush()
		}
		if err != nil && !c.IsClosed() && c.PgConn().TxStatus() != 'I' {
			_, _ = c.Exec(ctx, "ROLLBACK") // if it fails, the pool drops the connection
		}
		return err
	})
}

// committed notices a COMMIT that only ended a transaction which had failed.
func committed(tag pgconn.CommandTag) error {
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
	t.queue(query, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, into, fn)
		return err
	})
	return t.flush()
}

// abandon ends a scan by closing its connection: the polite way would read the rest of the table.
func (t *tx) abandon(cause error) error {
	_ = t.conn.Close(t.ctx)
	return cause
}
