package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dibs/dibs/internal/store"
)

var ticketFunctions = []string{"dibs_ticket", "dibs_fates"}

// createTickets makes the table. Its id is in the one row that never grows old, and so is lost with the tickets.
var createTickets = fmt.Sprintf(`
	CREATE TABLE dibs_tickets (
		id text COLLATE "C" PRIMARY KEY CHECK (octet_length(id) BETWEEN 1 AND %d),
		void boolean NOT NULL DEFAULT false, at timestamptz NOT NULL DEFAULT now()
	);
	CREATE INDEX dibs_tickets_at ON dibs_tickets (at);`, store.MaxTicket) + noStatistics("dibs_tickets", "id")

// createTicketFunctions may be run again.
//
// The insert of a void ticket alone decides. The advisory lock that an application's insert takes is only the quick way
// to learn that its transaction is open; it ends with a savepoint as the row does. A restore takes none, since its rows
// are not from now. Those who void wait for each other, or one's insert would look to the next like an open transaction.
//
// An application may commit without waiting for the disk. Locking its row makes our commit wait, for both.
var createTicketFunctions = fmt.Sprintf(`
	CREATE OR REPLACE FUNCTION dibs_ticket() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  ignored boolean := pg_catalog.pg_try_advisory_xact_lock(pg_catalog.hashtextextended(NEW.id, TG_RELID::bigint));
BEGIN
  RETURN NEW;
END $$;
	CREATE OR REPLACE TRIGGER dibs_ticket BEFORE INSERT ON dibs_tickets FOR EACH ROW
		WHEN (NOT NEW.void AND NEW.at = now()) EXECUTE FUNCTION dibs_ticket();
	CREATE OR REPLACE FUNCTION dibs_fates(table_id text, tickets text[], flush boolean) RETURNS smallint[] LANGUAGE plpgsql AS $$
DECLARE
  fates smallint[] := '{}';
  patience text := current_setting('lock_timeout');
  relation bigint;
  ticket text;
  voided boolean;
BEGIN
  SELECT tableoid INTO relation FROM dibs_tickets WHERE id = table_id AND NOT isfinite(at);
  IF NOT FOUND THEN RETURN NULL; END IF;
  FOREACH ticket IN ARRAY tickets LOOP
    SELECT void INTO voided FROM dibs_tickets WHERE id = ticket;
    IF NOT FOUND AND pg_try_advisory_xact_lock_shared(hashtextextended(ticket, relation)) THEN
      PERFORM pg_advisory_xact_lock(hashtextextended('', relation));
      BEGIN
        PERFORM set_config('lock_timeout', '1ms', true);
        INSERT INTO dibs_tickets (id, void) VALUES (ticket, true) ON CONFLICT (id) DO NOTHING;
        PERFORM set_config('lock_timeout', patience, true);
        SELECT void INTO voided FROM dibs_tickets WHERE id = ticket;
      EXCEPTION WHEN lock_not_available THEN
        voided := NULL;
      END;
    END IF;
    IF flush AND NOT voided THEN
      PERFORM FROM dibs_tickets WHERE id = ticket FOR KEY SHARE;
      flush := false;
    END IF;
    fates := fates || CASE voided WHEN true THEN %d WHEN false THEN %d ELSE %d END::smallint;
  END LOOP;
  RETURN fates;
END $$;`, store.Void, store.Committed, store.Open)

// tickets is the table in a Store's own schema, or in an application's database, to which it connects when first used.
type tickets struct {
	store  atomic.Pointer[Store]
	app    *pgxpool.Config // nil in a Store's own schema
	closed atomic.Bool
}

// Tickets returns the table of tickets in the Store's schema. Closing it does nothing.
func (s *Store) Tickets() store.Tickets {
	k := &tickets{}
	k.store.Store(s)
	return k
}

// OpenTickets returns the table of tickets in an application's database.
func OpenTickets(address string) (store.Tickets, error) {
	config, err := Parse(address)
	if err != nil {
		return nil, err
	}
	return &tickets{app: config}, nil
}

