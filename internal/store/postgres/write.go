package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// Write implements store.Store. The lock on the meta row comes first, as any other order deadlocks, and in a statement
// of its own, so that the clock and all else are read after the wait.
func (s *Store) Write(ctx context.Context, fn func(store.Tx) error) error {
	for retried := false; ; retried = true {
		locked := false
		err := s.transact(ctx, func(t *tx) error {
			t.queue("SELECT FROM dibs_meta FOR UPDATE")
			if err := t.readMeta(); err != nil {
				return err
			}
			locked = true
			return fn(t)
		})
		if locked || retried || !errors.Is(err, store.ErrLocked) {
			return err
		}
		s.evictStalledWriter(ctx)
	}
}

// evictStalledWriter ends the session of a node that stopped in the middle of a statement, such as a COPY, where no
// timeout of the server's reaches it. It works on sessions of our own role, and otherwise changes nothing.
func (s *Store) evictStalledWriter(ctx context.Context) {
	_ = s.with(ctx, func(c *pgx.Conn) error {
		_, err := c.Exec(ctx, `SELECT pg_terminate_backend(a.pid) FROM pg_stat_activity a
			WHERE a.datname = current_database() AND a.usename = current_user AND a.wait_event_type = 'Client'
				AND a.application_name = current_setting('application_name')
				AND a.state_change < clock_timestamp() - interval '2 seconds'
				AND a.pid IN (SELECT pid FROM pg_locks WHERE relation = 'dibs_meta'::regclass AND mode = 'RowShareLock')`)
		return err
	})
}

// copyFrom is the number of rows from which COPY repays its round trips.
const copyFrom = 256

func (t *tx) Insert(tables store.Tables, rows []ledger.Row) error {
	if len(rows) == 0 {
		return nil
	}
	if len(rows) >= copyFrom {
		return t.copyRows(tables, rows)
	}
	var keys, others [][]byte
	var names, owners []string
	var nameIsKey []bool
	var roles, held, cooling, seqs []int64
	for _, row := range rows {
		r := store.Flatten(row)
		keys, names, nameIsKey = append(keys, []byte(r.Key)), append(names, r.Name), append(nameIsKey, r.NameIsKey)
		owners, roles, others = append(owners, r.Owner), append(roles, r.Role), append(others, r.Others)
		held, cooling, seqs = append(held, r.HeldUntil), append(cooling, r.CoolingUntil), append(seqs, r.Seq)
	}
	t.queue("INSERT INTO "+tables.Names+" ("+store.RowColumns+`)
		SELECT s, k, CASE WHEN NOT same THEN n END, nullif(o, ''), r, nullif(h, 0), nullif(c, 0), convert_from(x, 'UTF8')
		FROM unnest($1::bytea[], $2::text[], $3::bool[], $4::text[], $5::int8[], $6::int8[], $7::int8[], $8::int8[], $9::bytea[])
			AS t (k, n, same, o, r, h, c, s, x)`, keys, names, nameIsKey, owners, roles, held, cooling, seqs, others)
	return nil
}

func (t *tx) Delete(tables store.Tables, keys []string) error {
	if len(keys) > 0 {
		t.queue("DELETE FROM "+tables.Names+" WHERE key = ANY($1)", byteas(keys))
	}
	return nil
}

func (t *tx) Link(table store.LinkTable, links []store.Link) error {
	if len(links) >= copyFrom {
		if copied, err := t.copyLinks(table, links); copied || err != nil {
			return err
		}
	}
	t.queueLinks("INSERT INTO "+string(table)+" SELECT * FROM unnest($1::bytea[], $2::bytea[]) ON CONFLICT DO NOTHING", links)
	return nil
}

// Unlink looks each link up by itself. Given a join, a plan from when the table was empty takes quadratic time.
func (t *tx) Unlink(table store.LinkTable, links []store.Link) error {
	t.queueLinks("DELETE FROM "+string(table)+" WHERE ctid = ANY(ARRAY(SELECT (SELECT ctid FROM "+string(table)+
		" WHERE id = i AND key = k) FROM unnest($1::bytea[], $2::bytea[]) AS u (i, k)))", links)
	return nil
}

func (t *tx) queueLinks(query string, links []store.Link) {
	if len(links) == 0 {
		return
	}
	from, to := make([][]byte, len(links)), make([][]byte, len(links))
	for i, l := range links {
		from[i], to[i] = []byte(l.From), []byte(l.To)
	}
	t.queue(query, from, to)
}

func (t *tx) Append(m store.Meta, e store.Entry) error {
	t.queue("UPDATE dibs_meta SET ("+store.MetaColumns+") = ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)", m.Fields()...)
	t.queue("INSERT INTO dibs_log VALUES ($1, $2, $3, $4, $5, $6)", e.Seq, e.Token, int64(e.At), e.Offset, e.Reset, []byte(e.Keys))
	return nil
}

func (t *tx) Trim(before ledger.Time, offset int64) error {
	t.queue(`DELETE FROM dibs_log WHERE seq < (
		SELECT seq FROM dibs_log WHERE at >= $1 AND start >= $2 OR seq = $3 ORDER BY seq LIMIT 1)`,
		int64(before), offset, t.meta.Head.Seq)
	return nil
}

func (t *tx) SetRules(r store.Rules) error {
	t.queue("UPDATE dibs_rules SET toml = $1, key_version = $2", r.TOML, r.KeyVersion)
	return nil
}

func (t *tx) Shadow(step store.ShadowStep) error { return t.script(shadowSQL(step)) }
