package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/dibs/dibs/internal/dburl"
	"github.com/dibs/dibs/internal/store"
)

// lockWait bounds the wait for another process's write transaction.
const lockWait = 10 * time.Second

// pool lends out connections that keep their prepared statements. The last one returned is lent first, so that a
// quiet node warms one page cache and not eight.
type pool struct {
	dsn    string
	guard  func() error // may refuse a new connection
	slots  chan struct{}
	closed chan struct{}
	close  func() error // waits until every connection is back

	mu   sync.Mutex
	idle []*conn
}

type conn struct {
	db    *sql.DB
	sql   *sql.Conn
	stmts map[string]*sql.Stmt
}

// newPool makes a pool for the file at an absolute path, which it never creates.
func newPool(path string, size int, guard func() error, pragmas ...string) *pool {
	dsn := dburl.SQLiteURI(path, url.Values{"mode": {"rw"}, "_pragma": pragmas})
	p := &pool{dsn: dsn, guard: guard, slots: make(chan struct{}, size), closed: make(chan struct{})}
	p.close = sync.OnceValue(p.drain)
	return p
}

func (p *pool) with(ctx context.Context, fn func(*conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-p.closed:
		return errors.New("the database is closed")
	case <-ctx.Done():
		return ctx.Err()
	}
	c, err := p.take()
	if err != nil {
		return explain(err)
	}
	defer p.put(c)
	return explain(fn(c))
}

func (p *pool) take() (*conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c, nil
	}
	if err := p.guard(); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", p.dsn)
	if err != nil {
		return nil, err
	}
	c, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &conn{db: db, sql: c, stmts: map[string]*sql.Stmt{}}, nil
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
}

// drain keeps every slot. It first turns away those who wait, since one of them may hold a connection already.
func (p *pool) drain() (err error) {
	close(p.closed)
	for range cap(p.slots) {
		p.slots <- struct{}{}
	}
	for _, c := range p.idle {
		for _, stmt := range c.stmts {
			err = errors.Join(err, stmt.Close())
		}
		err = errors.Join(err, c.sql.Close(), c.db.Close())
	}
	return err
}

// Statements get no context: they never wait for a network, and watching one would cost a goroutine each.

func (c *conn) prepared(query string) (*sql.Stmt, error) {
	stmt := c.stmts[query]
	if stmt == nil {
		var err error
		if stmt, err = c.sql.PrepareContext(context.Background(), query); err != nil {
			return nil, err
		}
		c.stmts[query] = stmt
	}
	return stmt, nil
}

// script runs statements that are not worth keeping.
func (c *conn) script(statements string) error {
	_, err := c.sql.ExecContext(context.Background(), statements)
	return err
}

func (c *conn) exec(query string, args ...any) error {
	_, err := c.change(query, args...)
	return err
}

// change is exec, and returns the number of rows that it changed.
func (c *conn) change(query string, args ...any) (int64, error) {
	stmt, err := c.prepared(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c *conn) get(query string, args []any, into ...any) error {
	stmt, err := c.prepared(query)
	if err != nil {
		return err
	}
	return stmt.QueryRow(args...).Scan(into...)
}

// each scans every result into into, and calls fn.
func (c *conn) each(query string, args, into []any, fn func() error) error {
	stmt, err := c.prepared(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := fn(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// finish ends the transaction that is open: it commits if fn succeeds, and rolls back otherwise.
func (c *conn) finish(fn func() error) (err error) {
	committed := false
	defer func() {
		if !committed {
			_ = c.exec("ROLLBACK") // fails only where SQLite has rolled back by itself
		}
	}()
	if err = fn(); err == nil {
		err = c.exec("COMMIT")
	}
	committed = err == nil
	return err
}

// reading runs fn in a read transaction.
func (c *conn) reading(fn func() error) error {
	if err := c.exec("BEGIN"); err != nil {
		return err
	}
	return c.finish(fn)
}

// writing runs fn in a transaction that holds the write lock from its start.
func (c *conn) writing(ctx context.Context, fn func() error) error {
	if err := whileBusy(ctx, func() error { return c.exec("BEGIN IMMEDIATE") }); err != nil {
		return err
	}
	return c.finish(fn)
}

// waiting runs fn with SQLite's own wait for locks, on a connection that otherwise has none.
func (c *conn) waiting(d time.Duration, fn func() error) error {
	if err := c.script(fmt.Sprint("PRAGMA busy_timeout = ", d.Milliseconds())); err != nil {
		return err
	}
	return errors.Join(fn(), c.script("PRAGMA busy_timeout = 0"))
}

// whileBusy retries every millisecond. SQLite's own handler backs off to 100 ms, and so would miss the short pauses
// that an import leaves for other writers.
func whileBusy(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(lockWait)
	for {
		err := try()
		if !busy(err) {
			return err
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return store.ErrLocked
		}
		time.Sleep(time.Millisecond)
	}
}

func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}

func busy(err error) bool { return code(err)&0xff == lib.SQLITE_BUSY }

var errNotDatabase = fmt.Errorf("not a SQLite database, or %w", store.ErrDamaged)

// explain gives the errors that callers tell apart their names.
func explain(err error) error {
	switch c := code(err); {
	case c&0xff == lib.SQLITE_NOTADB:
		return errNotDatabase
	case c&0xff == lib.SQLITE_CORRUPT:
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	case c == lib.SQLITE_CONSTRAINT_PRIMARYKEY:
		return store.ErrConflict
	}
	return err
}
