package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dibs/dibs/internal/store"
)

// oldestFeed is the first server with CREATE OR REPLACE TRIGGER and multiranges.
const oldestFeed = 14

// idTypeOf gives, for the pg_type aliased y, the type to which an id's text is cast to find its row. It is NULL for
// types whose text depends on a session's settings. A domain has its base type's output function and category.
const idTypeOf = `CASE
	WHEN y.typoutput IN ('int2out'::regproc, 'int4out'::regproc, 'int8out'::regproc) THEN 'bigint'
	WHEN y.typoutput = 'uuid_out'::regproc THEN 'uuid'
	WHEN y.typoutput = 'numeric_out'::regproc THEN 'numeric'
	WHEN y.typcategory = 'S' THEN format_type(coalesce(nullif(y.typbasetype, 0), y.oid), -1) END`

// Of the pg_class aliased c: its name for SQL, and whether it has rows that its triggers do not see.
const (
	qualifiedName = `c.relnamespace::regnamespace::text || '.' || quote_ident(c.relname)`
	hasHiddenRows = `(c.relkind = 'f' OR c.relkind = 'r' AND c.relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid))`
)

// usePath sets the search path until the transaction ends.
const usePath = "SELECT set_config('search_path', $1, true)"

func refuse(format string, args ...any) error { return store.TargetError(fmt.Sprintf(format, args...)) }

// source adds the SQL of a table to its description.
type source store.Source

func (s *source) setIDType(name string) {
	s.IDType, s.TextID = name, name != "bigint" && name != "uuid" && name != "numeric"
}

// idOf is the SQL for the id of the row with this alias, as text.
func (s source) idOf(row string) string {
	id := row + "." + quoteName(s.IDColumn) + "::text"
	if s.IDType == "bigint" || s.IDType == "uuid" {
		return fmt.Sprintf("coalesce(%s, '%s')", id, store.NoID)
	}
	return fmt.Sprintf("(CASE WHEN octet_length(%s) BETWEEN 1 AND %d THEN %[1]s ELSE '%[3]s' END)", id, store.MaxID, store.NoID)
}

func (s source) scopeOf(row string) string {
	if s.ScopeColumn == "" {
		return "NULL::text"
	}
	return row + "." + quoteName(s.ScopeColumn) + "::text"
}

// bounded drops a text that is too long to have the key of a name that could be claimed.
func bounded(text string) string {
	return fmt.Sprintf("CASE WHEN octet_length(%s) <= %d THEN %[1]s END", text, store.MaxName)
}

// selectRows is a query for the id, scope and name of each row of a table, which is aliased r.
func (s source) selectRows(table string) string {
	return fmt.Sprintf(`SELECT %s COLLATE "C" AS id, %s COLLATE "C" AS scope, %s COLLATE "C" AS name FROM %s r`,
		s.idOf("r"), bounded(s.scopeOf("r")), bounded("r."+quoteName(s.Column)+"::text"), table)
}

// selectByID is selectRows for the ids in $1. An id that ignores case also finds rows that nobody asked for.
func (s source) selectByID() string {
	given := "id <> '" + store.NoID + "'"
	if !s.TextID {
		given = "id NOT LIKE '(%'" // version 1 had another such stand-in
	}
	return fmt.Sprintf(`%[1]s WHERE r.%[2]s = ANY(ARRAY(SELECT id::%[3]s FROM unnest($1::text[]) id WHERE %[4]s))
		UNION ALL %[1]s WHERE '%[5]s' = ANY($1) AND %[6]s = '%[5]s'`,
		s.selectRows(s.Table), quoteName(s.IDColumn), s.IDType, given, store.NoID, s.idOf("r"))
}

// asBytes selects a row's columns for tableRow.
func asBytes(prefix string) string {
	return fmt.Sprintf("convert_to(%sid, 'SQL_ASCII'), convert_to(%[1]sscope, 'SQL_ASCII'), convert_to(%[1]sname, 'SQL_ASCII')", prefix)
}

// tableRow takes any bytes, as a SQL_ASCII database does. One row that is not UTF-8 must not stop all answers.
func tableRow(v [][]byte) store.TableRow {
	valid := func(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }
	return store.TableRow{ID: valid(v[0]), Scope: string(v[1]), Name: valid(v[2])}
}

// Resolve looks a target up, in a database that need not have dibs's tables. It changes nothing.
func Resolve(ctx context.Context, config *pgxpool.Config, target store.Target) (store.Source, error) {
	s, err := connect(ctx, config, guarded)
	if err != nil {
		return store.Source{}, fmt.Errorf("%s: %w", show(config), err)
	}
	defer s.pool.Close()
	return s.Resolve(ctx, target)
}

// Resolve implements store.Feed.
func (s *Store) Resolve(ctx context.Context, target store.Target) (found store.Source, err error) {
	err = s.transactAs(ctx, []string{begin + " READ ONLY"}, func(t *tx) error {
		found, err = t.Resolve(target)
		return err
	})
	return found, err
}

func (t *tx) Qualify(table string) (name string, err error) {
	t.queue(usePath, t.store.searchPath)
	err = t.get("SELECT coalesce((SELECT "+qualifiedName+" FROM pg_class c WHERE oid = to_regclass($1)), '')", []any{table}, &name)
	t.queue(usePath, t.store.pinnedPath())
	if strings.HasPrefix(code(err), "42") || code(err) == "0A000" { // a malformed name, a closed schema, another database
		err = refuse("cannot use the table %s: %v", table, err)
	}
	return name, err
}

