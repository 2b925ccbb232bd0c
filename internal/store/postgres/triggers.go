package postgres

import (
	"fmt"
	"strings"
)

// The triggers. They are also the record of what is attached, and one that follows renames and dumps: the condition of
// onInsert uses only the column of the names, and that of onDelete only the column of the ids.
const (
	onInsert   = "dibs_insert"
	onUpdate   = "dibs_update"
	onDelete   = "dibs_delete"
	onTruncate = "dibs_truncate"
)

// missedLock is the advisory lock that a transaction shares from when it fails to record a change until it ends.
const missedLock = createLock + 1

// SQL returns the statements that start following the source. They may be run again.
func (s Source) SQL() string {
	name, id := quote(s.Column), quote(s.IDColumn)
	// Names compare as bytes, since a change of case must count in a column that ignores case.
	differs := `OLD.%[1]s::text COLLATE "C" IS DISTINCT FROM NEW.%[1]s::text`
	idDiffers := differs
	if s.idType == "bigint" || s.idType == "uuid" {
		idDiffers = "OLD.%[1]s IS DISTINCT FROM NEW.%[1]s"
	}
	trigger := func(trigger, event, each string) string {
		return fmt.Sprintf("CREATE OR REPLACE TRIGGER %[1]s AFTER %[2]s ON %[3]s FOR EACH %[4]s\n  EXECUTE FUNCTION %[5]s.dibs_record();\n%[6]s\n",
			trigger, event, s.Table, each, s.schema, enableAlways(s.Table, trigger))
	}
	return fmt.Sprintf(`-- The ids of changed rows, until dibs has read those rows again. A mark without ids stands for TRUNCATE.
-- The time keeps marks apart on a logical replica, which gets the publisher's beside its own.
CREATE TABLE IF NOT EXISTS %[1]s.dibs_inbox (
  seq bigint GENERATED ALWAYS AS IDENTITY, at timestamptz DEFAULT clock_timestamp(), old_id text, new_id text,
  PRIMARY KEY (seq, at)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);
-- Counts the changes that could not be recorded. When it moves, dibs reads the whole table again.
CREATE SEQUENCE IF NOT EXISTS %[1]s.dibs_missed;
-- What is attached, and how far the backfill has come.
CREATE TABLE IF NOT EXISTS %[1]s.dibs_attachment (
  one boolean PRIMARY KEY DEFAULT true CHECK (one), table_name text NOT NULL, name_column text NOT NULL,
  id_column text NOT NULL, stamp text NOT NULL, worker bigint NOT NULL, worker_until timestamptz NOT NULL
);

%[2]s
REVOKE ALL ON FUNCTION %[1]s.dibs_record() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION %[1]s.dibs_record() TO %[3]s;

`, s.schema, s.createFunction(), s.owner) +
		trigger(onInsert, "INSERT", "ROW\n  WHEN (NEW."+name+" IS NOT NULL)") +
		trigger(onUpdate, "UPDATE", "ROW\n  WHEN ("+fmt.Sprintf(differs, name)+" OR "+fmt.Sprintf(idDiffers, id)+")") +
		trigger(onDelete, "DELETE", "ROW\n  WHEN (OLD."+id+" IS NULL OR true)") +
		trigger(onTruncate, "TRUNCATE", "STATEMENT")
}

// enableAlways makes a trigger fire under logical replication, and session_replication_role = replica, too.
func enableAlways(table, trigger string) string {
	return "ALTER TABLE " + table + " ENABLE ALWAYS TRIGGER " + trigger + ";"
}

func (s Source) createFunction() string {
	body, tag := s.functionBody(), "$dibs$"
	for strings.Contains(body, tag) {
		tag = "$_" + tag[1:]
	}
	return "CREATE OR REPLACE FUNCTION " + s.schema + ".dibs_record() RETURNS trigger\n" +
		"LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS " + tag + body + tag + ";"
}

