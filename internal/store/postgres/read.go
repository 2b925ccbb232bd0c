package postgres

import (
	"context"
	"strings"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// Each is one statement, and so sees one state. Two that shared a snapshot would not: TRUNCATE ignores it.
var (
	readQuery = "SELECT m.*, " + rowSelect + " FROM (" + metaSelect + ") m LEFT JOIN dibs_names n ON n.key = ANY($1)"
	pollQuery = `SELECT m.*, coalesce(l.seq, 0), coalesce(l.token, 0), coalesce(l.reset, false), CASE WHEN l.seq > $1 THEN l.keys END
		FROM (` + metaSelect + `) m LEFT JOIN (
			SELECT seq, token, reset, keys FROM dibs_log WHERE seq BETWEEN $1 AND $1 + $2
				AND (seq <= $1 + 1 OR log_bytes <= (SELECT log_bytes FROM dibs_log WHERE seq = $1) + $3) ORDER BY seq
		) l ON true`
)

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, keys, names []string) (meta store.Meta, rows []ledger.Row, records []store.Record, err error) {
	err = s.briefly(ctx, func(t *tx) {
		if len(names) > 0 {
			queueList(t, &records, recordResult, "name = ANY($1)", byteas(names))
		}
		r := rowResult()
		t.queueMeta(&meta, readQuery, []any{byteas(keys)}, r.into, func() {
			if row := r.value(); row.Exists() {
				rows = append(rows, row)
			}
		})
	})
	if err != nil {
		return store.Meta{}, nil, nil, err
	}
	return meta, rows, records, nil
}

// Poll implements store.Store.
func (s *Store) Poll(ctx context.Context, seq int64) (meta store.Meta, entries []store.Entry, err error) {
	err = s.briefly(ctx, func(t *tx) {
		var e store.Entry
		into := []any{&e.Seq, &e.Token, &e.Reset, (*[]byte)(&e.Keys)}
		t.queueMeta(&meta, pollQuery, []any{seq, store.PollEntries, store.PollBytes}, into, func() {
			if e.Seq != 0 {
				entries = append(entries, e)
			}
		})
	})
	if err != nil {
		return store.Meta{}, nil, err
	}
	return meta, entries, nil
}

// beginView locks before it takes the snapshot, so that no table can be truncated in between.
var beginView = []string{
	"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
	"LOCK " + strings.Join(guarded, ", ") + " IN ACCESS SHARE MODE",
	noTimeouts,
}

// View implements store.Store.
func (s *Store) View(ctx context.Context, fn func(store.Reader) error) error {
	return s.transactAs(ctx, beginView, func(t *tx) (err error) {
		if t.meta, err = t.readMeta(); err != nil {
			return err
		}
		return fn(t)
	})
}
