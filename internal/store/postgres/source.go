package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Target names a table of the application's, and its columns.
type Target struct {
	Table            string // as in SQL
	Column, IDColumn string // exact
}

// Source is a Target that the catalogue has confirmed. Its Table is quoted and has its schema.
type Source struct {
	Target
	Indexed bool // a row can be found by its id without a scan; set by Resolve

	idType string // to which ids are cast from text
	schema string // of dibs's own objects, quoted
	owner  string // of the table, quoted; set by Resolve
}

// A TargetError says why a Target cannot be followed.
type TargetError struct{ reason string }

func (e *TargetError) Error() string { return e.reason }

func refuse(format string, args ...any) error { return &TargetError{fmt.Sprintf(format, args...)} }

const (
	// NoID is the owner of the rows whose id is NULL, empty or too long for an index.
	NoID       = "(no id)"
	maxIDBytes = 1024
	// maxNameBytes is import's limit too. No longer text has the key of a name that could be claimed.
	maxNameBytes = 16 << 10
	// oldestServer is the first with CREATE OR REPLACE TRIGGER.
	oldestServer = 14
)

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

func quote(identifier string) string { return pgx.Identifier{identifier}.Sanitize() }

// ownerOf is the SQL for the owner of the row with this alias.
func (s Source) ownerOf(row string) string {
	id := row + "." + quote(s.IDColumn) + "::text"
	if s.idType == "bigint" || s.idType == "uuid" {
		return fmt.Sprintf("coalesce(%s, '%s')", id, NoID)
	}
	return fmt.Sprintf("CASE WHEN octet_length(%s) BETWEEN 1 AND %d THEN %[1]s ELSE '%[3]s' END", id, maxIDBytes, NoID)
}

// selectRows is the start of a query for owners and names, from the table aliased r. Names come as bytes, for nameOf.
func (s Source) selectRows() string {
	name := "r." + quote(s.Column) + "::text"
	return fmt.Sprintf(`SELECT (%s) COLLATE "C", convert_to(CASE WHEN octet_length(%s) <= %d THEN %[2]s END, 'SQL_ASCII') FROM %[4]s r`,
		s.ownerOf("r"), name, maxNameBytes, s.Table)
}

// nameOf takes any bytes, as a SQL_ASCII database does. One row that is not UTF-8 must not stop all answers.
func nameOf(stored []byte) string { return strings.ToValidUTF8(string(stored), "\uFFFD") }

// Resolve looks a target up, in a database that need not have dibs's tables. It changes nothing.
func Resolve(ctx context.Context, address string, target Target) (Source, error) {
	config, err := parse(address)
	if err != nil {
		return Source{}, err
	}
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // there may be a pooler
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return Source{}, explain(err)
	}
	defer conn.Close(ctx)
	t := &tx{ctx: ctx, conn: conn, pending: &pgx.Batch{}}
	t.queue("BEGIN READ ONLY")
	return t.resolve(target)
}

// Resolve looks a target up. It changes nothing.
func (s *Store) Resolve(ctx context.Context, target Target) (source Source, err error) {
	err = s.transactAs(ctx, []string{"BEGIN READ ONLY"}, func(t *tx) error {
		source, err = t.resolve(target)
		return err
	})
	return source, err
}

func (t *tx) resolve(target Target) (Source, error) {
	s := Source{Target: target}
	var table uint32
	var version int
	var isTable, owned, secured, hidden, followed bool
	err := t.get(`SELECT c.oid, `+qualifiedName+`, c.relowner::regrole::text, current_setting('server_version_num')::int / 10000,
			coalesce((SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('dibs_meta')),
				quote_ident(current_schema()), 'public'),
			c.relkind IN ('r', 'p'), pg_has_role(c.relowner, 'USAGE'), row_security_active(c.oid),
			`+hasHiddenRows+` OR EXISTS (SELECT FROM pg_partition_tree(c.oid) JOIN pg_foreign_table ON ftrelid = relid),
			EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = '`+onInsert+`'
				AND tgfoid IS DISTINCT FROM to_regproc('dibs_record'))
		FROM pg_class c WHERE c.oid = to_regclass($1)`,
		[]any{target.Table}, &table, &s.Table, &s.owner, &version, &s.schema, &isTable, &owned, &secured, &hidden, &followed)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return s, refuse(`there is no table %s: write it as in SQL, such as shop."Users", where capitals need quotes`, target.Table)
	case strings.HasPrefix(code(err), "42"), code(err) == "0A000": // a malformed name, a closed schema, another database
		return s, refuse("cannot use the table %s: %v", target.Table, err)
	case err != nil:
		return s, err
	case version < oldestServer:
		return s, refuse("attach needs PostgreSQL %d or later", oldestServer)
	case !isTable:
		return s, refuse("%s is not a table; if it is a view, attach the table behind it", s.Table)
	case strings.HasPrefix(s.Table, s.schema+".dibs_"):
		return s, refuse("%s is one of dibs's own tables", s.Table)
	case !owned:
		return s, refuse("only the owner of %s can give it triggers: connect as %s, or as a member of that role", s.Table, s.owner)
	case secured:
		return s, refuse("row-level security could hide rows of %s from dibs: connect as a role with BYPASSRLS, "+
			"or use ALTER TABLE with NO FORCE ROW LEVEL SECURITY", s.Table)
	case hidden:
		return s, refuse("%s has inheriting tables or foreign partitions, whose writes its triggers would not see", s.Table)
	case followed:
		return s, refuse("the dibs of another schema follows %s already", s.Table)
	}
	return s, t.resolveColumns(&s, table)
}

func (t *tx) resolveColumns(s *Source, table uint32) error {
	type column struct {
		name, shownType, idType string
		isText, indexed         bool
	}
	var c column
	var all []string
	columns := map[string]column{}
	err := t.each(`SELECT attname, format_type(atttypid, atttypmod), coalesce(`+idTypeOf+`, ''), y.typcategory = 'S',
			EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indkey[0] = attnum AND indpred IS NULL)
		FROM pg_attribute JOIN pg_type y ON y.oid = atttypid WHERE attrelid = $1 AND attnum > 0 ORDER BY attnum`,
		[]any{table}, []any{&c.name, &c.shownType, &c.idType, &c.isText, &c.indexed}, func() error {
			columns[c.name], all = c, append(all, quote(c.name))
			return nil
		})
	if err != nil {
		return err
	}
	for _, wanted := range []string{s.Column, s.IDColumn} {
		if _, ok := columns[wanted]; !ok {
			return refuse("%s has no column %s; it has %s", s.Table, quote(wanted), strings.Join(all, ", "))
		}
	}
	name, id := columns[s.Column], columns[s.IDColumn]
	if !name.isText {
		return refuse("the column of the names, %s, is %s and not text", quote(name.name), name.shownType)
	}
	if id.idType == "" {
		return refuse("the column of the ids, %s, is %s and not an integer, a UUID or text", quote(id.name), id.shownType)
	}
	s.idType, s.Indexed = id.idType, id.indexed
	return nil
}
