package sqlite

import (
	"errors"
	"fmt"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// migrate brings a database of version 1 to this version, within the open transaction. The names stay where they are,
// and the log keeps its entries, so snapshots stay good. Running nodes of version 1 fail at their next call, since
// dibs_meta loses their columns.
func (c *conn) migrate(setup store.Setup) error {
	var old store.Version1
	var counted int64
	meta := store.Meta{Now: ledger.At(time.Now())}
	err := c.get(`SELECT toml, key_version, lease_ns, row_count, swept, epoch, head_seq, head_token, log_bytes,
		(SELECT count(*) FROM dibs_names) FROM dibs_meta, dibs_rules`, nil, &old.Rules, &old.KeyVersion, &old.Lease,
		&old.Rows, &meta.Removed, &meta.Epoch, &meta.Head.Seq, &meta.Head.Token, &meta.LogBytes, &counted)
	if err != nil {
		return unsound(err)
	}
	// Too few rows are left for verify to report. Rows that came behind the log's back are in no snapshot.
	unlogged := counted > old.Rows
	old.Rows = max(old.Rows, counted)
	meta.Added = old.Rows + meta.Removed

	t := &tx{reader: reader{conn: c, meta: meta}}
	for _, step := range []func() error{t.dropOldTables, t.reshape, t.moveOthers, t.indexAndZero} {
		if err := step(); err != nil {
			return fmt.Errorf("cannot migrate from version 1: %w", err)
		}
	}
	if err := t.insertRecords(setup.Records(&old), meta.Head.Seq); err != nil || !unlogged {
		return err
	}
	return t.Append(&store.Append{Token: store.NewToken(), Reset: true, Epoch: meta.Epoch, NextEpoch: meta.Epoch})
}

// dropOldTables also finds the index of lapsed rows, whose name was random, and what a change of rules left behind.
func (t *tx) dropOldTables() error {
	var script string
	err := t.get(`SELECT coalesce(group_concat(format('DROP %s IF EXISTS "%w";', type, name), ''), '') FROM sqlite_schema
		WHERE name GLOB 'dibs_*' AND type IN ('table', 'index') AND name NOT IN ('dibs_names', 'dibs_log')`, nil, &script)
	if err != nil {
		return err
	}
	return t.script(script)
}

// reshape copies the log, which is small, because new columns would come after its large one.
func (t *tx) reshape() error {
	err := t.script(markVersion + `
		ALTER TABLE dibs_names RENAME COLUMN others TO ticket;
		ALTER TABLE dibs_names ADD COLUMN chain INTEGER NOT NULL DEFAULT 0;
		ALTER TABLE dibs_names ADD COLUMN more INTEGER NOT NULL DEFAULT 0;
		ALTER TABLE dibs_log RENAME TO dibs_old_log;` + otherTables)
	if err != nil {
		return err
	}
	m := t.meta
	err = t.exec(`INSERT INTO dibs_log SELECT seq, token, at, ?, ?, ?, 0, coalesce(lead(start) OVER (ORDER BY seq), ?),
		reset, NULL, keys FROM dibs_old_log`, m.Epoch, m.Added, m.Removed, m.LogBytes)
	if err != nil {
		return err
	}
	// Version 1 kept its head apart from the log, and ran on if somebody had emptied that.
	err = t.exec("INSERT OR IGNORE INTO dibs_log VALUES (?, ?, ?, ?, ?, ?, 0, ?, 1, NULL, NULL)",
		m.Head.Seq, m.Head.Token, m.Now, m.Epoch, m.Added, m.Removed, m.LogBytes)
	return errors.Join(err, t.script("DROP TABLE dibs_old_log"))
}

func (t *tx) moveOthers() error {
	var key string
	var others []byte
	return t.each("SELECT key, ticket FROM dibs_names WHERE ticket IS NOT NULL", nil, []any{&key, &others}, func() error {
		members, err := store.SplitOthers(key, others)
		if err != nil {
			return err
		}
		if err := t.insertMembers(members); err != nil {
			return err
		}
		return t.exec("UPDATE dibs_names SET ticket = NULL, more = ? WHERE key = ?", len(members), []byte(key))
	})
}

// indexAndZero builds the indexes. Then it uses up the free pages, in which version 1 left deleted rows, and frees them
// again, which now overwrites them.
func (t *tx) indexAndZero() error {
	if err := t.script(nameIndexes + "CREATE TABLE dibs_zeros (zeros BLOB);"); err != nil {
		return err
	}
	for {
		var free int64
		if err := t.get("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size", nil, &free); err != nil {
			return err
		}
		if free == 0 {
			return t.script("DROP TABLE dibs_zeros")
		}
		if err := t.exec("INSERT INTO dibs_zeros VALUES (zeroblob(?))", min(free, 1<<20)); err != nil {
			return err
		}
	}
}
