package namequery

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"

	"github.com/dibs/dibs/internal/dburl"
)

// driverResult reads from a driver directly, which spares the locks and copies of database/sql.
type driverResult struct {
	rows   driver.Rows
	labels []string
	types  []string // in the database's words
	values []driver.Value
	close  func()
}

// connection is what both drivers' connections can do.
type connection interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
}

func openMySQL(ctx context.Context, address, query string) (Result, error) {
	conn, err := dialMySQL(ctx, address)
	if err != nil {
		return nil, err
	}
	// The session is read-only too, since DDL would end the transaction. The server's patience covers a long sort.
	r, err := start(ctx, conn, query, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
		"SET SESSION net_write_timeout = 3600, sql_select_limit = 18446744073709551615", "START TRANSACTION WITH CONSISTENT SNAPSHOT")
	if err != nil {
		return nil, err
	}
	for i := range r.types {
		r.types[i] = r.rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
	}
	r.close = func() {
		_ = conn.Close() // first, or the rows that are left would be read
		_ = r.rows.Close()
	}
	return r, nil
}

// dialMySQL connects to the first host that answers.
func dialMySQL(ctx context.Context, address string) (connection, error) {
	configs, err := dburl.ParseMySQL(address)
	if err != nil {
		return nil, err
	}
	var failures error
	for _, c := range configs {
		c.Passwd = cmp.Or(c.Passwd, os.Getenv("MYSQL_PWD"))
		c.MultiStatements, c.AllowAllFiles, c.ParseTime = false, false, false
		if err := c.Apply(mysql.Charset("utf8mb4", "")); err != nil {
			return nil, err
		}
		connector, err := mysql.NewConnector(c)
		if err != nil {
			return nil, err
		}
		dialing, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, connectTimeout))
		conn, err := connector.Connect(dialing)
		cancel()
		if err == nil {
			return conn.(connection), nil
		}
		failures = errors.Join(failures, fmt.Errorf("cannot connect to %s: %w", c.Addr, err))
	}
	return nil, failures
}

func openSQLite(ctx context.Context, path, query string) (Result, error) {
	// As in the store: with POSIX locks, closing this file could drop the locks of another connection to it.
	_, _ = sqlite.OFDLocking(true)
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("cannot open the SQLite file: %w", errors.Unwrap(err))
	}
	// Without _dqs=0, a mistyped "column" is a string, and every user gets that for a name.
	conn, err := new(sqlite.Driver).Open(dburl.SQLiteURI(path, url.Values{
		"mode": {"ro"}, "_dqs": {"0"}, "_pragma": {"busy_timeout(10000)", "query_only(1)"},
	}))
	if err != nil {
		return nil, fmt.Errorf("cannot open the SQLite file: %w", err)
	}
	// The driver would run several statements, and give only the last one's rows. A subquery must be a single SELECT.
	r, err := start(ctx, conn.(connection), query, "BEGIN", "SELECT 1 FROM (\n"+query+"\n) WHERE 0")
	if err != nil {
		return nil, err
	}
	r.close = func() {
		_ = r.rows.Close()
		_ = conn.Close()
	}
	return r, nil
}

// start runs the query after some other statements. It closes the connection if one fails.
func start(ctx context.Context, conn connection, query string, before ...string) (_ *driverResult, err error) {
	for i := 0; i < len(before) && err == nil; i++ {
		_, err = conn.ExecContext(ctx, before[i], nil)
	}
	r := new(driverResult)
	if err == nil {
		r.rows, err = conn.QueryContext(ctx, query, nil)
	}
	if err != nil {
		_ = conn.Close()
		return nil, errQuery(err)
	}
	r.labels = r.rows.Columns()
	r.types, r.values = make([]string, len(r.labels)), make([]driver.Value, len(r.labels))
	return r, nil
}

func (r *driverResult) Labels() []string { return r.labels }

func (r *driverResult) Next() error {
	err := r.rows.Next(r.values)
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return errQuery(err)
}

func (r *driverResult) Text(column int) string {
	switch v := r.values[column].(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		if r.types[column] == "BINARY" {
			v = bytes.TrimRight(v, "\x00") // its padding
		}
		return string(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case float32:
		return strconv.FormatFloat(float64(v), 'f', -1, 32)
	default:
		return fmt.Sprint(v)
	}
}

func (r *driverResult) ID(column int) string {
	if id, ok := r.values[column].([]byte); ok {
		switch r.types[column] {
		case "BINARY":
			return binaryID(id)
		case "", "VARBINARY", "BLOB", "TINYBLOB", "MEDIUMBLOB", "LONGBLOB": // applications keep text in these too
			if slices.ContainsFunc(id, func(c byte) bool { return c < ' ' || c > '~' }) {
				return binaryID(id)
			}
		}
	}
	return r.Text(column)
}

func (r *driverResult) Close() { r.close() }
