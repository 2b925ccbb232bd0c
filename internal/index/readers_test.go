package index

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/txn/txntest"
)

func (n node) setReaders(list ...reader) {
	n.t.Helper()
	must(n.t, n.editReaders(n.t.Context(), func([]reader) []reader { return list }))
}

func TestAViewWithoutALeaseServesNoLaterCheck(t *testing.T) {
	n := start(t, txntest.New(t))
	if v := n.filtered(); v.lease != 0 || n.covers(v, v.started) || !n.covers(v, v.started.Add(-1)) {
		t.Errorf("a node that is not on the list has a lease of %v, or its poll covers the wrong checks", v.lease)
	}
}

func TestABusyNodeJoinsAndLeavesWhenIdleOrClosed(t *testing.T) {
	t.Parallel()
	db := txntest.New(t)
	n := start(t, db)
	v := n.leased()
	if list := readersOf(v.meta); !slices.Equal(list, []reader{{ID: v.reader, Lease: v.lease}}) || v.lease < txntest.Lease {
		t.Errorf("a lease of %v as %d, by the list %v", v.lease, v.reader, list)
	}
	if n.covers(v, v.started.Add(v.lease)) {
		t.Error("the lease outlasts its length from the poll's start")
	}
	n.until("the idle node to leave", n.Latest, func(v *View) bool { return len(v.meta.Readers) == 0 })
	if n.covers(v, v.started) {
		t.Error("the lease outlasts the node's place on the list")
	}
	n.leased()
	n.Close()
	if list := readersOf(db.Meta()); len(list) > 0 {
		t.Errorf("the closed node left %v", list)
	}
}

func TestAReaderKnowsEachWriteThatHasSettled(t *testing.T) {
	db := txntest.New(t)
	other, own := start(t, db.Peer()), start(t, db)
	other.filtered()
	own.filtered()
	for i := range 20 {
		other.leased()
		own.leased()
		key := strconv.Itoa(i)
		must(t, own.Settle(t.Context(), db.Set("ann", key)))
		if own.check().Absent([]byte(key)) || other.check().Absent([]byte(key)) {
			t.Fatalf("write %d is unknown after it has settled", i)
		}
	}
}

func TestAWriteWaitsForEachReadersReport(t *testing.T) {
	db := txntest.New(t)
	n, ctx := start(t, db), t.Context()
	n.setReaders(reader{ID: 1, Lease: time.Hour}, reader{ID: 2, Lease: time.Hour})
	older, m := db.Meta(), db.Set("ann", "robin")
	must(t, db.Store.Report(ctx, 1, m.Head))
	for name, at := range map[string]store.Cursor{"an older state": older.Head, "another history": {Seq: m.Head.Seq, Token: 2}} {
		must(t, db.Store.Report(ctx, 2, at))
		brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		if err := n.awaitReaders(brief, m, m.Head.Seq, time.Now()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the wait ended with %v after a report of %s", err, name)
		}
		cancel()
	}
	must(t, db.Store.Report(ctx, 2, m.Head))
	must(t, n.awaitReaders(ctx, m, m.Head.Seq, time.Now()))
}

func TestASilentReaderIsWaitedOutThenMarkedThenWaitedOutThenRemoved(t *testing.T) {
	t.Parallel()
	db := txntest.New(t)
	n := start(t, db)
	silent, prompt := reader{ID: 1, Lease: 100 * time.Millisecond}, reader{ID: 2, Lease: txntest.Lease}
	n.setReaders(silent, prompt)
	m := db.Set("ann", "robin")
	must(t, db.Store.Report(t.Context(), prompt.ID, m.Head))

	type step struct {
		list []reader
		at   time.Time
	}
	steps, peer := make(chan step, 2), db.Peer()
	note := func() { steps <- step{readersOf(peer.Meta()), time.Now()} }
	db.Once(txntest.AfterWrite, func() {
		db.Once(txntest.AfterWrite, note)
		note()
	})
	began := time.Now()
	must(t, n.awaitReaders(t.Context(), m, m.Head.Seq, began))
	if waited := time.Since(began); waited < silent.Lease {
		t.Errorf("the write waited only %v", waited)
	}
	first := <-steps
	silent.Marked = true
	if !slices.Equal(first.list, []reader{silent, prompt}) {
		t.Fatalf("the first step left %v", first.list)
	}
	if second := <-steps; !slices.Equal(second.list, []reader{prompt}) || second.at.Sub(first.at) < silent.Lease {
		t.Errorf("the second step left %v, after %v", second.list, second.at.Sub(first.at))
	}
}

func TestAReaderWhoseMarkIsUndoneIsNotRemoved(t *testing.T) {
	db := txntest.New(t)
	n, list := start(t, db), []reader{{ID: 1, Lease: time.Millisecond}}
	n.setReaders(list...)
	db.Once(txntest.AfterWrite, func() { n.setReaders(list...) })
	must(t, n.remove(t.Context(), list))
	if got := readersOf(db.Meta()); !slices.Equal(got, list) {
		t.Errorf("the list is %v", got)
	}
}

func TestAMarkedReaderLosesItsLeaseAndJoinsAsAnother(t *testing.T) {
	n := start(t, txntest.New(t))
	marked := n.leased().reader
	must(t, n.editReaders(t.Context(), func(list []reader) []reader {
		for i := range list {
			list[i].Marked = list[i].ID == marked
		}
		return list
	}))
	if v := n.latest(); v.reader == marked {
		t.Errorf("a poll after the mark gave a lease of %v", v.lease)
	}
	if v := n.leased(); v.reader == marked || len(readersOf(v.meta)) != 1 {
		t.Errorf("it was %d, and is %d on the list %v", marked, v.reader, readersOf(v.meta))
	}
}

func TestWritesWaitOutTheLongestLeaseAfterTheLogHasGoneBack(t *testing.T) {
	t.Parallel()
	db := txntest.New(t)
	n, noticed := start(t, db), time.Now()
	db.Rewound()
	must(t, n.Settle(t.Context(), db.Meta()))
	if age := time.Since(noticed); age < txn.MaxLease {
		t.Errorf("a write settled %v after the restore", age)
	}
}

func TestTheFirstWritesWaitOutALeaseThatTheListMayNotShow(t *testing.T) {
	opened, db := time.Now(), txntest.New(t)
	must(t, start(t, db).Settle(t.Context(), db.Meta()))
	if age := time.Since(opened); age < txntest.Lease {
		t.Errorf("a write settled %v after the opening", age)
	}
}
