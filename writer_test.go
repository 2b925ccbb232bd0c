package dibs

import (
	"errors"
	"strings"
	"sync"
	"testing"
)

// together sends writes in one transaction, in this order.
func (n node) together(writes ...func()) {
	var clients sync.WaitGroup
	setHook(&n.spy.afterWrite, sync.OnceFunc(func() {
		for i, write := range writes {
			clients.Go(write)
			eventually(n.t, "a queued write", func() bool { return n.writer.Waiting() == i+1 })
		}
	}))
	n.forget("nobody")
	clients.Wait()
}

func TestANameClaimedBesideAForgetCanBeForgotten(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
		n.hold("robin", "a")
		n.together(func() { n.forget("a") }, func() { n.claim("robin", "a") })
		if released := n.forget("a"); released != 1 {
			t.Errorf("released %d names, and left %s", released, n.exported())
		}
	})
}

func TestARepeatOutlivesAChangeOfRules(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease})
	n.claim("old", "b")
	ctx := t.Context()
	writes := map[string]func(owner string) (Outcome, error){
		"claim": func(o string) (Outcome, error) { return n.Claim(ctx, ClaimRequest{Name: "Bob", Owner: o + "a"}) },
		"hold":  func(o string) (Outcome, error) { return n.Hold(ctx, HoldRequest{Name: "eve", Owner: o + "a"}) },
		"rename": func(o string) (Outcome, error) {
			return n.Rename(ctx, RenameRequest{From: "old", To: "sam", Owner: o + "b"})
		},
	}
	for _, write := range writes {
		_, err := write("")
		must(t, err)
	}
	n.apply("gmail", false)
	for kind, write := range writes {
		if out, err := write(""); err != nil || out.Changed {
			t.Errorf("a repeated %s: %+v, %v", kind, out, err)
		}
		if _, err := write("other"); !errors.As(err, new(*RuleError)) {
			t.Errorf("another's %s: %v", kind, err)
		}
	}
	// Neither another spelling of one's name nor the claim of a hold is a repeat.
	for _, name := range []string{"b.ob", "eve"} {
		if _, err := n.Claim(ctx, ClaimRequest{Name: name, Owner: "a"}); !errors.As(err, new(*RuleError)) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if rec, err := n.Lookup(ctx, "eve"); err != nil || rec.State != Held {
		t.Errorf("%+v, %v", rec, err)
	}
}

func TestARenameCannotTakeTheSpellingOfAKeysOtherOwner(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease})
	n.load("id,username\na,Rob1n0\nb,r0bln0", ImportOptions{})
	if out, err := n.Rename(t.Context(), RenameRequest{From: "r0bln0", To: "rob1n0", Owner: "b"}); !errors.Is(err, ErrTaken) {
		t.Errorf("%+v, %v", out, err)
	}
	_, err := n.Rename(t.Context(), RenameRequest{From: "r0bln0", To: "roblno", Owner: "b"})
	must(t, err)
}

func TestForgetAnOwnerOfVeryManyNames(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
		const count = 8192 + 10
		n.load("id,username\norg,"+strings.Join(numbered("name", count), "\norg,"), ImportOptions{})
		before := n.spy.writes.Load()
		if released := n.forget("org"); released != count || n.spy.writes.Load() < before+2 || strings.Contains(n.exported(), "org") {
			t.Errorf("released %d names in %d transactions", released, n.spy.writes.Load()-before)
		}
	})
}
