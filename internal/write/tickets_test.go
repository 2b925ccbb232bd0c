package write

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/txn/txntest"
)

// table gives every ticket the fate that the test says.
type table struct {
	store.Tickets
	fate func() store.Fate
}

func (t *table) Fates(_ context.Context, _ string, tickets []string) ([]store.Fate, error) {
	return slices.Repeat([]store.Fate{t.fate()}, len(tickets)), nil
}

// A restore of a database that also has the tickets undoes commits, and always starts a new epoch.
func TestACommitThatARestoreHasUndoneIsNotActedOn(t *testing.T) {
	claim := Op{Kind: ledger.Claim, Space: catalog.Default, NewName: "wren", Owner: "ann"}
	for name, act := range map[string]func(context.Context, *Writer) error{
		"resolve": func(ctx context.Context, w *Writer) error {
			_, err := w.ResolveAll(ctx)
			return err
		},
		"write": func(ctx context.Context, w *Writer) error {
			if _, err := w.Do(ctx, claim, "ticket"); !errors.Is(err, ErrNoTicket) {
				return errors.Join(errors.New("the ticket was not refused"), err)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			db, tickets := txntest.New(t), &table{fate: func() store.Fate { return store.Open }}
			newEpoch := func(t *txn.Txn) error {
				c := t.Catalog.Clone()
				c.Tickets = "table"
				return t.SetCatalog(c)
			}
			db.Commit(newEpoch)
			w := New(db.DB, Options{Tickets: tickets, Settle: func(context.Context, store.Meta) error { return nil }})
			var running sync.WaitGroup
			running.Go(func() { w.Run(t.Context()) })
			t.Cleanup(running.Wait)
			_, err := w.Do(t.Context(), claim, "ticket")
			txntest.Must(t, err)

			tickets.fate = func() store.Fate {
				db.Commit(newEpoch)
				tickets.fate = func() store.Fate { return store.Void }
				return store.Committed
			}
			txntest.Must(t, act(t.Context(), w))
			place, err := db.Catalog().Place(catalog.Default, "")
			txntest.Must(t, err)
			if row := db.Row(place.Key(claim.NewName)); !row.Exists() || row.FreeAt() != 0 {
				t.Errorf("the row is %+v", row)
			}
		})
	}
}

func TestASlowWriteStillLooksAtTheTicketInItsWay(t *testing.T) {
	db, tickets := txntest.New(t), &table{fate: func() store.Fate { return store.Open }}
	db.Commit(func(t *txn.Txn) error {
		c := t.Catalog.Clone()
		c.Tickets = "table"
		return t.SetCatalog(c)
	})
	stall := func() {}
	w := New(db.DB, Options{Tickets: tickets, Settle: func(context.Context, store.Meta) error {
		stall()
		return nil
	}})
	var running sync.WaitGroup
	running.Go(func() { w.Run(t.Context()) })
	t.Cleanup(running.Wait)
	claim := Op{Kind: ledger.Claim, Space: catalog.Default, NewName: "wren", Owner: "ann"}
	_, err := w.Do(t.Context(), claim, "ticket")
	txntest.Must(t, err)

	tickets.fate = func() store.Fate { return store.Void }
	stall, claim.Owner = sync.OnceFunc(func() { time.Sleep(ticketPatience) }), "bob"
	_, err = w.Do(t.Context(), claim, "")
	txntest.Must(t, err)
}
