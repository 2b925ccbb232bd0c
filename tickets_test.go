package dibs

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/pgtest"
)

// app is an application with its own database.
type app struct {
	node
	sql *sql.DB
}

func connectApp(t *testing.T, address string) (db *sql.DB) {
	var err error
	switch {
	case strings.HasPrefix(address, "postgres"):
		db, err = sql.Open("pgx", address)
	case strings.HasPrefix(address, "mysql"):
		db, err = mysqltest.Open(address)
	default:
		db, err = sql.Open("sqlite", address+"?_pragma=busy_timeout(5000)")
	}
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func appFile(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "app.db")
	must(t, os.WriteFile(path, nil, 0o600))
	return path
}

// withEachApp runs a test with the tickets in dibs's own database, and in another of each kind.
func withEachApp(t *testing.T, test func(t *testing.T, a app, c Config)) {
	for name, dbs := range map[string][2]func(testing.TB) string{
		"postgres": {pgtest.URL}, "mysql": {mysqltest.URL},
		"sqlite and sqlite": {sqlitePath, appFile}, "sqlite and postgres": {sqlitePath, pgtest.URL}, "postgres and mysql": {pgtest.URL, mysqltest.URL},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := Config{DB: dbs[0](t), Lease: shortLease}
			own := c.DB
			if dbs[1] != nil {
				c.AppDB = dbs[1](t)
				own = c.AppDB
			}
			test(t, app{openNode(t, c), connectApp(t, own)}, c)
		})
	}
}

func (a app) begin() (*sql.Tx, string) {
	a.t.Helper()
	tx, err := a.sql.Begin()
	must(a.t, err)
	a.t.Cleanup(func() { _ = tx.Rollback() })
	ticket, err := a.Join(a.t.Context(), tx)
	must(a.t, err)
	return tx, ticket
}

func (n node) claimWith(ticket, name, owner string) {
	n.t.Helper()
	out, err := n.Claim(n.t.Context(), ClaimRequest{Name: name, Owner: owner, Ticket: ticket})
	if err != nil || !out.Pending {
		n.t.Fatalf("%+v, %v", out, err)
	}
}

func TestATicketsWritesTakeEffectWithItsCommit(t *testing.T) {
	withEachApp(t, func(t *testing.T, a app, c Config) {
		c.NoFilter = true
		other, ctx := openNode(t, c), t.Context()
		a.addSpace("slugs", SpaceOptions{})
		for _, name := range []string{"renamed", "released", "given", "forgotten"} {
			a.claim(name, name)
		}
		before := a.exported()
		for _, commit := range []bool{false, true} {
			tx, ticket := a.begin()
			a.claimWith(ticket, "robin", "new")
			other.claimWith(ticket, "robin", "new") // a repeat
			must(t, errOf(a.In("slugs", "").Claim(ctx, ClaimRequest{Name: "robin", Owner: "new", Ticket: ticket})))
			must(t, errOf(other.Rename(ctx, RenameRequest{From: "renamed", To: "between", Owner: "renamed", Ticket: ticket})))
			must(t, errOf(a.Rename(ctx, RenameRequest{From: "between", To: "final", Owner: "renamed", Ticket: ticket})))
			must(t, errOf(a.Release(ctx, ReleaseRequest{Name: "released", Owner: "released", Ticket: ticket})))
			must(t, errOf(a.Transfer(ctx, TransferRequest{Name: "given", Owner: "given", ToOwner: "heir", Ticket: ticket})))
			must(t, errOf(a.ForgetWith(ctx, ForgetRequest{Owner: "forgotten", Ticket: ticket})))
			is(t, errOf(a.Claim(ctx, ClaimRequest{Name: "r0bin", Owner: "rival", Ticket: ticket})), ErrTaken)

			a.expect(false, "robin", "final")
			other.expectRecord("robin", Record{Name: "robin", Owner: "new", State: Held, Pending: true})
			other.expectRecord("renamed", Record{Name: "renamed", Owner: "renamed", State: Claimed, Pending: true})
			if !commit {
				must(t, tx.Rollback())
				a.expect(true, "robin", "between", "final")
				is(t, errOf(a.Claim(ctx, ClaimRequest{Name: "late", Owner: "new", Ticket: ticket})), ErrNoTicket)
				if got := a.exported(); got != before || a.history("robin") != nil {
					t.Fatalf("after the rollback:\n%s", got)
				}
				continue
			}
			must(t, tx.Commit())
			if page, err := other.Names(ctx, NamesRequest{Owner: "heir"}); err != nil || len(page.Names) != 1 {
				t.Errorf("%+v, %v", page, err)
			}
			other.expectRecord("robin", Record{Name: "robin", Owner: "new", State: Claimed})
			must(t, errOf(other.In("slugs", "").Lookup(ctx, "robin")))
			other.leads("renamed", "final")
			if out, err := a.Claim(ctx, ClaimRequest{Name: "robin", Owner: "new", Ticket: ticket}); err != nil || out.Pending || out.Changed {
				t.Errorf("a repeat after the commit: %+v, %v", out, err)
			}
			if export := a.exported(); strings.Count(export, `"cooling"`) != 4 || strings.Contains(export, `"owner":"forgotten"`) {
				t.Errorf("after the commit:\n%s", export)
			}
		}
		a.expectWhole()
	})
}

