package dibs

import (
	"database/sql"
	"testing"
)

// sqliteApp has no background work, which could resolve a ticket between two transactions.
func sqliteApp(t *testing.T, journal string) app {
	c := Config{DB: sqlitePath(t), AppDB: appFile(t), NoFilter: true, Lease: shortLease}
	db := connectApp(t, c.AppDB)
	must(t, errOf(db.Exec("PRAGMA journal_mode = "+journal)))
	return app{openNode(t, c), db}
}

func (a app) expectTakenWith(ticket, name string) {
	a.t.Helper()
	is(a.t, errOf(a.Claim(a.t.Context(), ClaimRequest{Name: name, Owner: "other", Ticket: ticket})), ErrTaken)
}

func (a app) joinAgain(tx *sql.Tx) string {
	a.t.Helper()
	ticket, err := a.Join(a.t.Context(), tx)
	must(a.t, err)
	return ticket
}

func TestOnSQLiteTheClaimAfterARollbackWins(t *testing.T) {
	for _, journal := range []string{"DELETE", "WAL"} {
		a := sqliteApp(t, journal)
		tx, ticket := a.begin()
		a.claimWith(ticket, "robin", "a")
		a.claimWith(a.joinAgain(tx), "wren", "a")
		must(t, tx.Rollback())

		tx, ticket = a.begin()
		a.claimWith(ticket, "robin", "b")
		must(t, errOf(tx.Exec("SAVEPOINT s")))
		a.claimWith(a.joinAgain(tx), "wren", "b")
		must(t, errOf(tx.Exec("ROLLBACK TO s")))
		a.claimWith(a.joinAgain(tx), "wren", "c")
		must(t, tx.Commit())
		a.expectRecord("robin", Record{Name: "robin", Owner: "b", State: Claimed})
		a.expectRecord("wren", Record{Name: "wren", Owner: "c", State: Claimed})
	}
}

func TestOnSQLiteAnOpenTicketKeepsItsName(t *testing.T) {
	for name, rival := range map[string]func(a app) (*sql.Tx, string){
		"from another of its transaction": func(a app) (*sql.Tx, string) {
			tx, ticket := a.begin()
			a.claimWith(ticket, "robin", "a")
			return tx, a.joinAgain(tx)
		},
		"from a request that comes late": func(a app) (*sql.Tx, string) {
			tx, late := a.begin()
			must(a.t, tx.Rollback())
			tx, ticket := a.begin()
			a.claimWith(ticket, "robin", "a")
			return tx, late
		},
		"from a transaction that has lost the lock": func(a app) (*sql.Tx, string) {
			ended, err := a.sql.Begin()
			must(a.t, err)
			a.t.Cleanup(func() { _ = ended.Rollback() })
			must(a.t, errOf(ended.Exec("ROLLBACK"))) // as SQLite does by itself when the disk is full
			committed := a.joinAgain(ended)
			tx, err := a.sql.Begin()
			must(a.t, err)
			must(a.t, errOf(tx.Exec("INSERT INTO dibs_tickets (id) VALUES ('joined-elsewhere')")))
			a.claimWith("joined-elsewhere", "robin", "a")
			return tx, committed
		},
		"if it may yet be inserted": func(a app) (*sql.Tx, string) {
			tx, ticket := a.begin()
			a.claimWith("early", "robin", "a")
			a.expectTakenWith(ticket, "robin")
			must(a.t, errOf(tx.Exec("INSERT INTO dibs_tickets (id) VALUES ('early')")))
			return tx, ticket
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := sqliteApp(t, "WAL")
			tx, ticket := rival(a)
			a.expectTakenWith(ticket, "robin")
			must(t, tx.Commit())
			a.expectRecord("robin", Record{Name: "robin", Owner: "a", State: Claimed})
		})
	}
}
