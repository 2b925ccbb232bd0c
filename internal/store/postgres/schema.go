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
		return drop + createTables(store.Shadow) + createLinks(store.Moves) + inherit(store.Shadow.Names, store.Live.Names) +
			inherit(string(store.Shadow.Owners), string(store.Live.Owners)) + inherit(string(store.Moves), string(store.Live.Owners))
	case store.PromoteShadow:
		// The first lock lets checks pass, and waits long enough for autovacuum to give way. Every check queues behind
		// those that follow, so they must not wait long for a scan or a backup.
		return fmt.Sprintf(`SET LOCAL lock_timeout = '1500ms'; LOCK %s, %s, %s, %s IN SHARE UPDATE EXCLUSIVE MODE;
			SET LOCAL lock_timeout = '200ms';`, store.Live.Names, store.Live.Owners, store.Shadow.Names, store.Shadow.Owners) +
			swap(store.Live.Names, store.Shadow.Names, "", "_pkey", "_lapse") +
			swap(string(store.Live.Owners), string(store.Shadow.Owners), "", "_pkey")
	}
	return drop
}

// inherit gives a new table the owner and the grants of an old one, or the switch would lock other roles' nodes out.
func inherit(table, from string) string {
	return fmt.Sprintf(`DO $$ DECLARE g record; BEGIN
		EXECUTE format('ALTER TABLE %[1]s OWNER TO %%s', (SELECT relowner::regrole FROM pg_class WHERE oid = '%[2]s'::regclass));
		FOR g IN SELECT a.* FROM pg_class, aclexplode(relacl) a WHERE oid = '%[2]s'::regclass AND grantee <> relowner LOOP
			EXECUTE format('GRANT %%s ON %[1]s TO %%s %%s', g.privilege_type,
				CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END,
				CASE WHEN g.is_grantable THEN 'WITH GRANT OPTION' END);
		END LOOP;
	END $$;`, table, from)
}

// swap trades the names of two tables and of their indexes.
func swap(a, b string, suffixes ...string) (sql string) {
	for _, suffix := range suffixes {
		sql += fmt.Sprintf(`ALTER TABLE %[1]s RENAME TO dibs_swap; ALTER TABLE %[2]s RENAME TO %[1]s;
			ALTER TABLE dibs_swap RENAME TO %[2]s;`, a+suffix, b+suffix)
	}
	return sql
}
