package index

import (
	"encoding/binary"
	"slices"
	"strconv"
	"testing"

	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/txn/txntest"
)

// large returns a database that is worth a snapshot, and its keys.
func large(t *testing.T) (*txntest.Node, []string) {
	db, keys := txntest.New(t), make([]string, fewRows)
	for i := range keys {
		keys[i] = "name" + strconv.Itoa(i)
	}
	db.Set("ann", keys...)
	return db, keys
}

// saved waits for a snapshot other than old.
func (n node) saved(old manifest) (m manifest) {
	n.until("a snapshot", n.Latest, func(*View) bool {
		must(n.t, n.db.View(n.t.Context(), func(t *txn.Txn) error { return t.JSON(txn.SnapshotRecord, &m) }))
		return m.ID != old.ID
	})
	return m
}

// origin waits for the filter, makes sure of its keys, and says how it came.
func (n node) origin(keys ...string) (scans, loads uint64) {
	n.t.Helper()
	v := n.filtered()
	<-n.hasFilter // which comes after the counting
	if i := slices.IndexFunc(keys, func(key string) bool { return v.Absent([]byte(key)) }); i >= 0 {
		n.t.Errorf("the filter lacks %s", keys[i])
	}
	return n.rebuilds.Load(), n.loads.Load()
}

// rebuild scans the names again.
func (n node) rebuild(v *View) {
	n.t.Helper()
	k := &keeper{Index: n.Index}
	k.ready.Do(func() {}) // the node's own keeper tells of the first filter
	must(n.t, k.scan(n.t.Context(), v.memory, v.meta, 0))
}

func reset(t *txn.Txn, _ manifest) error {
	t.Reset()
	return t.Flush()
}

func TestNodesThatStartTogetherShareOneScan(t *testing.T) {
	t.Parallel()
	db, keys := large(t)
	var nodes []node
	for range 4 {
		nodes = append(nodes, start(t, db.Peer()))
	}
	for _, n := range nodes {
		n.latest()
	}
	var allScans, allLoads uint64
	for _, n := range nodes {
		scans, loads := n.origin(keys...)
		allScans, allLoads = allScans+scans, allLoads+loads
	}
	if allScans != 1 || allLoads != 3 {
		t.Errorf("%d scans and %d loads, want 1 and 3", allScans, allLoads)
	}
}

func TestASnapshotIsUsedOnlyIfItIsWholeAndTheLogLeadsOnFromIt(t *testing.T) {
	edit := func(change func(part []byte) []byte) func(*txn.Txn, manifest) error {
		return func(t *txn.Txn, m manifest) error {
			part, err := t.Record(m.part(0))
			t.SetRecord(m.part(0), change(slices.Clone(part)))
			return err
		}
	}
	for name, spoil := range map[string]func(*txn.Txn, manifest) error{
		"whole":          nil,
		"missing part":   edit(func([]byte) []byte { return nil }),
		"cut short":      edit(func(p []byte) []byte { return p[:len(p)/2] }),
		"cleared bits":   edit(func(p []byte) []byte { clear(p[len(p)/4 : len(p)/2]); return p }),
		"damaged cursor": edit(func(p []byte) []byte { p[len(snapshotMagic)]++; return p }),
		"another history": edit(func(p []byte) []byte {
			var h snapshotHeader
			_, _ = binary.Decode(p, binary.LittleEndian, &h)
			h.Cursor.Token++
			_, _ = binary.Encode(p, binary.LittleEndian, h.sealed())
			return p
		}),
		"outdated": reset,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, keys := large(t)
			first := start(t, db.Peer())
			m := first.saved(manifest{})
			first.Close()
			db.Set("bob", "later")
			if spoil != nil {
				db.Commit(func(t *txn.Txn) error { return spoil(t, m) })
			}

			n := start(t, db)
			scans, loads := n.origin(append(keys, "later")...)
			if scans+loads != 1 || (loads == 1) != (spoil == nil) {
				t.Errorf("%d scans and %d loads", scans, loads)
			}
			if spoil != nil {
				n.saved(m)
			}
			if outcome, err := VerifySnapshot(t.Context(), db.DB, job.Options{Report: func(f job.Finding) { t.Error(f) }}); outcome != Checked {
				t.Errorf("the snapshot that it leaves is %q, %v", outcome, err)
			}
		})
	}
}

func TestARebuildKeepsTheKeysThatComeDuringItsScan(t *testing.T) {
	db := txntest.New(t)
	peer, n := db.Peer(), start(t, db)
	peer.Set("ann", "before")
	n.origin("before")
	v := n.filtered()
	old := v.filter()
	db.Once(txntest.AfterScan, func() {
		peer.Set("ann", "polled")
		n.latest()
		peer.Set("ann", "unpolled")
	})
	n.rebuild(v)
	n.origin("before", "polled", "unpolled")
	if n.latest().filter() == old {
		t.Error("the filter is the old one")
	}
}

func TestAResetDropsTheMemory(t *testing.T) {
	db := txntest.New(t)
	n := start(t, db)
	old := n.filtered().memory
	db.Commit(func(t *txn.Txn) error { return reset(t, manifest{}) })
	if n.latest().memory == old || n.filtered().memory == old {
		t.Error("the memory is the old one")
	}
}

// A check may be held up between getting its view and asking the filter. A change of rules meanwhile removes the rows
// of all the keys that it would make.
func TestAFilterSaysNothingToAViewFromBeforeItsScan(t *testing.T) {
	db := txntest.New(t)
	db.Set("ann", "old key")
	n := start(t, db)
	v := n.filtered()
	db.Set("ann", "new key")
	db.Set("", "old key")
	n.rebuild(n.latest())
	present := []bool{false}
	v.MayContainAll([][]byte{[]byte("old key")}, present)
	if v.Absent([]byte("old key")) || !present[0] {
		t.Error("a key that the view's state has is absent")
	}
	if !n.latest().Absent([]byte("old key")) {
		t.Error("a later view does not use the new filter")
	}
}
