package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strconv"
	"time"
)

// session is what is used of the driver's connection.
type session interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

// conn is a connection to a server that was found fit.
type conn struct {
	session
	server
	socket net.Conn
	host   int
	forget func() bool // undoes the closing of the socket when another host becomes the primary
	vetted time.Time
	broken bool

	// Parsing a state's query takes as long as running it, so the three that every check and write needs are prepared.
	prepared   map[string]driver.StmtQueryContext
	hasWritten bool // and so has prepared loadVariables
}

// IsValid keeps a connection whose state is in doubt from going back to the pool.
func (c *conn) IsValid() bool { return !c.broken && c.session.IsValid() }

func (c *conn) Close() error {
	if c.forget != nil {
		c.forget()
	}
	return c.session.Close()
}

// exec runs statements, up to the first that fails.
func (c *conn) exec(ctx context.Context, statements string) error {
	_, err := c.ExecContext(ctx, statements, nil)
	return err
}

// query runs statements as exec does, and calls fn with each row of each. With arguments it takes one statement, which
// stays prepared.
func (c *conn) query(ctx context.Context, statements string, fn func(values) error, args ...driver.Value) error {
	rows, err := c.send(ctx, statements, args)
	if err != nil {
		return err
	}
	return c.each(rows, fn)
}

func (c *conn) send(ctx context.Context, query string, args []driver.Value) (driver.Rows, error) {
	if len(args) == 0 {
		return c.QueryContext(ctx, query, nil)
	}
	if c.prepared[query] == nil {
		statement, err := c.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		c.prepared[query] = statement.(driver.StmtQueryContext)
	}
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return c.prepared[query].QueryContext(ctx, named)
}

func (c *conn) each(rows driver.Rows, fn func(values) error) (err error) {
	sets := rows.(driver.RowsNextResultSet)
	for err == nil {
		row := make(values, len(rows.Columns()))
		for err = rows.Next(row); err == nil; err = rows.Next(row) {
			if err := fn(row); err != nil {
				// The protocol cannot stop a result, and the rest of a scan may take an hour.
				defer time.AfterFunc(time.Second, func() { _ = c.socket.Close() }).Stop()
				c.broken = rows.Close() != nil || c.broken
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			err = sets.NextResultSet()
		}
	}
	closeErr := rows.Close()
	if errors.Is(err, io.EOF) {
		return closeErr
	}
	return err
}

// tidy runs statements that bring the session back to its usual state, or else gives the connection up.
func (c *conn) tidy(ctx context.Context, statements string) {
	c.broken = c.exec(ctx, statements) != nil || c.broken
}

// values is a row of a result. Its bytes are the driver's, until the next row.
type values []driver.Value

func (v values) bytes(i int) []byte {
	b, _ := v[i].([]byte)
	return b
}

func (v values) text(i int) string { return string(v.bytes(i)) }

// int returns zero for NULL.
func (v values) int(i int) int64 {
	switch n := v[i].(type) {
	case int64:
		return n
	case uint64:
		return int64(n)
	}
	n, _ := strconv.ParseInt(v.text(i), 10, 64)
	return n
}
