//go:build linux

package faulttest

import (
	"context"
	"database/sql"
	"errors"
)

const databaseName = "names"

// database is the server under a cluster, and all that depends on its dialect. It also has the application's table.
// Its methods fail the test.
type database interface {
	// port is that of the present primary. After a change of primary, call the cluster's redirect.
	port() int
	// url is the address that dibs is given, for the server behind a port.
	url(port int) string
	// source is the same for database/sql, as the application and the test itself use it.
	source(port int) (driver, dsn string)

	// lockHolders is a query for the client ports of those of dibs's connections that have the write lock, and wait for
	// their next statement.
	lockHolders() string
	// tamper runs a statement on dibs's tables in a way that the nodes cannot notice.
	tamper(statement string)
	// literal writes bytes in SQL.
	literal([]byte) string
	// blockReports makes writes to dibs_reports fail at once, and lets it be read. A wait would cost nodes their connections.
	blockReports() (undo func())

	// crash ends the server abruptly, calls meanwhile, and has it recover.
	crash(meanwhile func())
	// dump saves the database, and returns a function that loads that in its place while it is in use.
	dump() (restore func())
	// faults are those that only this kind of server has, such as its failover.
	faults() []fault
}

// A server makes an empty database. It skips the test if its programs are missing.
type server func(*cluster) database

// connect runs fn with a handle of its own, since none would outlive the next fault.
func (c *cluster) connect(fn func(context.Context, *sql.DB) error) error {
	db, err := sql.Open(c.db.source(c.db.port()))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return errors.Join(fn(ctx, db), db.Close())
}

func (c *cluster) exec(statement string) {
	c.t.Helper()
	c.must(c.connect(func(ctx context.Context, db *sql.DB) error {
		_, err := db.ExecContext(ctx, statement)
		return err
	}))
}

// each scans every result of a query into into, and calls fn.
func (c *cluster) each(query string, fn func(), into ...any) {
	c.t.Helper()
	c.must(c.connect(func(ctx context.Context, db *sql.DB) error {
		rows, err := db.QueryContext(ctx, query)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := rows.Scan(into...); err != nil {
				return err
			}
			fn()
		}
		return rows.Err()
	}))
}

// value returns the one result of a query, or zero if it has none.
func value[T any](c *cluster, query string) (v T) {
	c.t.Helper()
	c.each(query, func() {}, &v)
	return v
}

func (c *cluster) head() int64 { return value[int64](c, "SELECT max(seq) FROM dibs_log") }
