// Package dibs checks and claims usernames.
//
// A Bloom filter in memory settles most checks, the database confirms each "maybe", and its unique constraint decides
// who wins a name. Any number of processes may open one database. Once a write has returned, every check that starts
// later reflects it, in every one of them.
package dibs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dibs/dibs/internal/attach"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
	"github.com/dibs/dibs/internal/store/sqlite"
	"github.com/dibs/dibs/names"
)

const (
	defaultLease = 40 * time.Millisecond
	maxLease     = time.Second
	// openPatience lets a small database answer from its filter from the first check.
	openPatience = 250 * time.Millisecond
	// maxScans calls of Export, Verify and ApplyRules run at once. More would take the connections that checks need.
	maxScans = 2
)

// Config says which database to open, and how.
type Config struct {
	// DB is the path of a SQLite file, or a postgres:// URL.
	DB string
	// Rules are "default", "gmail", "unicode" or the path of a TOML file. They become a new database's rules. An old
	// one keeps its own, and others are an error. Empty means the database's, or "default".
	Rules string
	// StateDir holds the filter's snapshot, which makes a restart quick. Empty means none.
	StateDir string
	// MustExist makes a missing database ErrNoDatabase. Otherwise it is created.
	MustExist bool
	// NoFilter suits short-lived processes: there is no filter, cache or upkeep, and every check asks the database.
	NoFilter bool
	// Lease is how long memory may answer after a poll, and so how long a write waits before it returns. It is set
	// when the database is created, to 40 ms if zero. Make it several round trips to the database, at most a second.
	Lease time.Duration
	// Logger gets outages and rebuilds, never a name. Nil means slog.Default().
	Logger *slog.Logger
}

// Registry is an open database of names. Any goroutines may use it.
type Registry struct {
	store    store.Store
	follower *attach.Follower // the store, for those who must account for an attached table
	index    *index.Index
	config   Config
	created  bool

	writes chan *write
	scans  *semaphore.Weighted
	counts counts

	closed  <-chan struct{}
	stop    context.CancelFunc
	workers sync.WaitGroup
	close   func() error
}

// Open opens a database, and creates it if need be. The context bounds only the opening. Checks are right at once: on
// a large database without a snapshot they go to the database until the filter is built.
func Open(ctx context.Context, c Config) (*Registry, error) {
	return open(ctx, c, func(s store.Store, _ *index.Options) store.Store { return s })
}

// open lets tests come between the registry and its parts.
func open(ctx context.Context, c Config, tap func(store.Store, *index.Options) store.Store) (*Registry, error) {
	if c.Lease != 0 && (c.Lease < time.Millisecond || c.Lease > maxLease) {
		return nil, invalid("the lease must be from 1ms to %v", maxLease)
	}
	rules, err := names.Load(cmp.Or(c.Rules, "default"))
	if err != nil {
		return nil, err
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	r := &Registry{config: c, writes: make(chan *write, maxWaitingWrites), scans: semaphore.NewWeighted(maxScans)}
	if r.store, r.created, err = openStore(ctx, c, rules); err != nil {
		return nil, err
	}
	if c.StateDir != "" && !c.NoFilter {
		if err := os.MkdirAll(c.StateDir, 0o700); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot make the state folder: %w", err), r.store.Close())
		}
	}
	opts := index.Options{NoFilter: c.NoFilter, StateDir: c.StateDir, Logger: c.Logger}
	pg, _ := r.store.(*postgres.Store)
	r.store = tap(r.store, &opts)
	r.follower = attach.New(r.store, pg, c.Logger)
	r.index = index.Open(r.follower, opts)
	r.start()
	if err := r.confirm(ctx, rules); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", r, err), r.Close())
	}
	return r, nil
}

func openStore(ctx context.Context, c Config, rules *names.Rules) (store.Store, bool, error) {
	var seed *store.Seed
	if !c.MustExist {
		seed = &store.Seed{Rules: store.RulesOf(rules), Lease: cmp.Or(c.Lease, defaultLease)}
	}
	switch {
	case c.DB == "":
		return nil, false, invalid("no database is named")
	case isPostgres(c.DB):
		return postgres.Open(ctx, c.DB, seed)
	case notAPath.MatchString(c.DB):
		// The text is not repeated, since it may hold a password.
		return nil, false, invalid("the database must be the path of a SQLite file, or a postgres:// URL")
	}
	return sqlite.Open(ctx, c.DB, sqlite.Options{Create: seed, Lease: !c.NoFilter})
}

// notAPath matches other programs' ways to name a database, and mistyped URLs. Each would make a file of that name.
var notAPath = regexp.MustCompile(`(?i)://|^(postgres(ql)?|sqlite3?|file|:memory):|^[^/\\]+:[^/\\]*@|(^|\s)host=|password=|dbname=`)

func isPostgres(db string) bool {
	return strings.HasPrefix(db, "postgres://") || strings.HasPrefix(db, "postgresql://")
}

func (r *Registry) start() {
	ctx, stop := context.WithCancel(context.Background())
	r.closed, r.stop = ctx.Done(), stop
	r.workers.Go(func() { r.sendWrites(ctx) })
	if !r.config.NoFilter {
		r.workers.Go(func() { r.sweepEvery(ctx, sweepPeriod) })
	}
	r.close = sync.OnceValue(func() error {
		r.stop()
		r.workers.Wait()
		return errors.Join(r.index.Close(), r.follower.Close())
	})
}

// confirm refuses a database that is damaged, or has other rules than those asked for. One that cannot answer for
// another reason is opened, since the cure may need a Registry.
func (r *Registry) confirm(ctx context.Context, asked *names.Rules) error {
	if r.config.Rules != "" {
		rules, err := r.Rules(ctx)
		if err != nil {
			return err
		}
		if !rules.Equal(asked) {
			return fmt.Errorf("the database has other rules than %s: change them with `dibs rules apply`", r.config.Rules)
		}
	}
	if _, err := r.index.AwaitFilter(ctx, openPatience); errors.Is(err, store.ErrDamaged) {
		return err
	}
	return ctx.Err()
}

// Close saves the snapshot and releases the database. Checks and writes that are still waiting end with ErrUnavailable.
// It waits for a scan by Export, Verify or ApplyRules, which only its context can cut short.
func (r *Registry) Close() error { return r.close() }

// Created reports whether Open made the database.
func (r *Registry) Created() bool { return r.created }

// String says where the database is, without any password.
func (r *Registry) String() string { return r.store.String() }

// Ready returns nil if checks can be answered rightly now, and otherwise the reason why not.
func (r *Registry) Ready(ctx context.Context) error {
	_, err := r.index.Fresh(ctx)
	return unavailable(ctx, err)
}
