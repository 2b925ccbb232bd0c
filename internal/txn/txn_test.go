package txn_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/txn/txntest"
)

var must = txntest.Must

func ownerOf(row ledger.Row) string {
	if !row.Exists() {
		return ""
	}
	return row.Members[0].Owner
}

func newEpoch(t *txn.Txn) error { return t.SetCatalog(t.Catalog.Clone()) }

func TestADecisionIsMadeAgainIfWhatItReadHasChanged(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*txntest.Node)
		saw       []string // at each run: the owners of the three keys, and the record
	}{
		"nothing":           {func(*txntest.Node) {}, []string{"/ann/ann/"}},
		"another key":       {func(n *txntest.Node) { n.Set("bob", "other") }, []string{"/ann/ann/"}},
		"the key to insert": {func(n *txntest.Node) { n.Set("bob", "new") }, []string{"/ann/ann/", "bob/ann/ann/"}},
		"the row to change": {func(n *txntest.Node) { n.Set("bob", "old") }, []string{"/ann/ann/", "/bob/ann/"}},
		"that row's end":    {func(n *txntest.Node) { n.Set("", "old") }, []string{"/ann/ann/", "//ann/"}},
		"a row it rests on": {func(n *txntest.Node) { n.Set("bob", "kept") }, []string{"/ann/ann/", "/ann/bob/"}},
		"the catalogue":     {func(n *txntest.Node) { n.Commit(newEpoch) }, []string{"/ann/ann/", "/ann/ann/"}},
		"the record": {func(n *txntest.Node) {
			n.Commit(func(t *txn.Txn) error { return t.Replace("note", []byte("theirs")) })
		}, []string{"/ann/ann/", "/ann/ann/theirs"}},
	} {
		t.Run(name, func(t *testing.T) {
			n, keys := txntest.New(t), []string{"new", "old", "kept"}
			n.Set("ann", "old", "kept")
			n.Once(txntest.BeforeWrite, func() { c.meanwhile(n.Peer()) })
			var saw []string
			m, err := n.Try(t.Context(), func(t *txn.Txn) error {
				if err := t.Prefetch(keys, []string{"note"}); err != nil {
					return err
				}
				note, err := t.Record("note")
				saw = append(saw, ownerOf(t.Row("new"))+"/"+ownerOf(t.Row("old"))+"/"+ownerOf(t.Row("kept"))+"/"+string(note))
				t.Put(txntest.Claimed("new", "cy"), txntest.Claimed("old", "cy"))
				t.SetRecord("note", []byte("ours"))
				return errors.Join(err, t.Together(keys))
			})
			must(t, err)
			if !slices.Equal(saw, c.saw) {
				t.Errorf("the runs saw %q, want %q", saw, c.saw)
			}
			if row := n.Row("new"); ownerOf(row) != "cy" || row.Seq != m.Head.Seq || n.Meta().Head != m.Head {
				t.Errorf("the commit at %v left %+v", m.Head, row)
			}
			if damage := census(t, n).Damage(); damage != nil {
				t.Error(damage)
			}
		})
	}
}

func TestADecisionThatRestsOnAMissingRowSeesItArrive(t *testing.T) {
	n, keys := txntest.New(t), []string{"changed", "missing"}
	n.Once(txntest.BeforeWrite, func() { n.Peer().Set("bob", "missing") })
	var saw string
	_, err := n.Try(t.Context(), func(t *txn.Txn) error {
		if err := t.Prefetch(keys, nil); err != nil {
			return err
		}
		saw = ownerOf(t.Row("missing"))
		t.Put(txntest.Claimed("changed", "ann"))
		return t.Together(keys)
	})
	if err != nil || saw != "bob" {
		t.Errorf("the decision that stands saw the owner %q: %v", saw, err)
	}
}

func census(t *testing.T, n *txntest.Node) (c *txn.Census) {
	must(t, n.Inspect(t.Context(), func(t *txn.Txn) (err error) {
		c, err = t.Census()
		return err
	}))
	return c
}

func TestAnEmptyTransactionIsLoggedAndASkippedOneIsNot(t *testing.T) {
	n := txntest.New(t)
	first := n.Meta().Head.Seq
	for _, result := range []error{nil, txn.ErrSkip} {
		_, err := n.Try(t.Context(), func(*txn.Txn) error { return result })
		must(t, err)
		if got := n.Meta().Head.Seq - first; got != 1 {
			t.Errorf("%d entries after a callback that returned %v, want 1", got, result)
		}
	}
}

func TestTheLogHasEachChangedKeyAndTheCountsOutliveATrim(t *testing.T) {
	n := txntest.New(t)
	from := n.Set("ann", "a", "b", "c").Head
	n.Set("ann", "a", "d")
	n.Set("", "b")
	meta, _, entries, err := n.Poll(t.Context(), from.Seq)
	must(t, err)
	entries, err = store.Since(from, meta, entries)
	must(t, err)
	var keys []string
	for _, e := range entries {
		for key := range e.Keys.All() {
			keys = append(keys, string(key))
		}
	}
	if !slices.Equal(keys, []string{"d", "b"}) || meta.Added != 4 || meta.Removed != 1 {
		t.Errorf("the log has %q, and the totals are %+v", keys, meta.Totals)
	}
	must(t, n.Trim(t.Context()))
	n.Set("ann", "e")
	if got := census(t, n).Expected; !maps.Equal(got, txn.Counts{0: 4}) {
		t.Errorf("the counts are %v, want 4 rows", got)
	}
}

func TestAnUnsealedDatabaseIsRefusedUntilItsRowsAreCounted(t *testing.T) {
	t.Parallel()
	n, ctx := txntest.New(t), t.Context()
	before := n.Set("ann", "a", "b")
	// The row goes without a word in the log.
	_, err := n.Store.Write(ctx, func(tx store.Tx) error {
		rows, err := tx.Get([]string{"b"})
		return errors.Join(err, tx.Apply(&store.Changes{Delete: rows}),
			tx.Append(&store.Append{Token: store.NewToken(), Epoch: before.Epoch, NextEpoch: before.Epoch}))
	})
	must(t, err)
	must(t, n.Unseal(ctx, txn.ErrUnsealed))

	refuses := func(want error) {
		t.Helper()
		nothing := func(*txn.Txn) error { return nil }
		_, _, _, readErr := n.Read(ctx, []string{"b"}, nil)
		_, _, _, pollErr := n.Poll(ctx, before.Head.Seq)
		_, tryErr := n.Try(ctx, nothing)
		_, updateErr := n.Update(ctx, nothing)
		for i, err := range []error{readErr, pollErr, tryErr, updateErr, n.View(ctx, nothing)} {
			if !errors.Is(err, want) {
				t.Errorf("call %d is %v, want %v", i, err, want)
			}
		}
	}
	refuses(txn.ErrUnsealed)
	if sealed, err := n.Audit(ctx); sealed || !errors.Is(err, store.ErrDamaged) {
		t.Fatalf("the audit gave %v, %v", sealed, err)
	}
	refuses(store.ErrDamaged)

	after, err := n.Accept(ctx, census(t, n))
	must(t, err)
	meta, _, entries, err := n.Poll(ctx, before.Head.Seq)
	must(t, err)
	if _, void := store.Since(before.Head, meta, entries); void == nil || after.Rows() != 1 || after.Epoch == before.Epoch {
		t.Errorf("accepted as %+v; an old filter is void because: %v", after, void)
	}
}
