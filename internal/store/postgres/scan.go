package postgres

import "github.com/jackc/pgx/v5"

// readInOrderOfPages chooses, for the transaction, between the plans for much of a table ($1) and the usual ones.
const readInOrderOfPages = `SELECT set_config('enable_seqscan', $1::bool::text, true),
	set_config('enable_bitmapscan', $1::text, true), set_config('enable_indexscan', (NOT $1)::text, true)`

// wholesale runs a query that may read much of a table, and whose plan must not be kept.
func (t *tx) wholesale(run func() error) error {
	t.queue(readInOrderOfPages, true)
	if err := t.flush(); err != nil {
		return err
	}
	defer t.queue(readInOrderOfPages, false)
	return run()
}

// stream is each for any number of results.
func (t *tx) stream(query string, args, into []any, fn func() error) error {
	return t.wholesale(func() error {
		rows, _ := t.conn.Query(t.ctx, query, append([]any{pgx.QueryExecModeCacheDescribe}, args...)...) // ForEachRow reports the error
		_, err := pgx.ForEachRow(rows, into, func() error { return t.abandonOn(fn()) })
		return err
	})
}

// scan streams a query's results as bytes, which are fn's only until it returns. NULL is nil.
func (t *tx) scan(query string, fn func(values [][]byte) error) error {
	return t.wholesale(func() error {
		result := t.conn.PgConn().ExecParams(t.ctx, query, nil, nil, nil, []int16{pgx.BinaryFormatCode})
		for result.NextRow() {
			if err := fn(result.Values()); err != nil {
				return t.abandonOn(err)
			}
		}
		_, err := result.Close()
		return err
	})
}

// abandonOn ends a scan after an error by closing its connection: the polite way would read the rest of the table.
func (t *tx) abandonOn(err error) error {
	if err != nil {
		_ = t.conn.Close(t.ctx)
	}
	return err
}
