package dibs

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/txn"
)

// lazyApp resolves a ticket only when a call meets it.
func lazyApp(t *testing.T) (app, Config) {
	c := Config{DB: sqlitePath(t), AppDB: appFile(t), NoFilter: true, Lease: shortLease}
	return app{openNode(t, c), connectApp(t, c.AppDB)}, c
}

// forgetWith commits a transaction that forgets an owner.
func (a app) forgetWith(owner string) {
	a.t.Helper()
	tx, ticket := a.begin()
	must(a.t, errOf(a.ForgetWith(a.t.Context(), ForgetRequest{Owner: owner, Ticket: ticket})))
	must(a.t, tx.Commit())
}

func TestACommittedForgetSparesALaterClaim(t *testing.T) {
	a, _ := lazyApp(t)
	a.claim("robin", "a")
	a.forgetWith("a")
	a.claim("wren", "a")
	a.expectRecord("wren", Record{Name: "wren", Owner: "a", State: Claimed})
	if rec, err := a.Lookup(t.Context(), "robin"); err != nil || rec.Owner != "" {
		t.Errorf("%+v, %v", rec, err)
	}
	a.expectRecord("wren", Record{Name: "wren", Owner: "a", State: Claimed})
}

func TestAPendingForgetFollowsAChangeOfRules(t *testing.T) {
	a, _ := lazyApp(t)
	a.claim("jane.roe", "a")
	tx, ticket := a.begin()
	must(t, errOf(a.ForgetWith(t.Context(), ForgetRequest{Owner: "a", Ticket: ticket})))
	a.apply("gmail", false)
	must(t, tx.Commit())
	if export := a.exported(); strings.Contains(export, `"owner":"a"`) {
		t.Error(export)
	}
}

func TestASpacesPendingWritesAreDroppedWithIt(t *testing.T) {
	a, _ := lazyApp(t)
	ctx, slugs := t.Context(), a.In("slugs", "")
	a.addSpace("slugs", SpaceOptions{})
	tx, ticket := a.begin()
	a.claimWith(ticket, "robin", "a")
	must(t, errOf(slugs.Claim(ctx, ClaimRequest{Name: "robin", Owner: "a", Ticket: ticket})))
	must(t, a.DropSpace(ctx, "slugs"))
	a.addSpace("slugs", SpaceOptions{})
	must(t, errOf(slugs.Claim(ctx, ClaimRequest{Name: "robin", Owner: "b"})))
	must(t, tx.Commit())

	a.expectRecord("robin", Record{Name: "robin", Owner: "a", State: Claimed})
	if rec, err := slugs.Lookup(ctx, "robin"); err != nil || rec.Owner != "b" || rec.Others != nil {
		t.Errorf("%+v, %v", rec, err)
	}
	a.expectWhole()
}

func TestARepeatOfARefusedNameWaitsForItsTicket(t *testing.T) {
	a, _ := lazyApp(t)
	a.load("id,username\na,ab", ImportOptions{})
	tx, ticket := a.begin()
	must(t, errOf(a.Transfer(t.Context(), TransferRequest{Name: "ab", Owner: "a", ToOwner: "b", Ticket: ticket})))
	must(t, tx.Commit())
	if out, err := a.Claim(t.Context(), ClaimRequest{Name: "ab", Owner: "a"}); !errors.As(err, new(*RuleError)) {
		t.Errorf("a name that is b's: %+v, %v", out, err)
	}
}

