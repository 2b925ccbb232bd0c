package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/store"
)

var (
	// guarded are the tables that only dibs may write.
	guarded   = []string{"dibs_meta", "dibs_names", "dibs_members", "dibs_history", "dibs_log", "dibs_state"}
	functions = []string{"dibs_guard", "dibs_require"}
	// objects is all that a node needs rights on.
	objects = slices.Concat(guarded, functions, []string{"dibs_reports"})
)

// createBase makes the tables that version 1 had too, as alterBase leaves them. In dibs_names, NULL stands for an empty
// text or a zero, and takes no room.
const createBase = `
	CREATE TABLE dibs_meta (
		one boolean PRIMARY KEY DEFAULT true CHECK (one), version integer NOT NULL,
		touched bigint NOT NULL DEFAULT 0, seal bigint NOT NULL DEFAULT 0
	);
	CREATE TABLE dibs_names (
		seq bigint NOT NULL, role smallint NOT NULL DEFAULT 1, key bytea PRIMARY KEY, name text, owner text COLLATE "C",
		held_until bigint, cooling_until bigint, more bigint, chain bigint, ticket text
	);
	CREATE TABLE dibs_log (
		seq bigint PRIMARY KEY, token bigint NOT NULL, at bigint NOT NULL, log_bytes bigint NOT NULL,
		reset boolean NOT NULL, keys bytea, epoch bigint NOT NULL DEFAULT 0, added bigint NOT NULL DEFAULT 0,
		removed bigint NOT NULL DEFAULT 0, pending bigint NOT NULL DEFAULT 0, counts bytea
	);`

// What the index of lapsed rows holds, and of which rows.
const (
	freeAt   = "greatest(held_until, cooling_until, 0)"
	mayLapse = "role > 2 AND ticket IS NULL AND chain IS NULL"
)

// partition leads the index of owners.
var partition = fmt.Sprintf("(seq %% %d)::smallint", store.OwnerPartitions)

// createRest completes a new or a migrated database. The log's keys and the snapshot are not compressed: that would take
// longer than an import's whole batch. Statistics would keep samples of owners and names after they are forgotten.
var createRest = `
	CREATE INDEX dibs_names_owner ON dibs_names ((` + partition + `), owner, key) WHERE owner IS NOT NULL;
	CREATE INDEX dibs_names_lapse ON dibs_names ((` + freeAt + `)) WHERE ` + mayLapse + `;
	CREATE TABLE dibs_members (
		chain bigint NOT NULL, role smallint NOT NULL, key bytea, tag bytea, owner text COLLATE "C", name text NOT NULL,
		PRIMARY KEY (owner, key, tag)
	);
	CREATE INDEX dibs_members_key ON dibs_members (key, tag);
	CREATE TABLE dibs_history (
		at bigint, id bigint, generation bigint NOT NULL, key bytea, owner text COLLATE "C", former text COLLATE "C",
		detail text NOT NULL, PRIMARY KEY (key, at, id)
	);
	CREATE INDEX dibs_history_owner ON dibs_history (owner, key) WHERE owner IS NOT NULL;
	CREATE INDEX dibs_history_former ON dibs_history (former, key) WHERE former IS NOT NULL;
	CREATE INDEX dibs_history_age ON dibs_history (generation, at);
	CREATE TABLE dibs_state (seq bigint NOT NULL, name bytea PRIMARY KEY, value bytea NOT NULL);
	CREATE UNLOGGED TABLE dibs_reports (reader bigint NOT NULL, seq bigint NOT NULL, token bigint NOT NULL)
		WITH (vacuum_truncate = false);
	CREATE INDEX dibs_reports_reader ON dibs_reports (reader, seq);
	ALTER TABLE dibs_log ALTER keys SET STORAGE EXTERNAL;
	ALTER TABLE dibs_state ALTER value SET STORAGE EXTERNAL;` +
	noStatistics("dibs_names", "key", "name", "owner", "ticket") + noStatistics("dibs_members", "key", "tag", "owner", "name") +
	noStatistics("dibs_history", "key", "owner", "former", "detail") + noStatistics("dibs_log", "keys", "counts") +
	noStatistics("dibs_state", "name", "value")

func noStatistics(table string, columns ...string) string {
	return "ALTER TABLE " + table + " ALTER " + strings.Join(columns, " SET STATISTICS 0, ALTER ") + " SET STATISTICS 0;"
}

// passGuards is the setting by which the guards know a transaction of dibs's. It is against accidents, not attacks.
const passGuards = "dibs.writing"

// createFunctions may be run again.
//
// dibs_require lets a transaction fail on the server, with its COMMIT already on the way.
//
// dibs_guard refuses what no restore does, and notes the rest. It runs after the statement, so that it also marks a
// dibs_meta that has just been loaded.
const createFunctions = `
	CREATE OR REPLACE FUNCTION dibs_require(holds boolean) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF holds THEN RETURN true; END IF;
  RAISE serialization_failure USING MESSAGE = 'dibs: another writer was first; the write will be decided again';
END $$;
	CREATE OR REPLACE FUNCTION dibs_guard() RETURNS trigger
	LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF TG_OP IN ('INSERT', 'TRUNCATE') THEN
    EXECUTE format('UPDATE %I.dibs_meta SET touched = random() * 2 ^ 61', TG_TABLE_SCHEMA);
  ELSIF TG_TABLE_NAME <> 'dibs_meta' OR pg_trigger_depth() = 1 THEN
    RAISE 'only dibs may change the rows of %', TG_TABLE_NAME USING ERRCODE = 'insufficient_privilege',
      HINT = 'Running nodes would not learn of the change. Use dibs release, dibs forget or the API.';
  END IF;
  RETURN NULL;
END $$;`

// createGuards may be run again, and changes the stamp. ALWAYS holds under session_replication_role = replica too.
func createGuards() (script string) {
	for _, table := range guarded {
		script += fmt.Sprintf(`
			CREATE OR REPLACE TRIGGER dibs_guard AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON %[1]s FOR EACH STATEMENT
				WHEN (current_setting('%[2]s', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION dibs_guard();
			ALTER TABLE %[1]s ENABLE ALWAYS TRIGGER dibs_guard;`, table, passGuards)
	}
	return script
}
