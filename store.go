package dibs

import (
	"context"
	"errors"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dibs/dibs/internal/dburl"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/mysql"
	"github.com/dibs/dibs/internal/store/postgres"
	"github.com/dibs/dibs/internal/store/sqlite"
)

// openStore is the one place where an address picks a dialect. The tickets are nil if there is no place for them.
func openStore(ctx context.Context, c Config, setup store.Setup) (s store.Store, tickets store.Tickets, created bool, err error) {
	if c.AppDB != "" {
		if tickets, err = openTickets(c); err != nil {
			return nil, nil, false, err
		}
	}
	if s, created, err = openNames(ctx, c, setup); err != nil {
		if tickets != nil {
			err = errors.Join(err, tickets.Close())
		}
		return nil, nil, false, err
	}
	if own, ok := s.(interface{ Tickets() store.Tickets }); ok && tickets == nil {
		tickets = own.Tickets()
	}
	return s, tickets, created, nil
}

func openNames(ctx context.Context, c Config, setup store.Setup) (store.Store, bool, error) {
	switch {
	case c.Pool != nil && c.DB != "":
		return nil, false, invalid("the database is given twice, by its address and by a pool")
	case c.Pool != nil:
		return postgres.Open(ctx, c.Pool.Config(), setup)
	case c.DB == "":
		return nil, false, invalid("no database is named")
	}
	kind, err := dburl.KindOf(c.DB)
	switch {
	case err != nil:
		return nil, false, invalid("%v", err)
	case kind == dburl.Postgres:
		var config *pgxpool.Config
		if config, err = postgres.Parse(c.DB); err != nil {
			return nil, false, err
		}
		return postgres.Open(ctx, config, setup)
	case kind == dburl.MySQL:
		return mysql.Open(ctx, c.DB, setup)
	case len(c.Grant) > 0:
		return nil, false, invalid("a SQLite file has no roles to grant to")
	}
	return sqlite.Open(ctx, c.DB, setup)
}

func openTickets(c Config) (store.Tickets, error) {
	kind, err := dburl.KindOf(c.AppDB)
	switch {
	case err != nil:
		return nil, invalid("the application's database: %v", err)
	case kind == dburl.Postgres:
		return postgres.OpenTickets(c.AppDB)
	case kind == dburl.MySQL:
		return mysql.OpenTickets(c.AppDB)
	}
	app, _ := os.Stat(c.AppDB)
	own, _ := os.Stat(c.DB)
	if c.AppDB == c.DB || os.SameFile(app, own) {
		return nil, invalid("the application's SQLite file cannot be dibs's own: its open transaction would lock dibs out")
	}
	return sqlite.OpenTickets(c.AppDB)
}
