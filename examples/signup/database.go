package main

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/dibs/dibs"
)

// users.name is a copy to show. It needs no unique index, and one would not know that robin and r0bin are one name.
const schema = `
	CREATE TABLE IF NOT EXISTS users (
		id      text PRIMARY KEY,
		name    text NOT NULL,
		email   text NOT NULL,
		session text NOT NULL UNIQUE,
		code    text NOT NULL UNIQUE -- of the link that made the account
	);
	CREATE TABLE IF NOT EXISTS signups (
		session text PRIMARY KEY,
		name    text NOT NULL,
		email   text NOT NULL,
		code    text NOT NULL UNIQUE
	)`

// openAccounts opens the application's database and dibs, and creates what is missing.
func openAccounts(ctx context.Context, address string) (*accounts, error) {
	// On PostgreSQL, dibs's tables stand beside ours.
	driver, source, config := "pgx", address, dibs.Config{DB: address, Create: true}
	if !strings.Contains(address, "://") {
		// A SQLite file has one writer at a time, so dibs has a file of its own, and only the tickets are in ours. It
		// locks ours for a moment now and then, which the busy timeout waits out.
		driver, source = "sqlite", address+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_txlock=immediate"
		config.DB, config.AppDB = strings.TrimSuffix(address, ".db")+"-names.db", address
	}
	names, err := dibs.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, errors.Join(err, names.Close())
	}
	a := &accounts{db: db, names: names}
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return nil, errors.Join(err, a.close())
	}
	return a, nil
}

func (a *accounts) close() error { return errors.Join(a.db.Close(), a.names.Close()) }

// transact runs fn in a transaction. What fn does in dibs with the ticket takes effect if and only if that commits.
func (a *accounts) transact(ctx context.Context, fn func(tx *sql.Tx, ticket string) error) error {
	tx, err := a.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	ticket, err := a.names.Join(ctx, tx)
	if err != nil {
		return err
	}
	if err := fn(tx, ticket); err != nil {
		return err
	}
	return tx.Commit()
}
