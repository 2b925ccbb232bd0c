package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	lib "modernc.org/sqlite/lib"

	"github.com/dibs/dibs/internal/store"
)

// The application's own SQLite inserts into this table, so it uses nothing recent. A ticket stored as a blob would not
// be found. The row with the empty ticket has the table's id, which is thus lost with the tickets.
var ticketsTable = fmt.Sprintf(`
	CREATE TABLE IF NOT EXISTS dibs_tickets (
		id TEXT NOT NULL PRIMARY KEY CHECK (typeof(id) = 'text' AND length(CAST(id AS BLOB)) <= %d),
		void INTEGER NOT NULL DEFAULT 0,
		at INTEGER NOT NULL DEFAULT (CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)),
		table_id TEXT
	) WITHOUT ROWID;
	CREATE INDEX IF NOT EXISTS dibs_tickets_at ON dibs_tickets (at);`, store.MaxTicket)

// briefly is how long a look at tickets waits for the application's readers, and for a commit that is under way.
const briefly = 100 * time.Millisecond

// tickets is the table of tickets in the application's file, whose settings it leaves alone.
type tickets struct {
	path string
	pool *pool       // of one connection, so that this process never mistakes its own lock for the application's
	file fs.FileInfo // as that connection found it

	writer atomic.Pointer[joined] // the last that this process knows of
}

type joined struct {
	ticket string
	tx     *sql.Tx
}

// OpenTickets returns the table of tickets in the application's own file.
func OpenTickets(path string) (store.Tickets, error) {
	useOFDLocks()
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	t := &tickets{path: path}
	t.pool = newPool(path, 1, t.locate, "synchronous(EXTRA)", "fullfsync(1)", "cache_size(-512)")
	return t, nil
}

func (t *tickets) locate() (err error) {
	if t.file, err = os.Stat(t.path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: there is no such file", store.ErrOtherTickets)
	}
	return err
}

