package postgres

import "github.com/dibs/dibs/internal/store"

// scan streams a query's results as bytes, which are fn's only until it returns. NULL is nil.
func (t *tx) scan(query string, fn func(values [][]byte) error) error {
	const binary = 1
	if err := t.flush(); err != nil {
		return err
	}
	result := t.conn.PgConn().ExecParams(t.ctx, query, nil, nil, nil, []int16{binary})
	for result.NextRow() {
		if err := fn(result.Values()); err != nil {
			return t.abandon(err)
		}
	}
	_, err := result.Close()
	return err
}

func (t *tx) Owners(fn func(store.Link) error) error {
	return t.scan("SELECT id, key FROM dibs_owners", func(values [][]byte) error {
		return fn(store.Link{From: string(values[0]), To: string(values[1])})
	})
}