func (t *tx) Resolve(target store.Target) (_ store.Source, err error) {
	s := source{Target: target}
	if s.Table, err = t.Qualify(target.Table); err != nil {
		return store.Source{}, err
	}
	var owner string
	var version int
	var isTable, ours, owned, secured, hidden, followed bool
	err = t.get(`SELECT c.relowner::regrole::text, current_setting('server_version_num')::int / 10000, c.relkind IN ('r', 'p'),
			c.relnamespace IS NOT DISTINCT FROM `+here+` AND c.relname ^@ 'dibs_', pg_has_role(c.relowner, 'USAGE'), row_security_active(c.oid),
			`+hasHiddenRows+` OR EXISTS (SELECT FROM pg_partition_tree(c.oid) JOIN pg_foreign_table ON ftrelid = relid),
			EXISTS (SELECT FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
				WHERE tgrelid = c.oid AND proname ~ '`+recorders+`' AND pronamespace IS DISTINCT FROM `+here+`)
		FROM pg_class c WHERE c.oid = to_regclass(nullif($1, ''))`,
		[]any{s.Table}, &owner, &version, &isTable, &ours, &owned, &secured, &hidden, &followed)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = refuse(`there is no table %s: write it as in SQL, such as shop."Users", where capitals need quotes`, target.Table)
	case err != nil:
	case version < oldestFeed:
		err = refuse("attach needs PostgreSQL %d or later", oldestFeed)
	case !isTable:
		err = refuse("%s is not a table; if it is a view, attach the table behind it", s.Table)
	case ours:
		err = refuse("%s is one of dibs's own tables", s.Table)
	case !owned:
		err = refuse("only the owner of %s can give it triggers: connect as %s, or as a member of that role", s.Table, owner)
	case secured:
		err = refuse("row-level security could hide rows of %s from dibs: connect as a role with BYPASSRLS, "+
			"or use ALTER TABLE with NO FORCE ROW LEVEL SECURITY", s.Table)
	case hidden:
		err = refuse("%s has inheriting tables or foreign partitions, whose writes its triggers would not see", s.Table)
	case followed:
		err = refuse("the dibs of another schema follows %s already", s.Table)
	default:
		err = t.resolveColumns(&s)
	}
	if err == nil {
		s.Number, err = t.numberOf(s)
	}
	if err != nil {
		return store.Source{}, err
	}
	schema := quoteName(t.store.schema)
	s.SQL = createInbox(schema) + "\n" + s.createTriggers(schema, owner)
	return store.Source(s), nil
}

func (t *tx) resolveColumns(s *source) error {
	type column struct {
		name, shownType, idType  string
		isText, virtual, indexed bool
	}
	var c column
	var all []string
	columns := map[string]column{}
	err := t.each(`SELECT attname, format_type(atttypid, atttypmod), coalesce(`+idTypeOf+`, ''), y.typcategory = 'S', attgenerated = 'v',
			EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indkey[0] = attnum AND indpred IS NULL)
		FROM pg_attribute JOIN pg_type y ON y.oid = atttypid WHERE attrelid = to_regclass($1) AND attnum > 0 ORDER BY attnum`,
		[]any{s.Table}, []any{&c.name, &c.shownType, &c.idType, &c.isText, &c.virtual, &c.indexed}, func() error {
			columns[c.name], all = c, append(all, quoteName(c.name))
			return nil
		})
	if err != nil {
		return err
	}
	for i, wanted := range []string{s.Column, s.IDColumn, cmp.Or(s.ScopeColumn, s.IDColumn)} {
		switch c, ok := columns[wanted]; {
		case !ok:
			return refuse("%s has no column %s; it has %s", s.Table, quoteName(wanted), strings.Join(all, ", "))
		case c.virtual:
			return refuse("%s is a virtual generated column, which triggers cannot read: make it STORED", quoteName(wanted))
		case i == 0 && !c.isText:
			return refuse("the column of the names, %s, is %s and not text", quoteName(wanted), c.shownType)
		case c.idType == "":
			return refuse("the column %s is %s and not an integer, a UUID or text", quoteName(wanted), c.shownType)
		}
	}
	if s.ScopeColumn == s.Column || s.ScopeColumn == s.IDColumn {
		return refuse("the scopes need a column of their own, and %s has the names or the ids", quoteName(s.ScopeColumn))
	}
	s.setIDType(columns[s.IDColumn].idType)
	s.Indexed = columns[s.IDColumn].indexed
	return nil
}

// numberOf finds the attachment whose triggers are on a column, or else the one that was made under its name, or else
// the first number that is free. It also reads version 1's table, whose one row has no number.
func (t *tx) numberOf(s source) (number int, err error) {
	if n, err := t.count("dibs_attachment"); err != nil || n == 0 {
		return 1, err
	}
	err = t.get(`WITH a AS (SELECT coalesce(to_jsonb(a) ->> 'number', '1')::int AS number, table_name, name_column FROM dibs_attachment a)
		SELECT coalesce(
			(SELECT min(number) FROM a WHERE $2 IN (SELECT attname::text FROM pg_trigger t, `+triggerColumns+`
				AND tgrelid = to_regclass($1) AND tgname = ('`+onInsert+`' || `+suffixOfNumber+`)::name)),
			(SELECT min(number) FROM a WHERE table_name = $1 AND name_column = $2),
			(SELECT min(n) FROM generate_series(1, (SELECT count(*)::int + 1 FROM a)) n WHERE n NOT IN (SELECT number FROM a)))`,
		[]any{s.Table, s.Column}, &number)
	return number, err
}
