package sqlite

import (
	"fmt"

	"github.com/dibs/dibs/internal/store"
)

// applicationID marks a file as ours: "dibs" in ASCII.
const applicationID = 0x64696273

func schema() string {
	return fmt.Sprintf(`
		PRAGMA application_id = %d;
		PRAGMA user_version = %d;
		CREATE TABLE dibs_meta (
			epoch INTEGER, lease_ns INTEGER, row_count INTEGER, swept INTEGER, head_seq INTEGER, head_token INTEGER,
			log_bytes INTEGER, written_at INTEGER, bulk_until INTEGER, expected INTEGER, rekey_token INTEGER
		) STRICT;
		CREATE TABLE dibs_rules (toml TEXT, key_version TEXT) STRICT;
		CREATE TABLE dibs_log (
			seq INTEGER PRIMARY KEY, token INTEGER NOT NULL, at INTEGER NOT NULL, start INTEGER NOT NULL,
			reset INTEGER NOT NULL, keys BLOB
		) STRICT;
		INSERT INTO dibs_meta DEFAULT VALUES;
		INSERT INTO dibs_rules DEFAULT VALUES;`, applicationID, store.SchemaVersion) + createTables(store.Live)
}

// The defaults describe a plain imported name, so that a bulk insert need not bind them. An index cannot be renamed
// with its table, so each has a name of its own.
func createTables(t store.Tables) string {
	return fmt.Sprintf(`
		CREATE TABLE %[1]s (
			key BLOB PRIMARY KEY, name TEXT, owner TEXT NOT NULL DEFAULT '', role INTEGER NOT NULL DEFAULT 1,
			held_until INTEGER NOT NULL DEFAULT 0, cooling_until INTEGER NOT NULL DEFAULT 0, seq INTEGER NOT NULL,
			others TEXT
		) WITHOUT ROWID;
		CREATE INDEX dibs_lapse_%[2]x ON %[1]s (max(held_until, cooling_until)) WHERE role = 3;`,
		t.Names, store.NewToken()) + createLinks(t.Owners)
}

func createLinks(t store.LinkTable) string {
	return fmt.Sprintf(`CREATE TABLE %s (id BLOB, key BLOB, PRIMARY KEY (id, key)) WITHOUT ROWID;`, t)
}

func shadowSQL(step store.ShadowStep) string {
	drop := fmt.Sprintf(`DROP TABLE IF EXISTS %s; DROP TABLE IF EXISTS %s; DROP TABLE IF EXISTS %s;`,
		store.Shadow.Names, store.Shadow.Owners, store.Moves)
	switch step {
	case store.CreateShadow:
		return drop + createTables(store.Shadow) + createLinks(store.Moves)
	case store.PromoteShadow:
		return swap(store.Live.Names, store.Shadow.Names) + swap(string(store.Live.Owners), string(store.Shadow.Owners))
	}
	return drop
}

// swap trades two tables' names. Dropping a large table takes seconds, which the switch must not.
func swap(a, b string) string {
	return fmt.Sprintf(`ALTER TABLE %[1]s RENAME TO dibs_swap; ALTER TABLE %[2]s RENAME TO %[1]s;
		ALTER TABLE dibs_swap RENAME TO %[2]s;`, a, b)
}
