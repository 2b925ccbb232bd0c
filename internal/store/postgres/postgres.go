// Package postgres keeps the names in PostgreSQL, for any number of nodes. It needs no superuser and no extension, and
// can do without state in a session, so it works behind a pooler in transaction mode.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dibs/dibs/internal/dburl"
	"github.com/dibs/dibs/internal/store"
)

const (
	// maxConns covers the poll, the misses, the writes, a rebuild, and a few long jobs.
	maxConns       = 8
	maxIdle        = time.Minute
	connectTimeout = 3 * time.Second
	probeTimeout   = 15 * time.Second
	// cachedStatements is well above the number of our statements.
	cachedStatements = 256
)

// Store is a pool of connections to one schema of one database.
type Store struct {
	pool  *pgxpool.Pool
	shown string
	site
	// stateless says that a session keeps nothing from one transaction to the next.
	stateless bool
}

var _ interface {
	store.Store
	store.Notifier
} = (*Store)(nil)

// Parse reads a postgres:// URL.
func Parse(address string) (*pgxpool.Config, error) {
	config, err := dburl.ParsePostgres(address)
	if err == nil && !namesPoolSize(config) {
		config.MaxConns = maxConns
	}
	return config, err
}

func namesPoolSize(config *pgxpool.Config) bool {
	return strings.Contains(config.ConnString(), "pool_max_conns=")
}

// Open makes connections of its own with a pool's settings, which it leaves unchanged. It reports whether it created
// the tables.
func Open(ctx context.Context, config *pgxpool.Config, setup store.Setup) (s *Store, created bool, err error) {
	if s, err = connect(ctx, config, guarded); err == nil {
		if created, err = s.prepare(ctx, setup); err != nil {
			s.pool.Close()
		}
	}
	if err == nil {
		return s, created, nil
	}
	if mayPass(err) {
		err = fmt.Errorf("%w: %w", store.ErrUnreachable, err)
	}
	return nil, false, fmt.Errorf("%s: %w", show(config), err)
}

func show(config *pgxpool.Config) string {
	c := config.ConnConfig
	return "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database
}

// connect returns a Store for the schema in which these tables are, or would be made.
func connect(ctx context.Context, given *pgxpool.Config, tables []string) (_ *Store, err error) {
	config := adapt(given)
	s := &Store{shown: show(config)}
	if s.site, err = probe(ctx, config, tables); err != nil {
		return nil, explain(err)
	}
	c := config.ConnConfig
	// Hooks that run around each use of a connection may change or reset its session.
	hooked := config.PrepareConn != nil || config.AfterRelease != nil || config.BeforeAcquire != nil //nolint:staticcheck // users may still set it
	s.stateless = s.pooler || hooked || c.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement || c.StatementCacheCapacity == 0
	c.StatementCacheCapacity, c.DescriptionCacheCapacity = cachedStatements, cachedStatements
	if s.stateless {
		c.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	} else {
		config.AfterConnect = s.afterConnect(config.AfterConnect)
	}
	s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	return s, err
}

func adapt(given *pgxpool.Config) *pgxpool.Config {
	config := given.Copy()
	if !namesPoolSize(config) {
		config.MaxConns = min(config.MaxConns, maxConns)
	}
	config.MinConns, config.MinIdleConns, config.MaxConnIdleTime = 0, 0, min(config.MaxConnIdleTime, maxIdle)
	c := config.ConnConfig
	if c.ConnectTimeout == 0 {
		c.ConnectTimeout = connectTimeout
	}
	if c.RuntimeParams["application_name"] == "" {
		c.RuntimeParams["application_name"] = "dibs"
	}
	c.RuntimeParams["client_encoding"] = "UTF8"
	// A standby's answers would be stale, and so would those of a primary that was fenced.
	c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	c.OnNotice, c.OnNotification = noteUnreplicated(c.OnNotice), nil
	return config
}

// pin fixes the schema ($1) and the plans, for the transaction ($2) or the session.
//
// Planning costs more than our queries do, so a plan is kept, maybe from when a table was empty, and the columns have
// no statistics. Without sorts, a query chooses its index by its ORDER BY. That is why some compare with an array of
// one value: after a plain =, the planner would drop the column from the order.
//
// With row_security off, a policy that applies to our role is an error. It would otherwise hide names, which would be free.
const pin = `SELECT set_config('search_path', $1, $2), set_config('plan_cache_mode', 'force_generic_plan', $2),
	set_config('enable_seqscan', 'off', $2), set_config('enable_bitmapscan', 'off', $2), set_config('enable_sort', 'off', $2),
	set_config('jit', 'off', $2), set_config('max_parallel_workers_per_gather', '0', $2),
	set_config('default_transaction_isolation', 'read committed', $2), set_config('row_security', 'off', $2)`

func (s *Store) afterConnect(first func(context.Context, *pgx.Conn) error) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, c *pgx.Conn) error {
		if first != nil {
			if err := first(ctx, c); err != nil {
				return err
			}
		}
		_, err := c.Exec(ctx, pin, pgx.QueryExecModeExec, s.pinnedPath(), false)
		return err
	}
}

// with lends fn a connection.
func (s *Store) with(ctx context.Context, fn func(*pgx.Conn) error) (err error) {
	c, err := s.pool.Acquire(ctx)
	if err != nil {
		return explain(err)
	}
	defer func() {
		if errors.Is(err, errReadOnly) {
			s.pool.Reset() // new connections look for the primary
		}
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
