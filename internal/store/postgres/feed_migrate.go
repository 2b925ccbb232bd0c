package postgres

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

const (
	// migratePatience is how long to try for a moment in which no transaction writes the attached table.
	migratePatience = time.Minute
	// migrateMarks is the most marks to convert while the application waits. More are left to a backfill.
	migrateMarks = 100_000
)

// recorderOfVersion1 is what that version's stamp said of the function and the inbox, but for the column of the ids.
const recorderOfVersion1 = `SELECT concat_ws(':', p.oid, p.xmin, 'dibs_inbox'::regclass::oid, pg_relation_filenode('dibs_inbox'),
		q.oid, q.xmin, 'dibs_meta'::regclass::oid, (SELECT last_value + is_called::int FROM dibs_missed), q.relnamespace::regnamespace::text)
	FROM pg_class q LEFT JOIN pg_proc p ON p.oid = to_regproc('` + recorder + `') WHERE q.oid = 'dibs_missed'::regclass`

// migrateFeed ends the migration from version 1, in its transaction. An attachment that was in good order needs no
// backfill, and any other is found out by the first look.
func migrateFeed(t *tx) error {
	var old bool
	err := t.get("SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('dibs_attachment') AND attname = 'worker')", nil, &old)
	if err != nil {
		return err
	}
	t.queue("SET LOCAL role TO DEFAULT") // the attached table's owner may not be that of the names
	if n, err := t.count(feedObjects...); err != nil || !old {
		return err
	} else if n < len(feedObjects) {
		return t.script("DROP TABLE IF EXISTS dibs_inbox;" + alterAttachment)
	}
	if err := t.awaitWriters(); err != nil {
		return err
	}
	var then string
	if err := t.get(recorderOfVersion1, nil, &then); err != nil {
		return err
	}
	err = t.script(alterAttachment + "ALTER TABLE dibs_inbox ADD " + strings.Join(inboxColumns, ", ADD ") + ";" +
		"ALTER TABLE dibs_inbox ALTER old_id TYPE text, ALTER new_id TYPE text;" + createInbox(quoteName(t.store.schema)) + addSentinel)
	if err != nil {
		return err
	}
	if err := t.closeToDefaultGrantees(feedObjects...); err != nil {
		return err
	}
	a, err := t.attachment(1)
	if err != nil || a.Number == 0 || a.Broken != nil || a.confirmed.Recorder != then+":"+a.IDColumn {
		return err
	}
	return t.resume(a)
}

var alterAttachment = "ALTER TABLE dibs_attachment DROP one, DROP worker, DROP worker_until, ADD " + strings.Join(attachmentColumns, ", ADD ") +
	"; UPDATE dibs_attachment SET table_oid = to_regclass(table_name);"

// awaitWriters locks the table that has the triggers, which would otherwise find the inbox locked and count a miss.
func (t *tx) awaitWriters() error {
	var table string
	err := t.get(`SELECT coalesce((SELECT `+qualifiedName+` FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
		WHERE tgfoid = to_regproc('`+recorder+`') AND tgparentid = 0 LIMIT 1), '')`, nil, &table)
	if err != nil || table == "" {
		return err
	}
	for deadline := time.Now().Add(migratePatience); ; time.Sleep(500 * time.Millisecond) {
		err := t.script("SAVEPOINT locking;" + lockTable(table, "SHARE ROW EXCLUSIVE") + "SET LOCAL lock_timeout = 0")
		if code(err) != lockNotAvailable || time.Now().After(deadline) {
			return err
		}
		if err := t.script("ROLLBACK TO locking"); err != nil {
			return err
		}
	}
}

// resume gives the triggers their new function, and the waiting marks their names.
func (t *tx) resume(a attachment) error {
	var ids []string
	var marks int
	var emptied, crowded, readable bool
	err := t.get(fmt.Sprintf(`WITH m AS (SELECT old_id, new_id FROM dibs_inbox WHERE seq > 0 LIMIT %d)
		SELECT ARRAY(SELECT DISTINCT id FROM m, unnest(ARRAY[old_id, new_id]) id WHERE id IS NOT NULL), (SELECT count(*) FROM m),
			EXISTS (SELECT FROM m WHERE old_id IS NULL AND new_id IS NULL), NOT row_security_active($1::text),
			EXISTS (SELECT FROM dibs_names WHERE owner = $2) OR EXISTS (SELECT FROM dibs_members WHERE owner = $2)`, migrateMarks),
		[]any{a.Table, "(more rows)"}, &ids, &marks, &emptied, &readable, &crowded)
	if err != nil || emptied || !readable || marks == migrateMarks {
		return err
	}
	// What an owner has given up is paired with what it has gained, which makes a rename.
	s := source(a.Source)
	t.queue("DELETE FROM dibs_inbox WHERE seq > 0")
	t.queue("SET LOCAL enable_sort = on")
	t.queue(`WITH stored AS (
			SELECT owner AS id, coalesce(name, convert_from(key, 'UTF8')) COLLATE "C" AS name FROM dibs_names WHERE owner = ANY($1) AND role = 2
			UNION ALL SELECT owner, name FROM dibs_members WHERE owner = ANY($1) AND role = 2
		), present AS (SELECT id, name FROM (`+s.selectByID()+`) found WHERE name IS NOT NULL)
		INSERT INTO dibs_inbox (old_id, old_name, new_id, new_name) SELECT o.id, o.name, n.id, n.name
		FROM (SELECT *, row_number() OVER (PARTITION BY id) FROM (TABLE stored EXCEPT TABLE present) lost) o
		FULL JOIN (SELECT *, row_number() OVER (PARTITION BY id) FROM (TABLE present EXCEPT TABLE stored) gained) n USING (id, row_number)`, ids)
	if err := t.script(s.createFunction(quoteName(t.store.schema))); err != nil {
		return err
	}
	now, err := t.attachment(1)
	if err != nil {
		return err
	}
	// The member that stood for all rows past a thousand gives way to them in a comparison.
	var old struct{ Doubted bool }
	_ = json.Unmarshal([]byte(a.Confirmed), &old) // it was read before
	stamp := feedStamp{Recorder: now.current.Recorder, Tables: a.confirmed.Tables}
	if !old.Doubted && !crowded {
		stamp.Doubts = now.current.Doubts
	}
	return t.Confirm(1, stamp.encode())
}
