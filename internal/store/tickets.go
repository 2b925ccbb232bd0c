package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// MaxTicket is the longest ticket, in bytes.
const MaxTicket = 64

// ErrOtherTickets says that the table of tickets is missing, or is not the one that was asked for. Looking for a ticket
// there would void it.
var ErrOtherTickets = errors.New("the table dibs_tickets is missing, or is not the one that this database was set up with")

// Fate is what became of the transaction that inserted a ticket.
type Fate int8

// The fates. The last two are final.
const (
	Open Fate = iota
	Committed
	Void // no transaction has committed the ticket, and none can any more
)

// Tickets is the table into which the application inserts a ticket within its own transaction. It is safe for
// concurrent use. Opening one does not connect.
//
// The table has a random id, which dibs's database records. Each call that is given the id first makes sure of it, or
// is ErrOtherTickets.
type Tickets interface {
	// Create makes the table unless it is there, and returns its id. Grant is as in Setup.
	Create(ctx context.Context, grant []string) (id string, err error)
	// Table is the table's name in the application's SQL, qualified as far as need be.
	Table(ctx context.Context) (string, error)
	// Fates learns the fate of each ticket by trying to insert it, marked void, without waiting. A Void is durable.
	Fates(ctx context.Context, id string, tickets []string) ([]Fate, error)
	// Old returns up to limit committed or void tickets that were inserted longer ago than age.
	Old(ctx context.Context, id string, age time.Duration, limit int) ([]string, error)
	Delete(ctx context.Context, id string, tickets []string) error
	Close() error
}

// JoinedPrefix starts the tickets that dibs makes up and inserts itself: once, and before any write has them.
const JoinedPrefix = "joined-"

// SingleWriter is a table of Tickets whose database has one writer at a time. Fates cannot see whose that transaction
// is, but the transaction itself can.
type SingleWriter interface {
	// Joined notes the transaction that has just inserted a ticket.
	Joined(ticket string, tx *sql.Tx)
	// RolledBack asks the transaction that inserted own, on its owner's behalf, whether other can never commit. In any
	// doubt it is false.
	RolledBack(ctx context.Context, id, own, other string) bool
}
