// Package postgres keeps the names in PostgreSQL, for any number of nodes. It needs no superuser and no extension, and
// keeps no state in a session, so it works behind a pooler in transaction mode.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dibs/dibs/internal/store"
)

const (
	// maxConns covers the poll, the misses, the writes, a rebuild, and a few long jobs.
	maxConns       = 8
	connectTimeout = 3 * time.Second
	openTimeout    = 15 * time.Second
	// createLock is the advisory lock that orders nodes which start at once: "dibs" in ASCII.
	createLock = 0x64696273
)

// Store is a pool of connections to one database.
type Store struct {
	pool  *pgxpool.Pool
	shown string
}

// Open connects, and reports whether it created the tables from seed. Without a seed, missing tables are
// store.ErrMissing.
func Open(ctx context.Context, address string, seed *store.Seed) (s *Store, created bool, err error) {
	config, err := parse(address)
	if err != nil {
		return nil, false, err
	}
	c := config.ConnConfig
	s = &Store{shown: "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database}

	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if err = tune(ctx, config); err == nil {
		s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	}
	if err == nil {
		if created, err = s.prepare(ctx, seed); err != nil {
			s.pool.Close()
		}
	}
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", s, explain(err))
	}
	return s, created, nil
}

// parse never repeats the address in an error: a password that was not escaped could be in any part of it.
func parse(address string) (*pgxpool.Config, error) {
	_, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 && strings.Contains(rest[end:], "@") {
		return nil, errors.New("the database URL has an @ after its host: percent-encode any @ / ? or # in the password")
	}
	config, err := pgxpool.ParseConfig(address)
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		if _, bad := errors.AsType[*url.Error](err); bad || strings.Contains(err.Error(), "as URL") {
			return nil, errors.New("the database URL is malformed: percent-encode any special characters in the password")
		}
		parseErr.ConnString = "the database URL"
	}
	if err != nil {
		return nil, err
	}
	if !strings.Contains(address, "pool_max_conns=") {
		config.MaxConns = maxConns
	}
	c := config.ConnConfig
	if c.ConnectTimeout == 0 {
		c.ConnectTimeout = connectTimeout
	}
	if c.RuntimeParams["application_name"] == "" {
		c.RuntimeParams["application_name"] = "dibs"
	}
	c.RuntimeParams["client_encoding"] = "UTF8"
	c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary // a standby's answers would be stale
	return config, nil
}

// tune keeps prepared statements only where a connection is a server's own. A pooler gives itself away by naming a
// process of its own invention.
func tune(ctx context.Context, config *pgxpool.Config) error {
	probe, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer probe.Close(ctx)
	var pid uint32
	if err := probe.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid); err != nil {
		return err
	}
	if pid != probe.PgConn().PID() || config.ConnConfig.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		return nil
	}
	// Planning costs more than our queries do. A plan is then kept from when a table was empty, so it must use the index.
	config.AfterConnect = func(ctx context.Context, c *pgx.Conn) error {
		_, err := c.Exec(ctx, `SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
			SET enable_bitmapscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0`)
		return err
	}
	return nil
}

func (s *Store) prepare(ctx context.Context, seed *store.Seed) (created bool, err error) {
	err = s.transact(ctx, func(t *tx) error {
		var exists bool
		var encoding string
		// to_regclass could answer from a cache that is older than the lock.
		t.queue("SELECT pg_advisory_xact_lock($1)", createLock)
		err := t.get(`SELECT current_setting('server_encoding'), EXISTS (SELECT FROM pg_class c
			JOIN pg_namespace n ON n.oid = c.relnamespace WHERE relname = 'dibs_meta' AND nspname = ANY(current_schemas(false)))`,
			nil, &encoding, &exists)
		switch {
		case err != nil:
			return err
		case exists:
			var version int
			if err := t.get("SELECT version FROM dibs_meta", nil, &version); err != nil {
				return err
			}
			return store.CheckVersion(version)
		case seed == nil:
			return fmt.Errorf("%w: it has no table dibs_meta", store.ErrMissing)
		case encoding != "UTF8" && encoding != "SQL_ASCII":
			return fmt.Errorf("its encoding is %s, which cannot hold every name: use a UTF8 database", encoding)
		}
		created = true
		if err := t.script(schema()); err != nil {
			return err
		}
		return errors.Join(t.SetRules(seed.Rules), t.Append(seed.First()))
	})
	return created, err
}

// with lends fn a connection.
func (s *Store) with(ctx context.Context, fn func(*pgx.Conn) error) error {
	c, err := s.pool.Acquire(ctx)
	if err != nil {
		return explain(err)
	}
	defer func() {
		if !c.Conn().IsClosed() {
			c.Release()
			return
		}
		// Closing a connection that hangs takes long, and must not keep its place. Its fellows are as doubtful.
		_ = c.Hijack().PgConn().Conn().Close()
		if !errors.Is(ctx.Err(), context.Canceled) {
			s.pool.Reset()
		}
	}()
	return explain(fn(c.Conn()))
}

// String returns the address, without user and password.
func (s *Store) String() string { return s.shown }

// Close waits for calls in progress, and closes the connections.
func (s *Store) Close() error {
	s.pool.Close()
	return nil
}

var errRestoring = errors.New("the tables of dibs are missing or incomplete, as in the middle of a restore")

// SQLSTATE codes.
const (
	uniqueViolation  = "23505"
	noSuchDatabase   = "3D000"
	noSuchTable      = "42P01"
	lockNotAvailable = "55P03"
)

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// explain gives the errors that callers tell apart their names.
func explain(err error) error {
	switch code(err) {
	case uniqueViolation:
		return store.ErrDuplicate
	case noSuchDatabase:
		return fmt.Errorf("%w: the server has no database of that name; make one with createdb", store.ErrMissing)
	case noSuchTable:
		return fmt.Errorf("%w: %s", errRestoring, err.Error())
	case lockNotAvailable:
		return store.ErrLocked
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return errRestoring
	}
	return err
}