func TestNothingIsErasedAheadOfATicketThatCannotBeAsked(t *testing.T) {
	a, c := lazyApp(t)
	blind, ctx := openNode(t, Config{DB: c.DB, NoFilter: true}), t.Context()
	a.addSpace("handles", SpaceOptions{Scoped: true})
	a.claim("wren", "giver")
	tx, ticket := a.begin()
	must(t, errOf(a.In("handles", "acme").Claim(ctx, ClaimRequest{Name: "robin", Owner: "a", Ticket: ticket})))
	must(t, errOf(a.Transfer(ctx, TransferRequest{Name: "wren", Owner: "giver", ToOwner: "heir", Ticket: ticket})))
	must(t, tx.Commit())

	for what, err := range map[string]error{
		"the claimant":      errOf(blind.In("handles", "").Forget(ctx, "a")),
		"the new owner":     errOf(blind.Forget(ctx, "heir")),
		"the claim's scope": errOf(blind.In("handles", "acme").Erase(ctx)),
	} {
		if !errors.Is(err, ErrUnavailable) {
			t.Errorf("erasing %s: %v", what, err)
		}
	}
	blind.forget("a")
	must(t, errOf(blind.In("handles", "globex").Forget(ctx, "a")))
	must(t, errOf(blind.In("handles", "globex").Erase(ctx)))
}

func TestTheHistoryShowsACommittedForget(t *testing.T) {
	a, _ := lazyApp(t)
	a.claim("robin", "a")
	must(t, errOf(a.Transfer(t.Context(), TransferRequest{Name: "robin", Owner: "a", ToOwner: "b"})))
	a.forgetWith("a")
	if got := strings.Join(a.history("robin"), "; "); got != "transfer robin b; claim" {
		t.Error(got)
	}
}

func TestATicketIsImportedSpaceBySpace(t *testing.T) {
	a, c := lazyApp(t)
	c.DB = sqlitePath(t)
	next, ctx := openNode(t, c), t.Context()
	a.addSpace("slugs", SpaceOptions{})
	spaces := []string{DefaultSpace, "slugs"}
	tx, ticket := a.begin()
	for _, space := range spaces {
		must(t, errOf(a.In(space, "").Claim(ctx, ClaimRequest{Name: "robin", Owner: "a", Ticket: ticket})))
	}
	for _, space := range append(spaces, spaces...) {
		var export strings.Builder
		must(t, errOf(a.In(space, "").Export(ctx, &export)))
		next.load(export.String(), ImportOptions{})
	}
	if tickets, err := next.Tickets(ctx); err != nil || len(tickets) != 1 || tickets[0].Writes != 2 {
		t.Errorf("%+v, %v", tickets, err)
	}
	must(t, tx.Commit())
	for _, space := range spaces {
		if rec, err := next.In(space, "").Lookup(ctx, "robin"); err != nil || rec.State != Claimed {
			t.Errorf("%s: %+v, %v", space, rec, err)
		}
	}
}

func TestATicketOutlivesOtherUnicodeTables(t *testing.T) {
	a, _ := lazyApp(t)
	ctx := t.Context()
	a.addSpace("slugs", SpaceOptions{})
	spaces := []string{DefaultSpace, "slugs"}
	tx, ticket := a.begin()
	for _, space := range spaces {
		must(t, errOf(a.In(space, "").Claim(ctx, ClaimRequest{Name: "robin", Owner: "a", Ticket: ticket})))
	}
	must(t, tx.Commit())
	must(t, a.changeCatalog(ctx, func(_ *txn.Txn, c *catalog.Catalog) error {
		for _, s := range c.Spaces {
			s.KeyVersion = "older"
		}
		return nil
	}))
	for _, space := range spaces {
		must(t, errOf(a.In(space, "").ApplyRules(ctx, "default", ApplyOptions{})))
	}
	for _, space := range spaces {
		if rec, err := a.In(space, "").Lookup(ctx, "robin"); err != nil || rec.State != Claimed {
			t.Errorf("%s: %+v, %v", space, rec, err)
		}
	}
}