// functionBody reads the id by its name, under a handler for the day when that changes. The way without a name,
// to_jsonb(NEW), would convert every column of every row. The setting holds the counter's name, because a dibs in
// another schema may use it in the same transaction.
func (s Source) functionBody() string {
	counter := "E'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(s.schema) + ".dibs_missed'"
	return fmt.Sprintf(`
DECLARE
  old_id text;
  new_id text;
  ignored text;
BEGIN
  BEGIN
    IF TG_OP IN ('UPDATE', 'DELETE') THEN old_id := %[2]s; END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN new_id := %[3]s; END IF;
    IF current_setting('dibs.recording', true) IS DISTINCT FROM %[5]s THEN
      LOCK %[1]s.dibs_inbox IN ROW EXCLUSIVE MODE NOWAIT;
      INSERT INTO %[1]s.dibs_inbox (old_id, new_id) VALUES (old_id, new_id);
      ignored := set_config('dibs.recording', %[5]s, true);
      RETURN NULL;
    END IF;
  EXCEPTION WHEN OTHERS THEN
    -- The application's write goes through. The lock tells dibs to wait for this transaction before it backfills.
    BEGIN
      ignored := pg_try_advisory_xact_lock_shared(%[4]d);
      ignored := nextval(%[5]s);
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'dibs could not record a change: %%', SQLERRM;
    END;
    RETURN NULL;
  END;
  -- The inbox took this transaction's first mark, and is locked against change. A handler here would use up one
  -- transaction id for each row of a COPY.
  INSERT INTO %[1]s.dibs_inbox (old_id, new_id) VALUES (old_id, new_id);
  RETURN NULL;
END
`, s.schema, "("+s.ownerOf("OLD")+")", "("+s.ownerOf("NEW")+")", missedLock, counter)
}

// lock takes a table from the application for the rest of the transaction. The application's statements queue behind
// the wait, so that is short, and the caller tries again. The first lock holds none of them up, and waits long enough
// for autovacuum to give way.
func lock(table, mode string) string {
	return fmt.Sprintf(`SET LOCAL lock_timeout = '1200ms'; LOCK %[1]s IN SHARE UPDATE EXCLUSIVE MODE;
		SET LOCAL lock_timeout = '150ms'; LOCK %[1]s IN %[2]s MODE;`, table, mode)
}

const dropTriggers = "DROP FUNCTION IF EXISTS dibs_record() CASCADE;"

// Install starts following a source, in the place of what old describes. A backfill is then due.
func (f Following) Install(s Source, old Attachment) error {
	script := lock(s.Table, "SHARE ROW EXCLUSIVE")
	if old.Source.Table != "" && old.Source.Table != s.Table {
		script += dropTriggers
	}
	if err := f.t.script(script + s.SQL() + "DELETE FROM dibs_attachment; UPDATE dibs_meta SET attached = true"); err != nil {
		return err
	}
	f.t.queue("INSERT INTO dibs_attachment VALUES (true, $1, $2, $3, '', 0, now())", s.Table, s.Column, s.IDColumn)
	return nil
}

// Remember stores the names that the table and its columns have now.
func (f Following) Remember(t Target) {
	f.t.queue("UPDATE dibs_attachment SET table_name = $1, name_column = $2, id_column = $3", t.Table, t.Column, t.IDColumn)
}

// Repair undoes what ordinary administration does to the triggers: ENABLE TRIGGER forgets ALWAYS, and a rename of the
// id column or of dibs's schema leaves the function behind.
func (f Following) Repair(a Attachment) error {
	var body string
	if err := f.t.get("SELECT prosrc FROM pg_proc WHERE oid = to_regproc('dibs_record')", nil, &body); err != nil {
		return err
	}
	script := a.reenable
	if script != "" {
		script = lock(a.Source.Table, "SHARE ROW EXCLUSIVE") + script
	}
	if body != a.Source.functionBody() {
		script += a.Source.createFunction()
	}
	return f.t.script(script)
}

// Freeze keeps the application from its table until the transaction ends.
func (f Following) Freeze(s Source) error { return f.t.script(lock(s.Table, "ACCESS EXCLUSIVE")) }

// Remove drops all that Install made, or what is left of it.
func (f Following) Remove() error {
	return f.t.script("SET LOCAL lock_timeout = '150ms';" + dropTriggers + `
		DROP TABLE IF EXISTS dibs_attachment, dibs_inbox; DROP SEQUENCE IF EXISTS dibs_missed;
		UPDATE dibs_meta SET attached = false`)
}