// connected holds no lock, so that a server which hangs keeps each caller only until its own deadline.
func (k *tickets) connected(ctx context.Context) (*Store, error) {
	if s := k.store.Load(); s != nil {
		return s, nil
	}
	s, err := connect(ctx, k.app, []string{"dibs_tickets"})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", show(k.app), err)
	}
	if !k.store.CompareAndSwap(nil, s) || k.closed.Load() {
		s.pool.Close()
	}
	return k.store.Load(), nil
}

func (k *tickets) Close() error {
	k.closed.Store(true)
	if s := k.store.Load(); s != nil && k.app != nil {
		return s.Close()
	}
	return nil
}

func (k *tickets) Create(ctx context.Context, grant []string) (id string, err error) {
	s, err := k.connected(ctx)
	if err != nil {
		return "", err
	}
	err = s.setUp(ctx, func(t *tx) error {
		if err := t.createTickets(); err != nil {
			return err
		}
		const find = "SELECT id FROM dibs_tickets WHERE at = 'infinity'"
		t.queue("INSERT INTO dibs_tickets SELECT $1, true, 'infinity' WHERE NOT EXISTS ("+find+")", "dibs:"+rand.Text())
		if err := t.get(find, nil, &id); err != nil {
			return err
		}
		return t.grant(grant, append([]string{"dibs_tickets"}, ticketFunctions...)...)
	})
	return id, err
}

// createTickets makes what is missing: a dump of tables has no functions.
func (t *tx) createTickets() error {
	tables, err := t.count("dibs_tickets")
	if err != nil {
		return err
	}
	if tables == 0 {
		if err := t.requireRoom(); err != nil {
			return err
		}
		if err := t.script(createTickets + createTicketFunctions); err != nil {
			return err
		}
		return t.closeToOthers(append([]string{"dibs_tickets"}, ticketFunctions...)...)
	}
	if err := t.requireKeys("dibs_tickets"); err != nil {
		return err
	}
	if n, err := t.count(ticketFunctions...); err != nil || n == len(ticketFunctions) {
		return err
	}
	if err := t.script(createTicketFunctions); err != nil {
		return err
	}
	return t.closeToOthers(ticketFunctions...)
}

func (k *tickets) Table(ctx context.Context) (string, error) {
	s, err := k.connected(ctx)
	if err != nil {
		return "", err
	}
	return quoteName(s.schema) + ".dibs_tickets", nil
}

// ask runs one statement in one round trip. Its result is NULL unless the table has the id.
func ask[T any](ctx context.Context, k *tickets, query string, args ...any) (result []T, err error) {
	s, err := k.connected(ctx)
	if err != nil {
		return nil, err
	}
	err = s.transact(ctx, func(t *tx) error {
		t.queue(query, args...).QueryRow(func(row pgx.Row) error { return row.Scan(&result) })
		return nil
	})
	if err == nil && result == nil || errors.Is(err, errRestoring) || code(err) == noSuchFunction {
		return nil, store.ErrOtherTickets
	}
	return result, err
}

func (k *tickets) Fates(ctx context.Context, id string, tickets []string) ([]store.Fate, error) {
	// In dibs's own database, the commit that acts on a fate comes later in the same log.
	fates, err := ask[int16](ctx, k, "SELECT dibs_fates($1, coalesce($2::text[], '{}'), $3)", id, tickets, k.app != nil)
	if err != nil {
		return nil, err
	}
	return column(fates, func(f *int16) store.Fate { return store.Fate(*f) }), nil
}

const hasID = "EXISTS (SELECT FROM dibs_tickets WHERE id = $1 AND NOT isfinite(at))"

func (k *tickets) Old(ctx context.Context, id string, age time.Duration, limit int) ([]string, error) {
	return ask[string](ctx, k, "SELECT CASE WHEN "+hasID+
		" THEN ARRAY(SELECT id FROM dibs_tickets WHERE at < now() - $2::interval ORDER BY at LIMIT $3) END", id, age, limit)
}

func (k *tickets) Delete(ctx context.Context, id string, tickets []string) error {
	_, err := ask[string](ctx, k, "WITH d AS (DELETE FROM dibs_tickets WHERE id = ANY($2) AND id <> $1 AND "+hasID+
		") SELECT CASE WHEN "+hasID+" THEN '{}'::text[] END", id, tickets)
	return err
}
