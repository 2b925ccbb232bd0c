package postgres

import (
	"fmt"

	"github.com/dibs/dibs/internal/store"
)

// The log's keys are not compressed: that would take longer than an import's whole batch.
func schema() string {
	return fmt.Sprintf(`
		CREATE TABLE dibs_meta (
			one boolean PRIMARY KEY DEFAULT true CHECK (one), version integer NOT NULL,
			epoch bigint, lease_ns bigint, row_count bigint, swept bigint, head_seq bigint, head_token bigint,
			log_bytes bigint, written_at bigint, bulk_until bigint, expected bigint, rekey_token bigint,
			attached boolean NOT NULL DEFAULT false
		);
		CREATE TABLE dibs_rules (one boolean PRIMARY KEY DEFAULT true CHECK (one), toml text, key_version text);
		CREATE TABLE dibs_log (
			seq bigint PRIMARY KEY, token bigint NOT NULL, at bigint NOT NULL, start bigint NOT NULL,
			reset boolean NOT NULL, keys bytea
		);
		ALTER TABLE dibs_log ALTER keys SET STORAGE EXTERNAL;
		INSERT INTO dibs_meta (version) VALUES (%d);
		INSERT INTO dibs_rules DEFAULT VALUES;`, store.SchemaVersion) + createTables(store.Live)
}

// NULL stands for an empty owner and for no time, and takes no room.
func createTables(t store.Tables) string {
	return fmt.Sprintf(`
		CREATE TABLE %[1]s (
			seq bigint NOT NULL, role smallint NOT NULL DEFAULT 1, key bytea PRIMARY KEY, name text, owner text,
			held_until bigint, cooling_until bigint, others text
		);
		CREATE INDEX %[1]s_lapse ON %[1]s ((%[2]s)) WHERE role = 3;`, t.Names, freeAt) + createLinks(t.Owners)
}

const freeAt = "greatest(held_until, cooling_until, 0)"

func createLinks(t store.LinkTable) string {
	return fmt.Sprintf(`CREATE TABLE %s (id bytea, key bytea, PRIMARY KEY (id, key));`, t)
}

func shadowSQL(step store.ShadowStep) string {
	drop := fmt.Sprintf(`DROP TABLE IF EXISTS %s, %s, %s;`, store.Shadow.Names, store.Shadow.Owners, store.Moves)
	switch step {
	case store.CreateShadow:
		return drop + createTables(store.Shadow) + createLinks(store.Moves)
	case store.PromoteShadow:
		// Every check queues behind this lock, so it must not wait long for a scan or a backup.
		return `SET LOCAL lock_timeout = '200ms';` +
			swap(store.Live.Names, store.Shadow.Names, "", "_pkey", "_lapse") +
			swap(string(store.Live.Owners), string(store.Shadow.Owners), "", "_pkey")
	}
	return drop
}

// swap trades the names of two tables and of their indexes.
func swap(a, b string, suffixes ...string) (sql string) {
	for _, suffix := range suffixes {
		sql += fmt.Sprintf(`ALTER TABLE %[1]s RENAME TO dibs_swap; ALTER TABLE %[2]s RENAME TO %[1]s;
			ALTER TABLE dibs_swap RENAME TO %[2]s;`, a+suffix, b+suffix)
	}
	return sql
}
