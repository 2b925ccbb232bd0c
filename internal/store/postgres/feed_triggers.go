package postgres

import (
	"fmt"
	"strings"

	"github.com/dibs/dibs/internal/store"
)

// The triggers and their function, each name followed by its attachment's suffix. They are also the record of what is
// attached, and one that follows renames and dumps: the condition of onInsert uses only the column of the names, that
// of onDelete only the column of the ids, and that of onUpdate the column of the scopes too.
const (
	onInsert   = "dibs_insert"
	onUpdate   = "dibs_update"
	onDelete   = "dibs_delete"
	onTruncate = "dibs_truncate"
	recorder   = "dibs_record"

	recorders      = "^" + recorder + "(_[0-9]+)?$"
	suffixOfNumber = "CASE WHEN number > 1 THEN '_' || number ELSE '' END"
)

func suffix(number int) string {
	if number == 1 {
		return ""
	}
	return fmt.Sprint("_", number)
}

// triggerColumns joins the pg_trigger aliased t with the columns that its condition uses.
const triggerColumns = `pg_depend u JOIN pg_attribute ON attrelid = u.refobjid AND attnum = u.refobjsubid
	WHERE u.classid = 'pg_trigger'::regclass AND u.objid = t.oid AND u.refclassid = 'pg_class'::regclass`

// missedLock is the advisory lock that a transaction shares from when it fails to record a change until it ends.
const missedLock = createLock + 1

// feedObjects are there while any table is attached.
var feedObjects = []string{"dibs_inbox", "dibs_attachment", "dibs_missed"}

// feedSequence numbers the inbox. Nobody needs rights on it.
const feedSequence = "dibs_inbox_seq_seq"

// The columns that version 1 lacked.
var (
	inboxColumns = []string{
		"tx bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint", "number integer NOT NULL DEFAULT 1",
		"old_scope text", "old_name text", "new_scope text", "new_name text", "UNIQUE (tx, seq, at)",
	}
	attachmentColumns = []string{
		"number integer PRIMARY KEY DEFAULT 1", "table_oid oid", "scope_column text NOT NULL DEFAULT ''",
		"space text NOT NULL DEFAULT 'default'", "scope bytea NOT NULL DEFAULT ''", "prefix text NOT NULL DEFAULT ''",
		"leaving boolean NOT NULL DEFAULT false",
	}
)

// createInbox may be run again.
func createInbox(schema string) string {
	return fmt.Sprintf(`-- The changes of attached tables, until dibs has replayed them. A mark without ids stands for TRUNCATE.
-- The time keeps marks apart on a logical replica, which gets the publisher's beside its own.
CREATE TABLE IF NOT EXISTS %[1]s.dibs_inbox (
  seq bigint GENERATED ALWAYS AS IDENTITY, at timestamptz DEFAULT clock_timestamp(), old_id text, new_id text, PRIMARY KEY (seq, at),
  %[2]s
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);
%[3]s
-- Counts the changes that could not be recorded. When it moves, dibs reads the tables again.
CREATE SEQUENCE IF NOT EXISTS %[1]s.dibs_missed;
-- What is attached, and what the triggers were like at the last backfill.
CREATE TABLE IF NOT EXISTS %[1]s.dibs_attachment (
  table_name text NOT NULL, name_column text NOT NULL, id_column text NOT NULL, stamp text NOT NULL,
  %[4]s
);
`, schema, strings.Join(inboxColumns, ",\n  "),
		noStatistics(schema+".dibs_inbox", "old_id", "old_name", "new_id", "new_name"), strings.Join(attachmentColumns, ",\n  "))
}

// createTriggers may be run again. The owner is the table's.
func (s source) createTriggers(schema, owner string) string {
	function := schema + "." + recorder + suffix(s.Number) + "()"
	// Text compares as bytes, since a change of case must count in a column that ignores case.
	differs := func(column string) string {
		if column == s.IDColumn && (s.IDType == "bigint" || s.IDType == "uuid") {
			return fmt.Sprintf("OLD.%s IS DISTINCT FROM NEW.%[1]s", quoteName(column))
		}
		return fmt.Sprintf(`OLD.%s::text COLLATE "C" IS DISTINCT FROM NEW.%[1]s::text`, quoteName(column))
	}
	changed := differs(s.Column) + " OR " + differs(s.IDColumn)
	if s.ScopeColumn != "" {
		changed += " OR " + differs(s.ScopeColumn)
	}
	trigger := func(name, event, each string) string {
		name += suffix(s.Number)
		return fmt.Sprintf("CREATE OR REPLACE TRIGGER %s AFTER %s ON %s FOR EACH %s\n  EXECUTE FUNCTION %s;\n%s\n",
			name, event, s.Table, each, function, enableAlways(s.Table, name))
	}
	return fmt.Sprintf("%s\nREVOKE ALL ON FUNCTION %s FROM PUBLIC;\nGRANT EXECUTE ON FUNCTION %[2]s TO %s;\n\n", s.createFunction(schema), function, owner) +
		trigger(onInsert, "INSERT", "ROW\n  WHEN (NEW."+quoteName(s.Column)+" IS NOT NULL)") +
		trigger(onUpdate, "UPDATE", "ROW\n  WHEN ("+changed+")") +
		trigger(onDelete, "DELETE", "ROW\n  WHEN (OLD."+quoteName(s.IDColumn)+" IS NULL OR true)") +
		trigger(onTruncate, "TRUNCATE", "STATEMENT")
}

