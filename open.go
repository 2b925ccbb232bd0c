package dibs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

const (
	defaultLease = 40 * time.Millisecond
	// openPatience lets a small database answer from its filter from the first check.
	openPatience = 250 * time.Millisecond
)

// Config says which database to open, and how.
type Config struct {
	// DB is the path of a SQLite file, or a postgres:// or mysql:// URL.
	DB string
	// Pool names a PostgreSQL database in the place of DB. Dibs opens a few connections of its own with the pool's
	// settings and hooks, and uses none of the pool's: when sign-ups have them all, their claims still get through.
	Pool *pgxpool.Pool
	// AppDB names the application's database, in the forms of DB, if its table of tickets is not in dibs's own.
	AppDB string

	// Rules are "default", "gmail", "unicode", "email" or the path of a TOML file. They become those of a new
	// database's default space. An old one keeps its own, and others are an error. Empty means the database's, or
	// "default".
	Rules string
	// RuleSet gives the rules in the place of Rules.
	RuleSet *names.Rules

	// Create makes Open do what Init does. Without it, Open creates only a SQLite file that is missing.
	Create bool
	// MustExist keeps Open from creating even that.
	MustExist bool
	// Grant names the PostgreSQL roles, beside the tables' owner, that Init lets run dibs.
	Grant []string

	// NoFilter suits short-lived processes: there is no filter, cache or upkeep, and every check asks the database.
	NoFilter bool
	// Lease is how long a busy node's memory may answer after a poll, and so how long a write waits for a node that has
	// died. A node far from the database takes a longer one by itself. If not zero, it becomes the database's: from 1 ms
	// to a second, and 40 ms at first.
	Lease time.Duration
	// StateDir is where version 1 kept the filter's snapshot. It is read once, and nothing is written there.
	StateDir string
	// Logger gets outages and rebuilds, never a name. Nil means slog.Default().
	Logger *slog.Logger
}

// Init creates a database, and its table of tickets. It may be repeated, and never touches stored names.
func Init(ctx context.Context, c Config) error {
	c.Create, c.NoFilter = true, true
	r, err := Open(ctx, c)
	if err != nil {
		return err
	}
	return r.Close()
}

// Open opens a database, and migrates it if it is of an earlier version. The context bounds only the opening. Checks
// are right at once: on a large database without a snapshot they go to the database until the filter is built.
//
// It is ErrNoDatabase if there is none, and ErrUnavailable if the server cannot be reached.
func Open(ctx context.Context, c Config) (*Registry, error) {
	r, err := open(ctx, c, func(s store.Store, _ *index.Options) store.Store { return s })
	return r, cmp.Or(known(err), err)
}

// open lets tests come between the registry and its parts.
func open(ctx context.Context, c Config, tap func(store.Store, *index.Options) store.Store) (*Registry, error) {
	switch {
	case c.Lease != 0 && (c.Lease < time.Millisecond || c.Lease > txn.MaxLease):
		return nil, invalid("the lease must be from 1ms to %v", txn.MaxLease)
	case c.Rules != "" && c.RuleSet != nil:
		return nil, invalid("the rules are given twice")
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	// A file that an old database was made with may no longer be good for a new one.
	rules, badRules := loadRules(c.Rules, c.RuleSet)
	s, tickets, created, err := openStore(ctx, c, store.Setup{
		Create: c.Create && badRules == nil, CreateFile: !c.MustExist && badRules == nil, Grant: c.Grant,
		Records: func(old *store.Version1) []store.Record {
			if old != nil {
				c.Logger.Info("migrating the database to version 2", "names", old.Rows)
				return txn.Seed(catalog.Migrated(old), old.Rows)
			}
			return txn.Seed(catalog.First(rules, cmp.Or(c.Lease, defaultLease)), 0)
		},
	})
	if errors.Is(err, store.ErrMissing) && badRules != nil {
		return nil, badRules
	} else if err != nil {
		return nil, err
	}
	opts := index.Options{NoFilter: c.NoFilter, StateDir: c.StateDir, Logger: c.Logger}
	r := start(c, tap(s, &opts), tickets, opts)
	r.created = created
	if err := r.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", r, err), r.Close())
	}
	return r, nil
}

func loadRules(presetOrPath string, given *names.Rules) (*names.Rules, error) {
	if given != nil {
		return given, nil
	}
	return names.Load(cmp.Or(presetOrPath, "default"))
}

// sameRules reports whether stored rules are those asked for, if any were.
func sameRules(stored *names.Rules, presetOrPath string, given *names.Rules) (bool, error) {
	switch {
	case given != nil:
		return stored.Equal(given), nil
	case presetOrPath != "":
		return stored.Matches(presetOrPath)
	}
	return true, nil
}

// prepare refuses a database that is damaged, or has other rules than those asked for. Without a filter a damaged one
// is opened, since the cure needs a Registry.
func (r *Registry) prepare(ctx context.Context) error {
	c := r.config
	_, err := r.db.Audit(ctx)
	if err == nil {
		err = r.db.Refresh(ctx)
	}
	if errors.Is(err, store.ErrDamaged) && c.NoFilter && !c.Create {
		return nil
	} else if err != nil {
		return public(ctx, err)
	}
	same, err := sameRules(r.db.Catalog().Space(catalog.Default).Rules, c.Rules, c.RuleSet)
	if err != nil {
		return err
	} else if !same {
		return fmt.Errorf("the database has other rules than %s: change them with `dibs rules apply`", cmp.Or(c.Rules, "those given"))
	}
	if err := r.configure(ctx); err != nil {
		return err
	}
	if !c.NoFilter {
		r.index.AwaitFilter(ctx, openPatience)
		if _, err := r.db.Audit(ctx); errors.Is(err, store.ErrDamaged) {
			return err
		}
	}
	return ctx.Err()
}

// configure stores the lease and the table of tickets, where they differ from the database's.
func (r *Registry) configure(ctx context.Context) error {
	c, stored := r.config, r.db.Catalog()
	lease, table, apart := cmp.Or(c.Lease, stored.Lease), stored.Tickets, stored.TicketsApart
	// A node that was merely not told of the application's database must not move the table away from it.
	if wanted := c.Create || r.created || table == "" && c.AppDB == ""; wanted && r.tickets != nil && (c.AppDB != "" || !apart) {
		id, err := r.tickets.Create(ctx, c.Grant)
		if err == nil {
			table, apart = id, c.AppDB != ""
		} else if c.Create || r.created {
			return fmt.Errorf("cannot make the table of tickets: %w", err)
		}
	}
	if lease == stored.Lease && table == stored.Tickets && apart == stored.TicketsApart {
		return nil
	}
	if lease != stored.Lease {
		c.Logger.Info("changing the database's lease", "from", stored.Lease, "to", lease)
	}
	return r.changeCatalog(ctx, func(_ *txn.Txn, next *catalog.Catalog) error {
		next.Lease, next.Tickets, next.TicketsApart = lease, table, apart
		return nil
	})
}
