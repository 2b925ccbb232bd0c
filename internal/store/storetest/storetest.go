// Package storetest is the one suite that every store must pass.
package storetest

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// Opener opens one database, as often as it is called.
type Opener func(store.Setup) (s store.Store, created bool, err error)

// Setup creates the suite's databases, with one record.
var Setup = store.Setup{Create: true, Records: func(*store.Version1) []store.Record {
	return []store.Record{{Name: "catalog", Value: []byte("first")}}
}}

// Run tests a store. fresh gives the Opener of a database that has no tables yet.
func Run(t *testing.T, fresh func(*testing.T) Opener) {
	t.Run("Creation", func(t *testing.T) { testCreation(t, fresh(t)) })
	for name, test := range map[string]func(suite){
		"Rows": suite.testRows, "Bytes": suite.testBytes, "Batches": suite.testBatches, "Lapsed": suite.testLapsed,
		"Members": suite.testMembers, "Records": suite.testRecords, "Events": suite.testEvents,
		"Conflicts": suite.testConflicts, "Transactions": suite.testTransactions, "Races": suite.testRaces,
		"View": suite.testView, "Log": suite.testLog, "Seal": suite.testSeal, "PollIsCut": suite.testPollIsCut,
		"Trim": suite.testTrim, "Reports": suite.testReports, "Partitions": suite.testPartitions,
	} {
		t.Run(name, func(t *testing.T) {
			s := suite{T: t, open: fresh(t)}
			s.Store = s.another()
			test(s)
		})
	}
}

type suite struct {
	*testing.T
	store.Store
	open Opener
}

// another opens the database once more, as another process would.
func (s suite) another() store.Store {
	opened, _, err := s.open(Setup)
	s.must(err)
	s.Cleanup(func() { s.must(opened.Close()) })
	return opened
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) equal(what string, got, want any) {
	s.Helper()
	g, w := reflect.ValueOf(got), reflect.ValueOf(want)
	if kind := g.Kind(); (kind == reflect.Slice || kind == reflect.Map) && g.Len() == 0 && w.Len() == 0 {
		return
	}
	if !reflect.DeepEqual(got, want) {
		s.Errorf("%s:\n got %.900s\nwant %.900s", what, fmt.Sprintf("%#.40v", got), fmt.Sprintf("%#.40v", want))
	}
}

func (s suite) is(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func (s suite) meta() store.Meta {
	s.Helper()
	meta, _, _, err := s.Read(s.Context(), nil, nil)
	s.must(err)
	return meta
}

// Commit makes changes as the core does: it reads with no lock, and then writes without reading. It fills in the
// entry's Token, and its epochs where they are zero.
func Commit(t testing.TB, s store.Store, c *store.Changes, a store.Append) (store.Meta, error) {
	meta, _, _, err := s.Read(t.Context(), nil, nil)
	if err != nil {
		return meta, err
	}
	if a.Token = store.NewToken(); a.Epoch == 0 {
		a.Epoch = meta.Epoch
	}
	if a.NextEpoch == 0 {
		a.NextEpoch = a.Epoch
	}
	return s.Write(t.Context(), func(tx store.Tx) error {
		if err := tx.Apply(c); err != nil {
			return err
		}
		return tx.Append(&a)
	})
}

// apply commits changes, and returns the Seq of their entry.
func (s suite) apply(c store.Changes) int64 {
	s.Helper()
	meta, err := Commit(s, s.Store, &c, store.Append{})
	s.must(err)
	return meta.Head.Seq
}

func (s suite) append(a store.Append) store.Meta {
	s.Helper()
	meta, err := Commit(s, s.Store, &store.Changes{}, a)
	s.must(err)
	return meta
}

// finish appends an entry to a transaction that has the lock.
func finish(tx store.Tx) error {
	meta, err := tx.Meta()
	if err != nil {
		return err
	}
	return tx.Append(&store.Append{Token: store.NewToken(), Epoch: meta.Epoch, NextEpoch: meta.Epoch})
}

var errUndo = errors.New("undo")

// read runs fn in a View, and again in a write transaction.
func (s suite) read(fn func(store.Reader)) {
	s.Helper()
	s.must(s.View(s.Context(), func(r store.Reader) error { fn(r); return nil }))
	_, err := s.Write(s.Context(), func(tx store.Tx) error { fn(tx); return errUndo })
	s.is("a write that only reads", err, errUndo)
}

// stored returns the rows among keys, in order.
func (s suite) stored(keys ...string) []ledger.Row {
	s.Helper()
	_, rows, _, err := s.Read(s.Context(), keys, nil)
	s.must(err)
	return byKey(rows)
}

// Claim returns the row of a name that is its own key.
func Claim(key, owner string) ledger.Row {
	return ledger.Row{Key: key, Members: []ledger.Member{{Name: key, Owner: owner, Role: ledger.Owner}}}
}

func withSeq(seq int64, rows ...ledger.Row) []ledger.Row {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].Seq = seq
	}
	return byKey(rows)
}

func byKey(rows []ledger.Row) []ledger.Row {
	slices.SortFunc(rows, func(a, b ledger.Row) int { return strings.Compare(a.Key, b.Key) })
	return rows
}

func keysOf(rows []ledger.Row) []string {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = row.Key
	}
	return keys
}

func into[T any](list *[]T) func(T) error {
	return func(v T) error {
		*list = append(*list, v)
		return nil
	}
}

// everything holds every key of the suite.
var everything = store.Range{To: "\xff\xff\xff\xff"}

func testCreation(t *testing.T, open Opener) {
	s := suite{T: t, open: open}
	_, _, err := open(store.Setup{Records: Setup.Records})
	s.is("opening without Create", err, store.ErrMissing)

	var creators atomic.Int32
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() {
			opened, created, err := open(Setup)
			if err != nil {
				t.Error(err)
				return
			}
			if created {
				creators.Add(1)
			}
			s.is("closing", opened.Close(), nil)
		})
	}
	racers.Wait()
	s.equal("creators", creators.Load(), int32(1))

	var created bool
	s.Store, created, err = open(store.Setup{Records: Setup.Records})
	s.must(err)
	s.equal("created again", created, false)
	meta, _, records, err := s.Read(t.Context(), nil, []string{"catalog"})
	s.must(err)
	s.equal("the first records", records, []store.Record{{Name: "catalog", Value: []byte("first"), Seq: meta.Head.Seq}})
	s.equal("the first rows and tickets", [2]int64{meta.Rows(), meta.Pending}, [2]int64{})
	if meta.Head.Token == 0 || meta.Epoch == 0 || !meta.Sealed() || meta.Stamp < 0 || len(meta.Readers) > 0 ||
		time.Since(meta.Now.Std()).Abs() > time.Minute || s.String() == "" {
		t.Errorf("the first state of %q is %+v", s.String(), meta)
	}
	meta, entries, err := s.Poll(t.Context(), meta.Head.Seq)
	s.must(err)
	_, err = store.Since(meta.Head, meta, entries)
	s.must(err)

	seq := s.apply(store.Changes{Insert: []ledger.Row{Claim("robin", "1")}})
	s.must(s.Close())
	s.Store = s.another()
	s.equal("after a repeated Create", s.stored("robin"), withSeq(seq, Claim("robin", "1")))
	if after := s.meta(); after.Head.Seq != seq || after.Epoch != meta.Epoch || !after.Sealed() {
		t.Errorf("a repeated Create left %+v", after)
	}
}
