package mysql

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/store"
)

// The table's id is in a marker row, so a table that was emptied, or is half restored, has none. The column id is wider
// than any ticket, so that a lax sql_mode cannot cut a longer text down to one.
const (
	createTickets = `CREATE TABLE IF NOT EXISTS dibs_tickets (id VARBINARY(255) PRIMARY KEY, void TINYINT NOT NULL DEFAULT 0,
		at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)), table_id VARBINARY(64), INDEX age (at))` + tableOptions
	selectTableID = "SELECT table_id FROM dibs_tickets WHERE id = " + marker
	amongTickets  = " WHERE id IN (?) AND table_id IS NULL"
)

type tickets struct {
	pool  *pool
	owned bool // the pool is not a store's
}

// OpenTickets returns the table of tickets in an application's database. It does not connect.
func OpenTickets(address string) (store.Tickets, error) {
	p, err := newPool(address)
	if err != nil {
		return nil, err
	}
	return &tickets{pool: p, owned: true}, nil
}

func (t *tickets) Close() error {
	if !t.owned {
		return nil
	}
	return t.pool.close()
}

func (t *tickets) Create(ctx context.Context, accounts []string) (id string, err error) {
	err = t.pool.quick(ctx, func(ctx context.Context, c *conn) error {
		scan := func(v values) error {
			id = v.text(0)
			return nil
		}
		// DDL needs more rights, and would wait for the application's transactions.
		err := c.query(ctx, selectTableID, scan)
		if number(err) == noSuchTable {
			err = c.exec(ctx, createTickets)
		}
		if err == nil && id == "" {
			err = c.query(ctx, bind("INSERT INTO dibs_tickets (id, table_id) VALUES ("+marker+", ?) ON DUPLICATE KEY UPDATE void = 0;"+
				selectTableID, rand.Text()), scan)
		}
		if err != nil {
			return err
		}
		return grant(ctx, c, accounts, "dibs_tickets")
	})
	return id, classify(err)
}

func (t *tickets) Table(context.Context) (string, error) {
	return quoteName(t.pool.hosts[0].DBName) + ".dibs_tickets", nil
}

// within runs statements in a transaction that first makes sure of the table, which then cannot be replaced.
func (t *tickets) within(ctx context.Context, id, before, statements string, fn func(values)) error {
	statements = before + bind("BEGIN; SELECT ("+selectTableID+") = ? INTO @same;", id) +
		require("@same") + ";" + statements + ";COMMIT"
	err := t.pool.quick(ctx, func(ctx context.Context, c *conn) error {
		err := c.query(ctx, statements, func(v values) error {
			fn(v)
			return nil
		})
		if err != nil {
			c.tidy(ctx, "ROLLBACK; SET "+usualLockWait)
		}
		return err
	})
	if n := number(err); n == outOfRange || n == noSuchTable {
		return store.ErrOtherTickets
	}
	return err
}

// Fates reads before it inserts. A dirty read shows an open transaction's ticket without touching a lock, whereas a
// locking read would leave a gap lock behind if the application went back to a savepoint.
func (t *tickets) Fates(ctx context.Context, id string, list []string) ([]store.Fate, error) {
	known := make(map[string]store.Fate, len(list))
	for part := range slices.Chunk(list, maxList) {
		err := t.within(ctx, id, "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED;",
			bind("SELECT id FROM dibs_tickets"+amongTickets, part), func(v values) { known[v.text(0)] = store.Open })
		if err != nil {
			return nil, err
		}
		if err := t.ended(ctx, id, part, known); err != nil {
			return nil, err
		}
	}
	fates := make([]store.Fate, len(list))
	for i, ticket := range list {
		if _, ok := known[ticket]; !ok {
			if err := t.void(ctx, id, ticket, known); err != nil {
				return nil, err
			}
		}
		fates[i] = known[ticket]
	}
	if t.owned && slices.ContainsFunc(fates, func(f store.Fate) bool { return f != store.Open }) {
		// A commit that was seen may not be on disk yet (see flushLock), and a later one brings it there. In dibs's own
		// database, the write that acts on the fate does.
		return fates, t.within(ctx, id, "", "UPDATE dibs_tickets SET void = NOT void WHERE NOT @@log_bin AND id = "+marker, nil)
	}
	return fates, nil
}

// ended notes the fates of the tickets whose rows are committed.
func (t *tickets) ended(ctx context.Context, id string, list []string, known map[string]store.Fate) error {
	return t.within(ctx, id, "", bind("SELECT id, void FROM dibs_tickets"+amongTickets, list), func(v values) {
		known[v.text(0)] = store.Committed
		if v.int(1) != 0 {
			known[v.text(0)] = store.Void
		}
	})
}

// void inserts a ticket that was not seen. If the application has just done so too, MySQL waits its least, a second.
func (t *tickets) void(ctx context.Context, id, ticket string, known map[string]store.Fate) error {
	known[ticket] = store.Void
	err := t.within(ctx, id, "SET innodb_lock_wait_timeout = IF(@@version LIKE '%MariaDB%', 0, 1);",
		bind("INSERT INTO dibs_tickets (id, void) VALUES (?, TRUE); SET "+usualLockWait, ticket), nil)
	if n := number(err); n == lockTimeout || n == duplicateKey {
		known[ticket] = store.Open
		return t.ended(ctx, id, []string{ticket}, known)
	}
	return err
}

func (t *tickets) Old(ctx context.Context, id string, age time.Duration, limit int) (list []string, err error) {
	query := bind("SELECT id FROM dibs_tickets WHERE at < UTC_TIMESTAMP(6) - INTERVAL ? MICROSECOND AND table_id IS NULL", age.Microseconds())
	err = t.within(ctx, id, "", query+limited("at", limit), func(v values) { list = append(list, v.text(0)) })
	return list, err
}

// Delete has a statement for each ticket. For a list the server may choose a scan, and wait for every open ticket.
func (t *tickets) Delete(ctx context.Context, id string, list []string) error {
	for part := range slices.Chunk(list, maxList) {
		statements := []byte("DO 0")
		for _, ticket := range part {
			statements = appendBound(statements, ";DELETE FROM dibs_tickets WHERE id = ? AND table_id IS NULL", ticket)
		}
		if err := t.within(ctx, id, "", string(statements), nil); err != nil {
			return err
		}
	}
	return nil
}
