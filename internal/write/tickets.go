package write

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// probeTimeout keeps an application's database that hangs from using up a check's time.
	probeTimeout = time.Second
	// ticketAge is how long an ended ticket stays, for a backup of dibs's database that still has its writes pending.
	ticketAge = 24 * time.Hour
)

var (
	// ErrNoTicket refuses a ticket that no open or committed transaction has inserted.
	ErrNoTicket = errors.New("no open or committed transaction has inserted this ticket")
	// ErrPending refuses to change a name that another open transaction is changing.
	ErrPending = errors.New("another transaction, which is still open, is changing this name")
	// ErrTooLarge refuses more than one ticket can carry.
	ErrTooLarge = errors.New("too much for one ticket")
	// ErrNoTable says that the database was set up without a table of tickets.
	ErrNoTable = errors.New("tickets need a table in the application's database: name that database to `dibs init`, and to each node")
	// ErrDecidable refuses to decide a ticket by hand whose table can tell.
	ErrDecidable = errors.New("the ticket's table can be reached, so its transaction decides: end that")
)

// fates asks the table with that id.
func (w *Writer) fates(ctx context.Context, table string, tickets []string) ([]store.Fate, error) {
	switch {
	case table == "":
		return nil, ErrNoTable
	case w.Tickets == nil:
		return nil, fmt.Errorf("%w: this node was not given the application's database", store.ErrOtherTickets)
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return w.Tickets.Fates(ctx, table, tickets)
}

// admit returns the fate of a write's ticket, if it has one.
func (w *Writer) admit(ctx context.Context, ticket string) (store.Fate, error) {
	if ticket == "" {
		return store.Committed, nil
	}
	fates, err := w.fates(ctx, w.db.Catalog().Tickets, []string{ticket})
	if errors.Is(err, ErrNoTable) || errors.Is(err, store.ErrOtherTickets) {
		// The table may be newer than this node's catalogue.
		if err = w.db.Refresh(ctx); err == nil {
			fates, err = w.fates(ctx, w.db.Catalog().Tickets, []string{ticket})
		}
	}
	switch {
	case err != nil:
		return 0, err
	case fates[0] == store.Void:
		return 0, ErrNoTicket
	}
	return fates[0], nil
}

// Resolve ends those of the tickets whose transactions have ended, and reports whether any of them is gone now. A
// ticket whose table cannot be asked stays, and is no error.
func (w *Writer) Resolve(ctx context.Context, tickets ...string) (gone bool, err error) {
	tickets = slices.Compact(slices.Sorted(slices.Values(tickets)))
	list, err := w.read(ctx, tickets...)
	if err != nil {
		return false, err
	}
	open, err := w.resolve(ctx, list)
	if errors.As(err, new(ProbeError)) {
		err = nil
	}
	return len(open) < len(tickets), err
}

// read returns those of the tickets that have pending writes.
func (w *Writer) read(ctx context.Context, tickets ...string) ([]Pending, error) {
	names := make([]string, len(tickets))
	for i, ticket := range tickets {
		names[i] = txn.TicketPrefix + ticket
	}
	_, _, records, err := w.db.Read(ctx, nil, names)
	if err != nil {
		return nil, err
	}
	return decodeAll(records)
}

// dropRolledBack ends a ticket that looks open only because own's transaction has the application's database locked, and
// reports whether it did.
func (w *Writer) dropRolledBack(ctx context.Context, own, other string) bool {
	table, ok := w.Tickets.(store.SingleWriter)
	if !ok || own == "" {
		return false
	}
	list, _ := w.read(ctx, other)
	return len(list) == 1 && table.RolledBack(ctx, list[0].Table, own, other) && w.submit(ctx, &request{ticket: other, fate: store.Void}) == nil
}

// ProbeError says that a table of tickets could not be asked.
type ProbeError struct {
	error
	Ops []Op // of those tickets, whose transactions may have committed
}

func (e ProbeError) Unwrap() error { return e.error }

// ResolveAll is Resolve for every ticket, and returns those that stay, also with a ProbeError.
func (w *Writer) ResolveAll(ctx context.Context) (open []Pending, err error) {
	list, err := w.list(ctx)
	if err != nil {
		return nil, err
	}
	return w.resolve(ctx, list)
}

func (w *Writer) list(ctx context.Context) (list []Pending, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	err = w.db.View(ctx, func(t *txn.Txn) (err error) {
		list, err = List(t)
		return err
	})
	return list, err
}

func (w *Writer) resolve(ctx context.Context, list []Pending) (open []Pending, failed error) {
	byTable, epoch := map[string][]Pending{}, w.db.Catalog().Epoch
	for _, p := range list {
		byTable[p.Table] = append(byTable[p.Table], p)
	}
	var unasked []Op
	for table, all := range byTable {
		for some := range slices.Chunk(all, maxBatch/2) {
			tickets := make([]string, len(some))
			for i, p := range some {
				tickets[i] = p.Ticket
			}
			fates, err := w.fates(ctx, table, tickets)
			if err != nil {
				for _, p := range some {
					unasked = append(unasked, p.Ops...)
				}
				fates, failed = make([]store.Fate, len(some)), ProbeError{err, unasked}
			}
			var ended []*request
			for i, fate := range fates {
				if sabotage.NoVoid && fate == store.Open && err == nil {
					fate = store.Void
				}
				if fate == store.Open {
					open = append(open, some[i])
				} else {
					ended = append(ended, &request{ticket: tickets[i], fate: fate, epoch: epoch})
				}
			}
			if err := w.submit(ctx, ended...); errors.Is(err, errOldFate) {
				return w.resolve(ctx, list)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return open, failed
}

// awaitEnd reports whether a ticket was gone before the deadline. It holds no lock and no place in the queue.
func (w *Writer) awaitEnd(ctx context.Context, ticket string, deadline time.Time) bool {
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, ticketPatience/20) {
		if gone, err := w.Resolve(ctx, ticket); gone && err == nil {
			return true
		}
		if txn.Sleep(ctx, pause) != nil {
			break
		}
	}
	return false
}

// Decide ends a ticket whose table is lost, on an operator's word.
func (w *Writer) Decide(ctx context.Context, ticket string, commit bool) error {
	list, err := w.list(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(list, func(p Pending) bool { return p.Ticket == ticket })
	if i < 0 {
		return ErrNoTicket
	}
	if _, err := w.fates(ctx, list[i].Table, []string{ticket}); err == nil {
		return ErrDecidable
	}
	r := &request{ticket: ticket, fate: store.Void}
	if commit {
		r.fate = store.Committed
	}
	return w.submit(ctx, r)
}

// Purge deletes old tickets. One that a pending write still needs would read as rolled back, so the writes are listed
// after the tickets: by then each of those had ended, and its writes were stored.
func (w *Writer) Purge(ctx context.Context) error {
	const batch = 2000
	table := w.db.Catalog().Tickets
	for more := table != "" && w.Tickets != nil; more; {
		old, err := w.Tickets.Old(ctx, table, ticketAge, batch)
		if err != nil || len(old) == 0 {
			return err
		}
		list, err := w.list(ctx)
		if err != nil {
			return err
		}
		needed := map[string]bool{}
		for _, p := range list {
			needed[p.Ticket] = true
		}
		old = slices.DeleteFunc(old, func(ticket string) bool { return needed[ticket] })
		if more = len(old) > batch/2; len(old) > 0 {
			if err := w.Tickets.Delete(ctx, table, old); err != nil {
				return err
			}
		}
	}
	return nil
}
