package sqlite

import (
	"fmt"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// applicationID marks a file as ours: "dibs" in ASCII.
const applicationID = 0x64696273

// The defaults describe a plain imported name, so that a bulk insert need not bind them.
const namesTable = `
	CREATE TABLE dibs_names (
		key BLOB PRIMARY KEY, name TEXT, owner TEXT NOT NULL DEFAULT '', role INTEGER NOT NULL DEFAULT 1,
		held_until INTEGER NOT NULL DEFAULT 0, cooling_until INTEGER NOT NULL DEFAULT 0, seq INTEGER NOT NULL,
		ticket TEXT, chain INTEGER NOT NULL DEFAULT 0, more INTEGER NOT NULL DEFAULT 0
	) WITHOUT ROWID;`

// A query must repeat the condition of a partial index to use it.
const (
	lapsing = "role = 3 AND ticket IS NULL AND chain = 0"
	// freeAt calls no function: one in an index makes SQLite keep a journal for every statement that writes the table.
	freeAt = "CASE WHEN held_until > cooling_until THEN held_until ELSE cooling_until END"
)

var (
	// partition leads the index of owners.
	partition   = fmt.Sprint("seq % ", store.OwnerPartitions)
	nameIndexes = `
	CREATE INDEX dibs_names_owner ON dibs_names (` + partition + `, owner) WHERE owner <> '';
	CREATE INDEX dibs_names_lapse ON dibs_names (` + freeAt + `) WHERE ` + lapsing + ";"
)

// Large values come last, since SQLite walks all their pages to reach a later column.
const otherTables = `
	CREATE TABLE dibs_meta (seal INTEGER NOT NULL) STRICT;
	INSERT INTO dibs_meta VALUES (0);
	CREATE TABLE dibs_members (
		key BLOB, tag BLOB, owner TEXT, role INTEGER NOT NULL, chain INTEGER NOT NULL, name TEXT NOT NULL,
		PRIMARY KEY (key, tag, owner)
	) STRICT, WITHOUT ROWID;
	CREATE INDEX dibs_members_owner ON dibs_members (owner);
	CREATE TABLE dibs_history (
		key BLOB, at INTEGER, id INTEGER, generation INTEGER NOT NULL, owner TEXT NOT NULL, former TEXT NOT NULL,
		detail TEXT NOT NULL, PRIMARY KEY (key, at, id)
	) STRICT, WITHOUT ROWID;
	CREATE INDEX dibs_history_owner ON dibs_history (owner) WHERE owner <> '';
	CREATE INDEX dibs_history_former ON dibs_history (former) WHERE former <> '';
	CREATE INDEX dibs_history_age ON dibs_history (generation, at);
	CREATE TABLE dibs_log (
		seq INTEGER PRIMARY KEY, token INTEGER NOT NULL, at INTEGER NOT NULL, epoch INTEGER NOT NULL,
		added INTEGER NOT NULL, removed INTEGER NOT NULL, pending INTEGER NOT NULL, log_bytes INTEGER NOT NULL,
		reset INTEGER NOT NULL, counts BLOB, keys BLOB
	) STRICT;
	CREATE TABLE dibs_state (name BLOB PRIMARY KEY, seq INTEGER NOT NULL, value BLOB NOT NULL) STRICT;`

var markVersion = fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d;", applicationID, store.SchemaVersion)

// create makes the tables of a new database.
func (c *conn) create(setup store.Setup) error {
	if err := c.script(markVersion + namesTable + nameIndexes + otherTables); err != nil {
		return err
	}
	t := &tx{reader: reader{conn: c, meta: store.Meta{Now: ledger.At(time.Now())}}}
	if err := t.insertRecords(setup.Records(nil), 1); err != nil {
		return err
	}
	return t.Append(&store.Append{Token: store.NewToken(), NextEpoch: store.NewToken()})
}