// enableAlways makes a trigger fire under logical replication, and session_replication_role = replica, too.
func enableAlways(table, trigger string) string {
	return "ALTER TABLE " + table + " ENABLE ALWAYS TRIGGER " + trigger + ";"
}

func (s source) createFunction(schema string) string {
	body, tag := s.functionBody(schema), "$dibs$"
	for strings.Contains(body, tag) {
		tag = "$_" + tag[1:]
	}
	return "CREATE OR REPLACE FUNCTION " + schema + "." + recorder + suffix(s.Number) + "() RETURNS trigger\n" +
		"LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS " + tag + body + tag + ";"
}

// functionBody reads the columns by their names, under handlers for the day when those change. The way without a name,
// to_jsonb, converts every column of the row. The setting holds the counter's name, because a dibs in another schema
// may use it in the same transaction.
func (s source) functionBody(schema string) string {
	counter := "E'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(schema) + ".dibs_missed'"
	insert := fmt.Sprintf("INSERT INTO %s.dibs_inbox (number, old_id, old_scope, old_name, new_id, new_scope, new_name) "+
		"VALUES (%d, old_id, %s, %s, new_id, %s, %s)",
		schema, s.Number, bounded("old_scope"), bounded("old_name"), bounded("new_scope"), bounded("new_name"))
	return fmt.Sprintf(`
DECLARE
  old_id text; old_scope text; old_name text;
  new_id text; new_scope text; new_name text;
  setting text := current_setting('dibs.recording', true);
BEGIN
  BEGIN
    IF TG_OP IN ('UPDATE', 'DELETE') THEN old_id := %[1]s; old_scope := %[2]s; END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN new_id := %[3]s; new_scope := %[4]s; END IF;
    BEGIN
      old_name := OLD.%[5]s::text; new_name := NEW.%[5]s::text;
    EXCEPTION WHEN undefined_column THEN
      SELECT to_jsonb(OLD) ->> attname, to_jsonb(NEW) ->> attname INTO STRICT old_name, new_name FROM pg_trigger t, %[6]s
        AND tgname = '%[7]s' AND tgrelid IN (SELECT TG_RELID UNION SELECT pg_partition_ancestors(TG_RELID)::oid)
        AND coalesce(to_jsonb(NEW), to_jsonb(OLD)) ? attname; -- an old snapshot has the old name
    END;
    IF setting = 'missed ' || %[8]s THEN
      RETURN NULL;
    ELSIF setting IS DISTINCT FROM %[8]s THEN
      -- Long enough for VACUUM FULL of the inbox.
      setting := current_setting('lock_timeout');
      PERFORM set_config('lock_timeout', '500ms', true);
      %[9]s;
      PERFORM set_config('lock_timeout', setting, true), set_config('dibs.recording', %[8]s, true);
      RETURN NULL;
    END IF;
  EXCEPTION WHEN OTHERS THEN
    -- The application's write goes through. The lock tells dibs to wait for this transaction before it backfills.
    BEGIN
      PERFORM pg_try_advisory_xact_lock_shared(%[10]d), nextval(%[8]s), set_config('dibs.recording', 'missed ' || %[8]s, true);
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'dibs could not record a change: %%', SQLERRM;
    END;
    RETURN NULL;
  END;
  -- The inbox took this transaction's first mark, and is locked against change. A handler here would use up one
  -- transaction id for each row of a COPY.
  %[9]s;
  RETURN NULL;
END
`, s.idOf("OLD"), s.scopeOf("OLD"), s.idOf("NEW"), s.scopeOf("NEW"), quoteName(s.Column),
		triggerColumns, onInsert+suffix(s.Number), counter, insert, missedLock)
}

// queueBriefly bounds the waits for locks behind which the application's statements, or checks, queue.
const queueBriefly = "SET LOCAL lock_timeout = '150ms';"

// lockTable takes a table from the application for the rest of the transaction. The first lock holds none of its
// statements up, and waits long enough for autovacuum to give way.
func lockTable(table, mode string) string {
	return fmt.Sprintf("SET LOCAL lock_timeout = '1200ms'; LOCK %s IN SHARE UPDATE EXCLUSIVE MODE; %s LOCK %[1]s IN %[3]s MODE;",
		table, queueBriefly, mode)
}

