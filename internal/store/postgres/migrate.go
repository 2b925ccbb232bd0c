package postgres

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs/internal/store"
)

// keptTables are the tables of version 1 that stay, with their rows, grants and publications.
var keptTables = []string{"dibs_meta", "dibs_names", "dibs_log"}

// dropLeftovers removes what a killed change of rules has left, and what is left of version 2 after a dump of version 1
// was restored over it.
const dropLeftovers = `
	DROP TABLE IF EXISTS dibs_names_next, dibs_owners_next, dibs_moves, dibs_members, dibs_history, dibs_state, dibs_reports;
	DROP FUNCTION IF EXISTS dibs_guard, dibs_require CASCADE;`

// alterBase rewrites no table. Giving a column the type that it has drops its statistics. Nodes of version 1 read the
// dropped columns of dibs_meta with everything, so they can only fail.
const alterBase = `
	DROP TABLE dibs_owners, dibs_rules;
	DROP INDEX IF EXISTS dibs_names_lapse;
	ALTER TABLE dibs_meta DROP epoch, DROP lease_ns, DROP row_count, DROP swept, DROP head_seq, DROP head_token,
		DROP log_bytes, DROP written_at, DROP bulk_until, DROP expected, DROP rekey_token, DROP attached,
		ADD touched bigint NOT NULL DEFAULT 0, ADD seal bigint NOT NULL DEFAULT 0;
	ALTER TABLE dibs_names ALTER key TYPE bytea, ALTER name TYPE text, ALTER owner TYPE text COLLATE "C",
		ADD more bigint, ADD chain bigint, ADD ticket text;
	ALTER TABLE dibs_log RENAME start TO log_bytes;
	ALTER TABLE dibs_log ALTER keys TYPE bytea, ADD epoch bigint NOT NULL DEFAULT 0, ADD added bigint NOT NULL DEFAULT 0,
		ADD removed bigint NOT NULL DEFAULT 0, ADD pending bigint NOT NULL DEFAULT 0, ADD counts bytea;`

// forIndexing gives the one large index the memory and the workers that the server allows.
const forIndexing = `SET LOCAL enable_seqscan = on; SET LOCAL enable_indexscan = off; SET LOCAL enable_sort = on;
	SELECT set_config('maintenance_work_mem', '256MB', true) WHERE pg_size_bytes(current_setting('maintenance_work_mem')) < 256 << 20;`

// migrate turns version 1 into version 2.
func (t *tx) migrate(setup store.Setup) error {
	if err := t.requireKeys("dibs_meta", "dibs_names", "dibs_log", "dibs_owners", "dibs_rules"); err != nil {
		return err
	}
	if err := t.actAsOwner("dibs_meta"); err != nil {
		return err
	}
	// Nodes of version 1 take dibs_meta first.
	if err := t.script("LOCK dibs_meta, dibs_names, dibs_log, dibs_owners, dibs_rules;" + forIndexing + dropLeftovers); err != nil {
		return err
	}
	var old store.Version1
	var m store.Meta
	var counted int64
	err := t.get(`SELECT toml, key_version, lease_ns, row_count, attached OR to_regclass('dibs_attachment') IS NOT NULL,
			head_seq, head_token, epoch, swept, log_bytes, (SELECT count(*) FROM dibs_names) FROM dibs_meta, dibs_rules`, nil,
		&old.Rules, &old.KeyVersion, (*int64)(&old.Lease), &old.Rows, &old.Attached,
		&m.Head.Seq, &m.Head.Token, &m.Epoch, &m.Removed, &m.LogBytes, &counted)
	if err != nil {
		return err
	}
	if err := t.script(alterBase + createRest); err != nil {
		return err
	}
	if err := t.moveOthers(); err != nil {
		return err
	}

	// Rows that are missing stay on record, for verify to report. Rows that came unlogged are in nobody's filter.
	m.Added = m.Removed + old.Rows
	t.putHead(m, false)
	if counted > old.Rows {
		old.Rows, m.Added, m.Head = counted, m.Removed+counted, store.Cursor{Seq: m.Head.Seq + 1, Token: store.NewToken()}
		t.putHead(m, true)
	}
	t.queue("UPDATE dibs_meta SET version = $1", store.SchemaVersion)
	if err := t.finish(setup, &old); err != nil {
		return err
	}
	if err := t.migrateAccess(); err != nil {
		return err
	}
	return migrateFeed(t)
}

func (t *tx) migrateAccess() error {
	added := slices.DeleteFunc(slices.Clone(objects), func(name string) bool { return slices.Contains(keptTables, name) })
	if err := t.closeToDefaultGrantees(keptTables...); err != nil {
		return err
	}
	if err := t.closeToOthers(added...); err != nil {
		return err
	}
	return t.share("dibs_names", added...)
}

// moveOthers gives the further members, which version 1 kept as JSON in their key's row, rows of their own.
func (t *tx) moveOthers() error {
	const batch = 1000
	err := t.script(`DECLARE shared NO SCROLL CURSOR FOR SELECT key, others FROM dibs_names WHERE others IS NOT NULL;
		SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = on; SET LOCAL enable_sort = off`)
	for err == nil {
		var key, others []byte
		var keys [][]byte
		var counts []int64
		var members []store.Member
		rows, _ := t.conn.Query(t.ctx, fmt.Sprintf("FETCH %d FROM shared", batch), pgx.QueryExecModeExec) // ForEachRow reports the error
		_, err = pgx.ForEachRow(rows, []any{&key, &others}, func() error {
			split, err := store.SplitOthers(string(key), others)
			keys, counts, members = append(keys, key), append(counts, int64(len(split))), append(members, split...)
			return err
		})
		if err != nil {
			break
		}
		if len(keys) == 0 {
			return t.script("CLOSE shared; ALTER TABLE dibs_names DROP others")
		}
		t.insertMembers(members)
		t.queue(`UPDATE dibs_names SET others = NULL, more = nullif(($2::bigint[])[array_position($1::bytea[], key)], 0)
			WHERE key = ANY($1)`, keys, counts)
		err = t.flush()
	}
	return err
}