// use runs fn on the file that has our path. A verdict from one that was replaced would be about other tickets.
func (t *tickets) use(ctx context.Context, fn func(*conn) error) error {
	err := t.pool.with(ctx, func(c *conn) error {
		err := fn(c)
		if now, _ := os.Stat(t.path); !os.SameFile(now, t.file) {
			return fmt.Errorf("%w: %w", store.ErrOtherTickets, replaced("the file"))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", t.path, err)
	}
	return nil
}

// writing waits for the application's transactions, but leaves the connection to Fates meanwhile.
func (t *tickets) writing(ctx context.Context, fn func(*conn) error) error {
	return whileBusy(ctx, func() error { return t.use(ctx, func(c *conn) error { return c.writingNow(fn) }) })
}

// writingNow runs fn in a write transaction, unless another is open.
func (c *conn) writingNow(fn func(*conn) error) error {
	if err := c.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	return c.waiting(briefly, func() error { return c.finish(func() error { return fn(c) }) })
}

func (c *conn) ticketsID() (id string, err error) {
	err = c.get("SELECT table_id FROM dibs_tickets WHERE id = ''", nil, &id)
	if errors.Is(err, sql.ErrNoRows) || code(err) == lib.SQLITE_ERROR {
		return "", store.ErrOtherTickets
	}
	return id, err
}

func (c *conn) checkTickets(want string) error {
	id, err := c.ticketsID()
	if err == nil && id != want {
		return store.ErrOtherTickets
	}
	return err
}

// Create makes a missing file too, since dibs may be set up before the application's first start. A wrong path shows at
// the application's first ticket, for which it finds no table.
func (t *tickets) Create(ctx context.Context, _ []string) (id string, err error) {
	if _, err := os.Stat(t.path); errors.Is(err, fs.ErrNotExist) {
		if err := touch(t.path, 0o644); err != nil {
			return "", fmt.Errorf("cannot create the application's database: %w", err)
		}
	}
	// A table that is there needs no lock, which the application may hold for long.
	if t.use(ctx, func(c *conn) error { id, err = c.ticketsID(); return err }) == nil {
		return id, nil
	}
	err = t.writing(ctx, func(c *conn) error {
		var app int64
		if err := c.get("PRAGMA application_id", nil, &app); err != nil {
			return err
		}
		if app == applicationID {
			return errors.New("the application's SQLite file cannot be that of dibs: its open transaction would lock dibs out")
		}
		if err := c.script(ticketsTable); err != nil {
			return err
		}
		if err := c.exec("INSERT OR IGNORE INTO dibs_tickets (id, table_id) VALUES ('', ?)", rand.Text()); err != nil {
			return err
		}
		id, err = c.ticketsID()
		return err
	})
	return id, err
}

func (t *tickets) Table(context.Context) (string, error) { return "dibs_tickets", nil }

// Fates takes a file that is locked for writing to mean that every ticket which it cannot see is open.
func (t *tickets) Fates(ctx context.Context, id string, tickets []string) ([]store.Fate, error) {
	fates := make([]store.Fate, len(tickets))
	err := t.use(ctx, func(c *conn) error {
		var unseen []string
		look := func() (err error) {
			unseen, err = c.readFates(id, tickets, fates)
			return err
		}
		if err := c.waiting(briefly, func() error { return c.reading(look) }); err != nil || len(unseen) == 0 {
			return err
		}
		err := c.writingNow(func(c *conn) error {
			if err := look(); err != nil {
				return err
			}
			for _, ticket := range unseen {
				if err := c.exec("INSERT INTO dibs_tickets (id, void) VALUES (?, 1) ON CONFLICT DO NOTHING", ticket); err != nil {
					return err
				}
			}
			return nil
		})
		for i := range fates {
			if err == nil && fates[i] == store.Open {
				fates[i] = store.Void
			}
		}
		return err
	})
	if err != nil && !busy(err) {
		return nil, err
	}
	return fates, nil
}

func (t *tickets) Joined(ticket string, tx *sql.Tx) { t.writer.Store(&joined{ticket, tx}) }

// RolledBack rests on this: a transaction that has the write lock sees every ticket that has been inserted and can still
// commit. Nothing is voided, so only a ticket that nobody inserts again is judged.
func (t *tickets) RolledBack(ctx context.Context, id, own, other string) (gone bool) {
	w := t.writer.Load()
	if w == nil || w.ticket != own || !strings.HasPrefix(other, store.JoinedPrefix) {
		return false
	}
	// A driver cancels by interrupting the connection, which could roll the application's transaction back.
	err := w.tx.QueryRowContext(context.WithoutCancel(ctx), `SELECT count(*) = 2 AND NOT EXISTS (SELECT 1 FROM dibs_tickets WHERE id = ?)
		FROM dibs_tickets WHERE id = ? OR id = '' AND table_id = ?`, other, own, id).Scan(&gone)
	if err != nil || !gone {
		return false
	}
	// It had the lock if the ticket that it saw is still not committed.
	var unseen []string
	err = t.use(ctx, func(c *conn) (err error) {
		unseen, err = c.readFates(id, []string{own}, make([]store.Fate, 1))
		return err
	})
	return err == nil && len(unseen) == 1
}

// readFates fills in the fates of the tickets that are stored, and returns the others.
func (c *conn) readFates(id string, tickets []string, fates []store.Fate) (unseen []string, err error) {
	if err := c.checkTickets(id); err != nil {
		return nil, err
	}
	for i, ticket := range tickets {
		var void bool
		switch err := c.get("SELECT void FROM dibs_tickets WHERE id = ?", []any{ticket}, &void); {
		case errors.Is(err, sql.ErrNoRows):
			unseen = append(unseen, ticket)
		case err != nil:
			return nil, err
		case void:
			fates[i] = store.Void
		default:
			fates[i] = store.Committed
		}
	}
	return unseen, nil
}

func (t *tickets) Old(ctx context.Context, id string, age time.Duration, limit int) (old []string, err error) {
	err = whileBusy(ctx, func() error {
		return t.use(ctx, func(c *conn) error {
			if err := c.checkTickets(id); err != nil {
				return err
			}
			var ticket string
			return c.each("SELECT id FROM dibs_tickets WHERE at < ? AND id <> '' ORDER BY at"+limited,
				[]any{time.Now().Add(-age).UnixMilli(), limit}, []any{&ticket}, func() error { return into(&old)(ticket) })
		})
	})
	return old, err
}

func (t *tickets) Delete(ctx context.Context, id string, tickets []string) error {
	return t.writing(ctx, func(c *conn) error {
		if err := c.checkTickets(id); err != nil {
			return err
		}
		for _, ticket := range tickets {
			if err := c.exec("DELETE FROM dibs_tickets WHERE id = ? AND id <> ''", ticket); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tickets) Close() error { return t.pool.close() }
