package storetest

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/store"
)

// App is an application's database, which has no table of tickets yet.
type App struct {
	DB   *sql.DB // the application's own connections
	Open func() (store.Tickets, error)
}

// RunTickets tests a store's Tickets.
func RunTickets(t *testing.T, fresh func(*testing.T) App) {
	for name, test := range map[string]func(app){
		"Fates": app.testFates, "Savepoint": app.testSavepoint, "Bytes": app.testBytes, "OtherTable": app.testOtherTable,
		"Old": app.testOld, "Races": app.testRaces,
	} {
		t.Run(name, func(t *testing.T) {
			a := app{suite: suite{T: t}, App: fresh(t)}
			a.tickets = a.another()
			var err error
			a.id, err = a.tickets.Create(t.Context(), nil)
			a.must(err)
			a.table, err = a.tickets.Table(t.Context())
			a.must(err)
			test(a)
		})
	}
}

type app struct {
	suite
	App
	tickets   store.Tickets
	id, table string
}

func (a app) another() store.Tickets {
	tickets, err := a.Open()
	a.must(err)
	a.Cleanup(func() { a.must(tickets.Close()) })
	return tickets
}

func (a app) insert(ticket string) string {
	return fmt.Sprintf("INSERT INTO %s (id) VALUES ('%s')", a.table, ticket)
}

// begin opens a transaction of the application, and runs statements in it.
func (a app) begin(statements ...string) *sql.Tx {
	a.Helper()
	tx, err := a.DB.BeginTx(context.WithoutCancel(a.Context()), nil)
	a.must(err)
	a.Cleanup(func() { _ = tx.Rollback() })
	for _, statement := range statements {
		_, err := tx.ExecContext(a.Context(), statement)
		a.must(err)
	}
	return tx
}

func (a app) fates(tickets ...string) []store.Fate {
	a.Helper()
	ctx, cancel := context.WithTimeout(a.Context(), 20*time.Second) // so that waiting for the transaction fails
	defer cancel()
	fates, err := a.tickets.Fates(ctx, a.id, tickets)
	a.must(err)
	return fates
}

func (a app) testFates() {
	a.must(a.begin(a.insert("early")).Commit())
	tx := a.begin(a.insert("one"), a.insert("two"))
	for range 2 {
		a.equal("while it is open", a.fates("one", "early", "two"), []store.Fate{store.Open, store.Committed, store.Open})
	}
	a.must(tx.Commit())
	tx = a.begin(a.insert("undone"))
	a.equal("the next", a.fates("undone"), []store.Fate{store.Open})
	a.must(tx.Rollback())
	for range 2 {
		a.equal("afterwards", a.fates("undone", "two", "never", "one"), []store.Fate{store.Void, store.Committed, store.Void, store.Committed})
		a.tickets = a.another()
	}
	for _, ticket := range []string{"undone", "never", "one"} {
		if _, err := a.DB.ExecContext(a.Context(), a.insert(ticket)); err == nil {
			a.Errorf("the ticket %q was inserted late", ticket)
		}
	}
	a.equal("of none", len(a.fates()), 0)
}

func (a app) testSavepoint() {
	tx := a.begin(a.insert("kept"), "SAVEPOINT s", a.insert("released"), "RELEASE SAVEPOINT s", "SAVEPOINT t", a.insert("undone"))
	a.equal("within", a.fates("kept", "released", "undone"), []store.Fate{store.Open, store.Open, store.Open})
	_, err := tx.ExecContext(a.Context(), "ROLLBACK TO SAVEPOINT t")
	a.must(err)
	if fates := a.fates("kept", "undone"); fates[0] != store.Open || fates[1] == store.Committed {
		a.Errorf("after the savepoint: %v", fates)
	}
	a.must(tx.Commit())
	a.equal("afterwards", a.fates("kept", "released", "undone"), []store.Fate{store.Committed, store.Committed, store.Void})
}

func (a app) testBytes() {
	long := fmt.Sprintf("%0*d", store.MaxTicket-1, 0)
	a.must(a.begin(a.insert("a"), a.insert("é"), a.insert("1"), a.insert(long+"1")).Commit())
	a.equal("committed", a.fates("a", "é", "1", long+"1"), slices.Repeat([]store.Fate{store.Committed}, 4))
	a.equal("their likes", a.fates("A", "a ", "e", "01", long+"2", `'"\,{}`), slices.Repeat([]store.Fate{store.Void}, 6))
}

func (a app) testOtherTable() {
	again, err := a.another().Create(a.Context(), nil)
	a.must(err)
	if again != a.id || again == "" {
		a.Errorf("the id was %q, and is %q", a.id, again)
	}
	refused := func(what, id string) {
		_, err := a.tickets.Fates(a.Context(), id, []string{"t"})
		a.is("Fates in "+what, err, store.ErrOtherTickets)
		_, err = a.tickets.Old(a.Context(), id, 0, 9)
		a.is("Old in "+what, err, store.ErrOtherTickets)
		a.is("Delete in "+what, a.tickets.Delete(a.Context(), id, []string{"kept"}), store.ErrOtherTickets)
	}
	a.must(a.begin(a.insert("kept")).Commit())
	refused("another table", "other")
	a.must(a.begin(a.insert("t")).Commit())
	a.equal("untouched", a.fates("t", "kept"), []store.Fate{store.Committed, store.Committed})

	_, err = a.DB.ExecContext(a.Context(), "DROP TABLE "+a.table)
	a.must(err)
	refused("no table", a.id)
	_, err = a.tickets.Create(a.Context(), nil)
	a.must(err)
	refused("a table made anew", a.id)
}

func (a app) testOld() {
	old := func(age time.Duration, limit int) []string {
		tickets, err := a.tickets.Old(a.Context(), a.id, age, limit)
		a.must(err)
		return slices.Sorted(slices.Values(tickets))
	}
	a.must(a.begin(a.insert("a"), a.insert("b")).Commit())
	a.fates("void")
	tx := a.begin(a.insert("open"))
	a.equal("young tickets", old(time.Minute, 9), []string{})
	a.equal("old tickets", old(-time.Minute, 9), []string{"a", "b", "void"})
	a.equal("the limit", len(old(-time.Minute, 2)), 2)
	a.must(tx.Rollback())
	a.must(a.tickets.Delete(a.Context(), a.id, []string{"a", "void", "absent"}))
	a.equal("after Delete", old(-time.Minute, 9), []string{"b"})
	a.equal("the one that is left", a.fates("b"), []store.Fate{store.Committed})
}

// Two nodes ask while the application inserts and ends its transaction. All must agree on what happened.
func (a app) testRaces() {
	nodes := []store.Tickets{a.tickets, a.another()}
	for i := range 40 {
		ticket := fmt.Sprint("race", i)
		var verdicts [2]store.Fate
		var racers sync.WaitGroup
		inserted := make(chan struct{})
		for n, node := range nodes {
			racers.Go(func() {
				if i%4 != 0 {
					<-inserted
				}
				for verdicts[n] == store.Open {
					fates, err := node.Fates(a.Context(), a.id, []string{ticket})
					if a.is("Fates", err, nil); err != nil {
						return
					}
					verdicts[n] = fates[0]
				}
			})
		}
		tx := a.begin()
		_, err := tx.ExecContext(a.Context(), a.insert(ticket))
		close(inserted)
		want := store.Void
		if err == nil && i%3 != 0 && tx.Commit() == nil {
			want = store.Committed
		}
		_ = tx.Rollback()
		racers.Wait()
		a.equal(ticket, verdicts, [2]store.Fate{want, want})
	}
}