func TestAWriteWaitsBrieflyForAnotherTransaction(t *testing.T) {
	withEachApp(t, func(t *testing.T, a app, _ Config) {
		ctx := t.Context()
		a.claim("leaving", "a")
		tx, ticket := a.begin()
		a.claimWith(ticket, "robin", "a")
		must(t, errOf(a.Release(ctx, ReleaseRequest{Name: "leaving", Owner: "a", Ticket: ticket})))
		refused := make(chan error)
		go func() { refused <- errOf(a.Release(ctx, ReleaseRequest{Name: "leaving", Owner: "a"})) }()
		is(t, errOf(a.Claim(ctx, ClaimRequest{Name: "robin", Owner: "b"})), ErrTaken)
		is(t, <-refused, ErrPending)
		if tickets, err := a.Tickets(ctx); err != nil || len(tickets) != 1 || tickets[0].Writes != 2 || a.stats().PendingTickets != 1 {
			t.Errorf("%+v, %v", tickets, err)
		}
		is(t, a.DecideTicket(ctx, ticket, false), ErrInvalid)

		// The transaction ends once the claim has met its name.
		setHook(&a.spy.afterRead, once(func() { _ = tx.Rollback() }))
		a.claim("robin", "b")
	})
}

func TestPendingWritesOutliveOtherWork(t *testing.T) {
	withEachApp(t, func(t *testing.T, a app, _ Config) {
		tx, ticket := a.begin()
		a.claimWith(ticket, "jane.roe", "a")
		a.claimWith(ticket, "john.doe", "a")
		a.apply("gmail", false)
		a.expect(false, "janeroe")
		a.load("id,username\nimported,JohnDoe", ImportOptions{})
		a.pass(48 * time.Hour)
		a.sweep()
		if sum, err := a.Verify(t.Context(), VerifyOptions{}); err != nil || sum.Tickets != 1 || sum.Differences != 0 {
			t.Errorf("%+v, %v", sum, err)
		}

		// A database that looks in another table can tell nothing, and so keeps the names until it is told.
		lost := openNode(t, Config{DB: sqlitePath(t), AppDB: appFile(t), Lease: shortLease})
		lost.load(a.exported(), ImportOptions{})
		must(t, tx.Commit())
		a.expectRecord("janeroe", Record{Name: "jane.roe", Owner: "a", State: Claimed})
		a.expectRecord("johndoe", Record{Name: "JohnDoe", Owner: "imported", State: Claimed, Others: []Member{{"john.doe", "a"}}})
		lost.expectRecord("janeroe", Record{Name: "jane.roe", Owner: "a", State: Held, Pending: true})
		lost.claim("unrelated", "b")
		must(t, lost.DecideTicket(t.Context(), ticket, true))
		lost.expectRecord("janeroe", Record{Name: "jane.roe", Owner: "a", State: Claimed})
	})
}

func TestANodeWithoutTheApplicationsDatabaseResolvesNothing(t *testing.T) {
	c := Config{DB: pgtest.URL(t), AppDB: pgtest.URL(t), NoFilter: true, Lease: shortLease}
	a := app{openNode(t, c), connectApp(t, c.AppDB)}
	blind := openNode(t, Config{DB: c.DB})
	tx, ticket := a.begin()
	a.claimWith(ticket, "robin", "a")
	blind.expect(false, "robin")
	is(t, errOf(blind.Claim(t.Context(), ClaimRequest{Name: "other", Owner: "a", Ticket: ticket})), ErrUnavailable)
	must(t, tx.Commit())

	// The ticket is old enough to go, but its write still needs it.
	must(t, pgtest.Exec(c.AppDB, "UPDATE dibs_tickets SET at = at - interval '2 days'"))
	left := func() (n int) {
		must(t, a.writer.Purge(t.Context()))
		must(t, a.sql.QueryRow("SELECT count(*) FROM dibs_tickets WHERE id = $1", ticket).Scan(&n))
		return n
	}
	if left() != 1 {
		t.Fatal("a ticket was deleted that a write needs")
	}
	a.expectRecord("robin", Record{Name: "robin", Owner: "a", State: Claimed})
	if left() != 0 {
		t.Error("an old ticket was kept")
	}
}

func TestTicketsNeedATable(t *testing.T) {
	db := sqlitePath(t)
	n := openNode(t, Config{DB: db})
	is(t, errOf(n.Claim(t.Context(), ClaimRequest{Name: "robin", Owner: "a", Ticket: "x"})), ErrInvalid)
	is(t, errOf(Open(t.Context(), Config{DB: db, AppDB: db})), ErrInvalid)
}

func TestAProgramsPoolIsLeftAlone(t *testing.T) {
	ctx := t.Context()
	pool, err := pgxpool.New(ctx, pgtest.URL(t)+"&pool_max_conns=1")
	must(t, err)
	defer pool.Close()
	n := openReal(t, Config{Pool: pool, Create: true, Lease: shortLease})
	must(t, pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(tx pgx.Tx) error {
		ticket, err := n.JoinPgx(ctx, tx)
		must(t, err)
		n.claimWith(ticket, "robin", "a") // while the pool has no connection left
		return nil
	}))
	n.expectRecord("robin", Record{Name: "robin", Owner: "a", State: Claimed})
	var set int
	if must(t, pool.QueryRow(ctx, "SELECT count(*) FROM pg_settings WHERE source = 'session'").Scan(&set)); set > 0 {
		t.Errorf("%d settings were left", set)
	}
}
