package dibs

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// expectNoTrace fails if any row or event mentions an owner, even one that no call would show.
func (n node) expectNoTrace(owner string) {
	n.t.Helper()
	must(n.t, n.db.View(n.t.Context(), func(t *txn.Txn) error {
		reader, err := t.Reader()
		must(n.t, err)
		everything := store.Range{To: "\xff"}
		keys, err := reader.Owned(owner, everything, 10)
		must(n.t, err)
		events, err := reader.EventsOf(owner, everything, 10)
		if len(keys)+len(events) > 0 {
			n.t.Errorf("%s is left under the keys %q, and in the events %+v", owner, keys, events)
		}
		return err
	}))
}

func TestWritesThatUndoEachOtherNoticeAForget(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		c := Config{DB: db, NoFilter: true, Lease: shortLease}
		n, other := openNode(t, c), openNode(t, c)
		n.claim("robin", "a")
		transfer := func(from, to string) func() {
			return func() { _, _ = n.Transfer(t.Context(), TransferRequest{Name: "robin", Owner: from, ToOwner: to}) }
		}
		setHook(&n.spy.afterRead, once(func() { other.forget("a") }))
		n.together(transfer("a", "b"), transfer("b", "a"))
		n.expectNoTrace("a")
	})
}

// applyAround changes the rules, and calls fn between the copying of the names and the switch to them.
func (n node) applyAround(rules string, fn func()) {
	n.t.Helper()
	var copied atomic.Bool
	fn = once(fn)
	n.spy.inTurn.Store(true) // the job renews its lease from another goroutine
	setHook(&n.spy.afterWrite, func() {
		if copied.Load() {
			fn()
		}
	})
	must(n.t, errOf(n.ApplyRules(n.t.Context(), rules, ApplyOptions{Progress: func(string, int64, int64) { copied.Store(true) }})))
}

func TestForgetReachesARowThatLapsedDuringAChangeOfRules(t *testing.T) {
	c := Config{DB: sqlitePath(t), NoFilter: true, Lease: shortLease}
	n, other := openNode(t, c), openNode(t, c)
	n.hold("jane.roe", "a")
	n.applyAround("gmail", func() {
		other.pass(time.Hour)
		other.forget("a")
	})
	n.expectNoTrace("a")
}

// killApply ends a change of a space's rules right after its switch, with the old rows still there.
func (n node) killApply(space, rules string) {
	n.t.Helper()
	ctx, kill := context.WithCancel(n.t.Context())
	defer kill()
	setHook(&n.spy.afterWrite, func() {
		if n.db.Refresh(ctx) == nil && len(n.db.Catalog().Retired) > 0 {
			kill()
		}
	})
	is(n.t, errOf(n.In(space, "").ApplyRules(ctx, rules, ApplyOptions{})), context.Canceled)
}

func TestForgetReachesTheRowsOfEarlierRules(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
		n.load("id,username\nb,Robin\na,robin\nc,ROBIN\na,jane.roe", ImportOptions{})
		n.killApply(DefaultSpace, "gmail")
		n.forget("a")
		n.expectNoTrace("a")
		n.leads("ROBIN", "ROBIN")
		n.sweep()
		n.expectWhole()
	})
}

func TestEraseReachesTheRowsOfEarlierRules(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), NoFilter: true, Lease: shortLease})
	n.addSpace("handles", SpaceOptions{Scoped: true})
	acme := n.In("handles", "acme")
	must(t, errOf(acme.Claim(t.Context(), ClaimRequest{Name: "robin", Owner: "a"})))
	n.killApply("handles", "gmail")
	must(t, errOf(acme.Erase(t.Context())))
	n.expectNoTrace("a")
}