func (t *tx) Prepare() error {
	if n, err := t.count(feedObjects...); err != nil {
		return err
	} else if n == len(feedObjects) {
		var used bool
		if err := t.get("SELECT EXISTS (SELECT FROM dibs_attachment)", nil, &used); err != nil || used {
			return err
		}
	}
	if err := t.script(queueBriefly + createInbox(quoteName(t.store.schema))); err != nil {
		return err
	}
	if err := t.closeToOthers(append(feedObjects, feedSequence)...); err != nil {
		return err
	}
	if err := t.share("dibs_names", feedObjects...); err != nil {
		return err
	}
	var owners []string // of dibs's other tables, if that is another role
	if err := t.get(`SELECT ARRAY(SELECT pg_get_userbyid(relowner)::text FROM pg_class WHERE oid = 'dibs_names'::regclass
		AND pg_get_userbyid(relowner) <> current_user)`, nil, &owners); err != nil {
		return err
	}
	return t.grant(owners, feedObjects...)
}

// dropRecorders drops the functions that match a condition, and their triggers.
func (t *tx) dropRecorders(where string, args ...any) error {
	return t.generate(`SELECT $$`+queueBriefly+`$$ || format('DROP FUNCTION %s CASCADE', oid::regprocedure) FROM pg_proc p
		WHERE pronamespace = `+here+` AND proname ~ '`+recorders+`' AND `+where, args...)
}

func (t *tx) Install(s store.Source) error {
	function := recorder + suffix(s.Number)
	if err := t.script(lockTable(s.Table, "SHARE ROW EXCLUSIVE")); err != nil {
		return err
	}
	err := t.dropRecorders(`proname = $1 AND EXISTS (
		SELECT FROM pg_trigger WHERE tgfoid = p.oid AND tgparentid = 0 AND tgrelid <> to_regclass($2))`, function, s.Table)
	if err != nil {
		return err
	}
	var owner string
	var ownerID uint32
	if err := t.get("SELECT relowner::regrole::text, relowner FROM pg_class WHERE oid = to_regclass($1)", []any{s.Table}, &owner, &ownerID); err != nil {
		return err
	}
	if err := t.script(source(s).createTriggers(quoteName(t.store.schema), owner)); err != nil {
		return err
	}
	t.queue("DELETE FROM dibs_attachment WHERE number = $1", s.Number)
	t.queue(`INSERT INTO dibs_attachment (number, space, scope, prefix, table_name, name_column, id_column, stamp)
		VALUES ($1, $2, $3, $4, '', '', '', '')`, s.Number, s.Space, []byte(s.Scope), s.Prefix)
	if err := t.revoke(fmt.Sprint("grantee <> ", ownerID), []string{function}); err != nil {
		return err
	}
	return t.Remember(s)
}

func (t *tx) Remember(s store.Source) error {
	t.queue(`UPDATE dibs_attachment SET (table_name, table_oid, name_column, id_column, scope_column) = ($2, to_regclass($2), $3, $4, $5)
		WHERE number = $1`, s.Number, s.Table, s.Column, s.IDColumn, s.ScopeColumn)
	return nil
}

// Repair is needed because ENABLE TRIGGER forgets ALWAYS, and a rename of a column or of dibs's schema leaves the
// function behind.
func (t *tx) Repair(s store.Source) error {
	a, err := t.attachment(s.Number)
	if err != nil {
		return err
	}
	var script, body string
	if err := t.get("SELECT prosrc FROM pg_proc WHERE oid = to_regproc($1)", []any{recorder + suffix(s.Number)}, &body); err != nil {
		return err
	}
	for _, trigger := range a.triggers {
		if trigger.Firing == "O" {
			script += enableAlways(trigger.Table, quoteName(trigger.Name))
		}
	}
	if script != "" {
		script = lockTable(s.Table, "SHARE ROW EXCLUSIVE") + script
	}
	if schema := quoteName(t.store.schema); body != source(s).functionBody(schema) {
		script += source(s).createFunction(schema)
	}
	return t.script(script + addSentinel)
}

func (t *tx) Freeze(s store.Source) error { return t.script(lockTable(s.Table, "ACCESS EXCLUSIVE")) }

func (t *tx) Uninstall(number int) error {
	t.queue("UPDATE dibs_attachment SET leaving = true WHERE number = $1", number)
	t.queue("DELETE FROM dibs_inbox WHERE seq > 0 AND number = $1", number)
	return t.dropRecorders("proname = $1", recorder+suffix(number))
}

func (t *tx) Forget() error {
	var used bool
	t.queue("DELETE FROM dibs_attachment WHERE leaving")
	if err := t.get("SELECT EXISTS (SELECT FROM dibs_attachment)", nil, &used); err != nil || used {
		return err
	}
	if err := t.dropRecorders("true"); err != nil {
		return err
	}
	return t.script(queueBriefly + "DROP TABLE dibs_inbox, dibs_attachment; DROP SEQUENCE dibs_missed")
}
