package postgres

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// site is what the first connection learns of where it has arrived.
type site struct {
	schema     string   // the only one in which dibs looks for its tables
	searchPath string   // as the connection had it, by which the application's tables are named
	found      []string // the schemas on that path which have such tables
	pooler     bool
}

// pinnedPath names pg_temp, which would otherwise come first.
func (s *site) pinnedPath() string { return quoteName(s.schema) + ", pg_temp" }

func quoteName(name string) string { return pgx.Identifier{name}.Sanitize() }

// probe connects through a pool, so that the configuration's hooks run.
func probe(ctx context.Context, config *pgxpool.Config, tables []string) (s site, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	pool, err := pgxpool.NewWithConfig(ctx, config.Copy())
	if err != nil {
		return s, err
	}
	defer pool.Close()
	c, err := pool.Acquire(ctx)
	if err != nil {
		return s, err
	}
	defer c.Release()
	var pid uint32
	var current string
	err = c.QueryRow(ctx, `SELECT pg_backend_pid(), current_setting('search_path'), coalesce(current_schema, ''),
		ARRAY(SELECT p.name::text FROM unnest(current_schemas(false)) WITH ORDINALITY p (name, place) WHERE EXISTS (
			SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = p.name AND relname = ANY($1::name[])
		) ORDER BY place)`, pgx.QueryExecModeExec, tables).Scan(&pid, &s.searchPath, &current, &s.found)
	if err != nil {
		return s, err
	}
	s.pooler = pid != c.Conn().PgConn().PID() // it names a process of its own invention
	if s.schema = firstSchema(s.searchPath); s.schema == "$user" {
		// The default path: a schema that is made for the role later on must not hide the tables.
		s.schema = slices.Concat(s.found, []string{current})[0]
	}
	if s.schema == "" {
		return s, errors.New("its search_path names no schema that this role may use")
	}
	return s, nil
}

var pathEntry = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^,\s]*))`)

func firstSchema(searchPath string) string {
	entry := pathEntry.FindStringSubmatch(searchPath)
	return strings.ReplaceAll(entry[1], `""`, `"`) + strings.ToLower(entry[2])
}
