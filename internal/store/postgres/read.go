package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// withMeta runs one statement, and so sees one state, whose results start with metaSelect and go on with into.
func (s *Store) withMeta(ctx context.Context, query string, args, into []any, fn func() error) (store.Meta, error) {
	var m metaRow
	fields := m.fields()
	metaFields := len(fields)
	fields = append(fields, into...)
	err := s.with(ctx, func(c *pgx.Conn) error {
		rows, _ := c.Query(ctx, query, args...) // ForEachRow reports the error
		_, err := pgx.ForEachRow(rows, fields, func() error {
			clear(fields[:metaFields]) // the same in every result
			return fn()
		})
		return err
	})
	if err != nil {
		return store.Meta{}, err
	}
	return m.result()
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, keys []string) (meta store.Meta, rows []ledger.Row, err error) {
	const query = "SELECT m.*, " + rowSelect + " FROM (SELECT " + metaSelect + " FROM dibs_meta LIMIT 1) m " +
		"LEFT JOIN dibs_names n ON n.key = ANY($1)"
	var r namesRow
	meta, err = s.withMeta(ctx, query, []any{byteas(keys)}, r.fields(), func() error { return r.send(collect(&rows)) })
	return meta, rows, err
}

// Poll implements store.Store.
func (s *Store) Poll(ctx context.Context, seq int64) (meta store.Meta, entries []store.Entry, err error) {
	const query = `SELECT m.*, coalesce(l.seq, 0), coalesce(l.token, 0), coalesce(l.reset, false),
			CASE WHEN l.seq > $1 THEN l.keys END
		FROM (SELECT ` + metaSelect + ` FROM dibs_meta LIMIT 1) m
		LEFT JOIN dibs_log l ON l.seq BETWEEN $1 AND $1 + $2
			AND (l.seq <= $1 + 1 OR l.start < (SELECT start FROM dibs_log WHERE seq = $1 + 1) + $3)
		ORDER BY l.seq`
	var e store.Entry
	into := []any{&e.Seq, &e.Token, &e.Reset, (*[]byte)(&e.Keys)}
	meta, err = s.withMeta(ctx, query, []any{seq, store.PollEntries, store.PollBytes}, into, func() error {
		if e.Seq != 0 {
			entries = append(entries, e)
		}
		return nil
	})
	return meta, entries, err
}

// View implements store.Store. The lock comes before the snapshot, so that the table cannot be swapped in between.
func (s *Store) View(ctx context.Context, fn func(store.View) error) error {
	return s.transactAs(ctx, []string{
		"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
		"LOCK dibs_meta, dibs_names IN ACCESS SHARE MODE",
		`SELECT set_config('enable_seqscan', 'on', true), set_config('statement_timeout', '0', true),
			set_config('idle_in_transaction_session_timeout', '0', true)`,
	}, func(t *tx) error {
		if err := t.readMeta(); err != nil {
			return err
		}
		return fn(t)
	})
}

func (t *tx) readMeta() (err error) {
	var m metaRow
	if err = t.get("SELECT "+metaSelect+" FROM dibs_meta", nil, m.fields()...); err == nil {
		t.meta, err = m.result()
	}
	return err
}

func (t *tx) Meta() store.Meta { return t.meta }

func (t *tx) Rules() (r store.Rules, err error) {
	err = t.get("SELECT toml, key_version FROM dibs_rules", nil, &r.TOML, &r.KeyVersion)
	return r, err
}

func (t *tx) Keys(fn func([]byte) error) error {
	return t.scan("SELECT key FROM dibs_names", func(values [][]byte) error { return fn(values[0]) })
}

func (t *tx) Rows(fn func(ledger.Row) error) error {
	var r namesRow
	rows, _ := t.conn.Query(t.ctx, "SELECT "+rowSelect+" FROM dibs_names n", pgx.QueryExecModeCacheDescribe)
	_, err := pgx.ForEachRow(rows, r.fields(), func() error {
		if err := r.send(fn); err != nil {
			return t.abandon(err)
		}
		return nil
	})
	return err
}

func (t *tx) rows(query string, args ...any) (rows []ledger.Row, err error) {
	var r namesRow
	err = t.each("SELECT "+rowSelect+" FROM "+query, args, r.fields(), func() error { return r.send(collect(&rows)) })
	return rows, err
}

func (t *tx) Get(tables store.Tables, keys []string) ([]ledger.Row, error) {
	return t.rows(tables.Names+" n WHERE key = ANY($1)", byteas(keys))
}

func (t *tx) Between(first, last string, limit int) ([]ledger.Row, error) {
	return t.rows("dibs_names n WHERE key BETWEEN $1 AND $2 ORDER BY key LIMIT $3", []byte(first), []byte(last), limit)
}

func (t *tx) Lapsed(before ledger.Time, limit int) ([]ledger.Row, error) {
	return t.rows("dibs_names n WHERE role = 3 AND "+freeAt+" < $1 LIMIT $2", int64(before), limit)
}

func (t *tx) Links(table store.LinkTable, from []string) (links []store.Link, err error) {
	var id, key []byte
	err = t.each("SELECT id, key FROM "+string(table)+" WHERE id = ANY($1)", []any{byteas(from)}, []any{&id, &key}, func() error {
		links = append(links, store.Link{From: string(id), To: string(key)})
		return nil
	})
	return links, err
}
