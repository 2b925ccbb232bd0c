package dibs

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
)

// Join inserts a new ticket in the application's transaction. A write with that ticket keeps its names from the moment
// it returns, and takes effect if and only if the transaction commits. Several writes may share one ticket.
//
// The transaction must be on the database that has the table of tickets: dibs's own, or Config.AppDB. A rollback to a
// savepoint from before the Join undoes the ticket's writes, and one to a later savepoint does not.
//
// On SQLite, a write with the ticket may read the table of tickets through tx, to learn of a rollback just before it.
func (r *Registry) Join(ctx context.Context, tx *sql.Tx) (ticket string, err error) {
	ticket, err = r.join(ctx, func(statement string) error {
		_, err := tx.ExecContext(ctx, statement)
		return err
	})
	if table, ok := r.tickets.(store.SingleWriter); ok && err == nil {
		table.Joined(ticket, tx)
	}
	return ticket, err
}

// JoinPgx is Join for a transaction of pgx.
func (r *Registry) JoinPgx(ctx context.Context, tx pgx.Tx) (ticket string, err error) {
	return r.join(ctx, func(statement string) error {
		_, err := tx.Exec(ctx, statement, pgx.QueryExecModeSimpleProtocol) // each is new, and would fill the cache
		return err
	})
}

// join writes the ticket into the statement, since drivers differ in their placeholders. It needs no escapes.
func (r *Registry) join(ctx context.Context, exec func(statement string) error) (string, error) {
	var table string
	err := r.run(ctx, func() (err error) {
		if r.tickets == nil || r.db.Catalog().TicketsApart && r.config.AppDB == "" {
			return write.ErrNoTable
		}
		table, err = r.tickets.Table(ctx)
		return err
	})
	if err != nil {
		return "", err
	}
	ticket := store.JoinedPrefix + rand.Text()
	if err := exec("INSERT INTO " + table + " (id) VALUES ('" + ticket + "')"); err != nil {
		return "", fmt.Errorf("cannot insert the ticket: %w", err)
	}
	return ticket, nil
}

// PendingTicket is a ticket whose transaction is open, or cannot be asked about.
type PendingTicket struct {
	ID     string    `json:"id"`
	Since  time.Time `json:"since"` // of its first write
	Writes int       `json:"writes"`
}

func pendingTickets(list []write.Pending) []PendingTicket {
	tickets := make([]PendingTicket, len(list))
	for i, p := range list {
		tickets[i] = PendingTicket{p.Ticket, p.Since.Std(), len(p.Ops)}
	}
	slices.SortStableFunc(tickets, func(a, b PendingTicket) int { return a.Since.Compare(b.Since) })
	return tickets
}

// Tickets resolves the tickets that it can, and lists the others, oldest first.
func (r *Registry) Tickets(ctx context.Context) (tickets []PendingTicket, err error) {
	err = r.run(ctx, func() error {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		return r.view(ctx, func(t *txn.Txn) error {
			list, err := write.List(t)
			tickets = pendingTickets(list)
			return err
		})
	})
	return tickets, err
}

// DecideTicket carries out or drops the writes of a ticket whose table is lost for good, so that its names do not stay
// taken. It is ErrInvalid while this node can reach that table, and ErrNoTicket if the ticket has no pending write.
func (r *Registry) DecideTicket(ctx context.Context, id string, commit bool) error {
	return r.run(ctx, func() error { return r.writer.Decide(ctx, id, commit) })
}

// catchUp carries out the writes of all committed tickets, for an operation that cannot tell by its keys which concern
// it. Those whose table cannot be asked stay pending.
func (r *Registry) catchUp(ctx context.Context) error {
	_, err := r.writer.ResolveAll(ctx)
	if errors.As(err, new(write.ProbeError)) {
		return nil
	}
	return err
}

// catchUpToErase is catchUp before an owner is erased, or with the empty one all of a scope. It fails if a ticket that
// cannot be asked about might bring any of that back.
func (s Space) catchUpToErase(ctx context.Context, owner string) error {
	_, err := s.r.writer.ResolveAll(ctx)
	unasked, ok := errors.AsType[write.ProbeError](err)
	if !ok {
		return err
	}
	for _, op := range unasked.Ops {
		here := op.Space == s.name && (s.scope == "" || s.scope == string(op.Scope))
		if here && (owner == "" || owner == op.Owner || owner == op.ToOwner) {
			return fmt.Errorf("cannot tell whether a write with a ticket has committed: %w", err)
		}
	}
	return nil
}
