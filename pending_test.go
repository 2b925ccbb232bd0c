package dibs

import (
	"errors"
	"testing"
)

// lazyApp resolves a ticket only when a call meets it.
func lazyApp(t *testing.T) (app, Config) {
	c := Config{DB: sqlitePath(t), AppDB: appFile(t), NoFilter: true, Lease: shortLease}
	return app{openNode(t, c), connectApp(t, c.AppDB)}, c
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