func TestAClaimDoesNotOutliveItsAttachedRow(t *testing.T) {
	db, ctx := pgtest.URL(t), t.Context()
	must(t, pgtest.Exec(db, "CREATE TABLE users (id int PRIMARY KEY, name text)"))
	a := app{openReal(t, Config{DB: db, Create: true, NoFilter: true, Lease: shortLease}), connectApp(t, db)}
	must(t, errOf(a.Attach(ctx, AttachOptions{Table: "users", Column: "name", IDColumn: "id"})))
	tx, ticket := a.begin()
	a.claimWith(ticket, "ghost", "5")
	a.claimWith(ticket, "robin", "6")
	a.claimWith(ticket, "spare", "6")
	must(t, errOf(tx.Exec("INSERT INTO users VALUES (5, 'ghost'), (6, 'robin')")))
	must(t, tx.Commit())
	must(t, pgtest.Exec(db, "DELETE FROM users WHERE id = 5; UPDATE users SET name = 'wren' WHERE id = 6"))

	for name, want := range map[string]State{"ghost": Cooling, "robin": Cooling, "wren": Claimed, "spare": Claimed} {
		if rec, err := a.Lookup(ctx, name); err != nil || rec.State != want {
			t.Errorf("%s: %+v, %v", name, rec, err)
		}
	}
	a.expectWhole()
}

func TestAPendingWriteFollowsItsNameWhenAKeySplits(t *testing.T) {
	a, _ := lazyApp(t)
	a.claim("robin", "a")
	tx, ticket := a.begin()
	must(t, errOf(a.Rename(t.Context(), RenameRequest{From: "r0bin", To: "wren", Owner: "a", Ticket: ticket})))
	a.apply(rulesFile(t, `lookalikes = "none"`), false)
	must(t, tx.Commit())
	a.expectRecord("wren", Record{Name: "wren", Owner: "a", State: Claimed})
}

func TestACommittedWritePrecedesAChangeOfRules(t *testing.T) {
	a, _ := lazyApp(t)
	a.claim("jane.roe", "a")
	a.claim("janeroe", "a")
	tx, ticket := a.begin()
	must(t, errOf(a.Release(t.Context(), ReleaseRequest{Name: "jane.roe", Owner: "a", Ticket: ticket})))
	must(t, tx.Commit())
	a.apply("gmail", false)
	a.expectRecord("janeroe", Record{Name: "janeroe", Owner: "a", State: Claimed})
}

func TestAPendingForgetKeepsToItsNames(t *testing.T) {
	a, c := lazyApp(t)
	a.claim("robin", "a")
	a.forgetWith("a")
	a.claim("wren", "a")
	openNode(t, Config{DB: c.DB, NoFilter: true}).apply("gmail", false) // which cannot ask about the ticket
	if page, err := a.Names(t.Context(), NamesRequest{Owner: "a"}); err != nil || len(page.Names) != 1 || page.Names[0].Name != "wren" {
		t.Errorf("%+v, %v", page, err)
	}
}

func TestAScopesExportHasItsPartOfAPendingForget(t *testing.T) {
	a, c := lazyApp(t)
	c.DB = sqlitePath(t)
	next, ctx := openNode(t, c), t.Context()
	a.addSpace("handles", SpaceOptions{Scoped: true})
	must(t, errOf(a.In("handles", "acme").Claim(ctx, ClaimRequest{Name: "robin", Owner: "a"})))
	must(t, errOf(a.In("handles", "globex").Claim(ctx, ClaimRequest{Name: "wren", Owner: "a"})))
	tx, ticket := a.begin()
	must(t, errOf(a.In("handles", "").ForgetWith(ctx, ForgetRequest{Owner: "a", Ticket: ticket})))
	var export strings.Builder
	must(t, errOf(a.In("handles", "acme").Export(ctx, &export)))
	if strings.Contains(export.String(), "wren") {
		t.Error(export.String())
	}
	must(t, errOf(next.In("handles", "initech").Import(ctx, strings.NewReader(export.String()), ImportOptions{})))
	must(t, tx.Commit())
	must(t, errOf(next.Tickets(ctx)))
	next.expectNoTrace("a")
}

