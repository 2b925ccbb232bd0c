package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// pool lends out connections that keep their prepared statements. The last one returned is lent first, so that a
// quiet node warms one page cache and not eight.
type pool struct {
	dsn    string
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

func newPool(dsn string, size int) *pool {
	p := &pool{dsn: dsn, slots: make(chan struct{}, size), closed: make(chan struct{})}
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
	stmt, err := c.prepared(query)
	if err == nil {
		_, err = stmt.Exec(args...)
	}
	return err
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
