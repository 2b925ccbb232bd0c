package dibs

import (
	"testing"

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