func TestACommittedForgetSparesLaterHistory(t *testing.T) {
	a, _ := lazyApp(t)
	tx, ticket := a.begin()
	a.claimWith(ticket, "robin", "a")
	must(t, errOf(a.Transfer(t.Context(), TransferRequest{Name: "robin", Owner: "a", ToOwner: "b", Ticket: ticket})))
	must(t, errOf(a.ForgetWith(t.Context(), ForgetRequest{Owner: "a", Ticket: ticket})))
	must(t, tx.Commit())
	a.pass(time.Second)
	a.claim("wren", "a")
	if got := strings.Join(append(a.history("wren"), a.history("robin")...), "; "); got != "claim wren a; transfer robin b; claim" {
		t.Error(got)
	}
}

func TestAnImportKeepsTheOrderOfATicketsWrites(t *testing.T) {
	a, _ := lazyApp(t)
	a.addSpace("handles", SpaceOptions{Scoped: true})
	ctx, acme := t.Context(), a.In("handles", "acme")
	must(t, errOf(acme.Claim(ctx, ClaimRequest{Name: "robin", Owner: "a"})))
	tx, ticket := a.begin()
	must(t, errOf(a.In("handles", "").ForgetWith(ctx, ForgetRequest{Owner: "a", Ticket: ticket})))
	must(t, errOf(acme.Claim(ctx, ClaimRequest{Name: "wren", Owner: "a", Ticket: ticket})))
	var export strings.Builder
	must(t, errOf(acme.Export(ctx, &export)))
	must(t, errOf(acme.Import(ctx, strings.NewReader(export.String()), ImportOptions{})))
	must(t, tx.Commit())
	if page, err := acme.History(ctx, HistoryRequest{Name: "wren"}); err != nil || len(page.Events) != 1 || page.Events[0].Owner != "a" {
		t.Errorf("%+v, %v", page, err)
	}
}

func TestACommittedClaimAdoptsItsImportedSpelling(t *testing.T) {
	a, _ := lazyApp(t)
	tx, ticket := a.begin()
	a.claimWith(ticket, "robin", "a")
	a.loadList([]string{"Robin", "R0bin", "robin"})
	must(t, tx.Commit())
	a.leads("robin", "robin")
}

func TestAPendingForgetCoversItsTicketsEarlierWrites(t *testing.T) {
	a, _ := lazyApp(t)
	a.load("id,username\na,robin\nb,r0bin", ImportOptions{})
	tx, ticket := a.begin()
	must(t, errOf(a.Transfer(t.Context(), TransferRequest{Name: "r0bin", Owner: "b", ToOwner: "a", Ticket: ticket})))
	must(t, errOf(a.ForgetWith(t.Context(), ForgetRequest{Owner: "a", Ticket: ticket})))
	a.apply(rulesFile(t, `lookalikes = "none"`), false)
	must(t, tx.Commit())
	must(t, errOf(a.Tickets(t.Context())))
	a.expectNoTrace("a")
}

func TestACommittedRespellingAdoptsItsImportedSpelling(t *testing.T) {
	a, _ := lazyApp(t)
	a.claim("r0bin", "a")
	tx, ticket := a.begin()
	must(t, errOf(a.Rename(t.Context(), RenameRequest{From: "r0bin", To: "robin", Owner: "a", Ticket: ticket})))
	a.loadList([]string{"robin"})
	must(t, tx.Commit())
	a.expectRecord("robin", Record{Name: "robin", Owner: "a", State: Claimed})
}

func TestAPendingForgetCoversAHoldThatItsTicketReplaces(t *testing.T) {
	a, _ := lazyApp(t)
	a.hold("robin", "a")
	tx, ticket := a.begin()
	a.claimWith(ticket, "r0bin", "a")
	must(t, errOf(a.ForgetWith(t.Context(), ForgetRequest{Owner: "a", Ticket: ticket})))
	a.apply(rulesFile(t, `lookalikes = "none"`), false)
	must(t, tx.Commit())
	must(t, errOf(a.Tickets(t.Context())))
	a.expectNoTrace("a")
}
