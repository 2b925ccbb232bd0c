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

// Opener opens one database, as often as it is called. Without a seed it must not create it.
type Opener func(seed *store.Seed) (s store.Store, created bool, err error)

// Seed is the first state of the suite's databases.
var Seed = &store.Seed{Rules: store.Rules{TOML: "toml", KeyVersion: "v"}, Lease: 40 * time.Millisecond}

// Run tests a store. fresh gives the Opener of a database that does not exist yet.
func Run(t *testing.T, fresh func(*testing.T) Opener) {
	t.Run("Creation", func(t *testing.T) { testCreation(t, fresh(t)) })
	for name, test := range map[string]func(suite){
		"RowsRoundTrip": suite.testRowsRoundTrip, "UniqueConstraint": suite.testUniqueConstraint,
		"Links": suite.testLinks, "LogIsGapless": suite.testLogIsGapless, "PollIsCut": suite.testPollIsCut,
		"Trim": suite.testTrim, "Lapsed": suite.testLapsed, "ViewStandsStill": suite.testViewStandsStill,
		"Shadow": suite.testShadow,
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

func (s suite) another() store.Store {
	opened, _, err := s.open(Seed)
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
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s:\n got %.600v\nwant %.600v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s suite) update(fn func(*store.Edit) error) store.Meta {
	s.Helper()
	meta, err := store.Update(s.Context(), s.Store, fn)
	s.must(err)
	return meta
}

func put(rows ...ledger.Row) func(*store.Edit) error {
	return func(e *store.Edit) error {
		err := e.Load(keysOf(rows))
		if err == nil {
			e.Put(rows...)
		}
		return err
	}
}

func claimed(key, owner string) ledger.Row {
	return ledger.Row{Key: key, Members: []ledger.Member{{Name: key, Owner: owner, Role: ledger.Owner}}}
}

func keysOf(rows []ledger.Row) (keys []string) {
	for _, row := range rows {
		keys = append(keys, row.Key)
	}
	return keys
}

func sorted(rows []ledger.Row) []ledger.Row {
	return slices.SortedFunc(slices.Values(rows), func(a, b ledger.Row) int { return strings.Compare(a.Key, b.Key) })
}

func testCreation(t *testing.T, open Opener) {
	if _, _, err := open(nil); !errors.Is(err, store.ErrMissing) {
		t.Fatalf("a missing database gave %v", err)
	}
	var creators atomic.Int32
	var starts sync.WaitGroup
	for range 6 {
		starts.Go(func() {
			s, created, err := open(Seed)
			if err != nil {
				t.Error(err)
				return
			}
			defer s.Close()
			if created {
				creators.Add(1)
			}
			meta, log, err := s.Poll(t.Context(), 1)
			if err != nil || len(log) != 1 || log[0].Cursor != meta.Head || meta.Lease != Seed.Lease {
				t.Errorf("first poll: %+v, %+v, %v", meta, log, err)
			}
			if skew := time.Since(meta.Now.Std()); skew.Abs() > time.Minute {
				t.Errorf("the clock is off by %v", skew)
			}
		})
	}
	if starts.Wait(); creators.Load() != 1 {
		t.Errorf("%d of the nodes created the database", creators.Load())
	}
}

// Few rows and many take different statements.
func (s suite) testRowsRoundTrip() {
	var all []ledger.Row
	for round, copies := range []int{1, 500} {
		var rows []ledger.Row
		for i := range copies {
			id := fmt.Sprint(round, "-", i)
			rows = append(rows,
				claimed("plain"+id, ""),
				ledger.Row{Key: "007" + id, Members: []ledger.Member{{Name: "007", Owner: "1e3", Role: ledger.Attached}}},
				ledger.Row{Key: "\x00\xff," + id, Members: []ledger.Member{{Role: ledger.Waiting}}, CoolingUntil: ledger.Never},
				ledger.Row{Key: "held" + id, Members: []ledger.Member{{Name: "NULL", Owner: `'"\{`, Role: ledger.Waiting}}, HeldUntil: 5, CoolingUntil: 9},
				ledger.Row{Key: "zoë" + id, Members: []ledger.Member{
					{Name: "Zoë", Owner: "a", Role: ledger.Owner}, {Name: "<ZOË>", Owner: "b", Role: ledger.Left},
				}})
		}
		meta := s.update(put(rows...))
		for i := range rows {
			rows[i].Seq = meta.Head.Seq
		}
		_, got, err := s.Read(s.Context(), append(keysOf(rows), "absent", "", rows[0].Key))
		s.must(err)
		s.equal("read", slices.CompactFunc(sorted(got), func(a, b ledger.Row) bool { return a.Key == b.Key }), sorted(rows))
		all = sorted(append(all, rows...))
		s.equal("count", meta.Rows, int64(len(all)))
	}
	s.must(s.View(s.Context(), func(v store.View) error {
		var rows []ledger.Row
		var keys []string
		s.must(v.Rows(func(row ledger.Row) error { rows = append(rows, row); return nil }))
		s.must(v.Keys(func(key []byte) error { keys = append(keys, string(key)); return nil }))
		s.equal("rows", sorted(rows), all)
		s.equal("keys", slices.Sorted(slices.Values(keys)), keysOf(all))
		return nil
	}))
	s.update(func(e *store.Edit) error {
		got, err := e.Between(all[3].Key, all[900].Key, 700)
		s.equal("range", got, all[3:703])
		return err
	})
}

func (s suite) testUniqueConstraint() {
	before := s.update(put(claimed("sam", "a")))
	_, err := store.Update(s.Context(), s.Store, func(e *store.Edit) error {
		return e.Insert(store.Live, []ledger.Row{claimed("new", "b"), claimed("sam", "b")})
	})
	s.equal("error", errors.Is(err, store.ErrDuplicate), true)
	meta, rows, err := s.Read(s.Context(), []string{"new", "sam"})
	s.must(err)
	s.equal("head", meta.Head, before.Head)
	s.equal("rows", keysOf(rows), []string{"sam"})
	s.equal("owner", rows[0].Members[0].Owner, "a")
}

func (s suite) testLinks() {
	linked := func(owners ...string) (links []store.Link) {
		s.update(func(e *store.Edit) (err error) {
			links, err = e.Links(store.Live.Owners, owners)
			return err
		})
		return slices.SortedFunc(slices.Values(links), store.Link.Compare)
	}
	s.update(put(claimed("x", "a"), claimed("y", "a"), claimed("z", "")))
	meta := s.update(put(claimed("x", "b"), ledger.Row{Key: "z"}))
	s.equal("links", linked("a", "b", "", "a"), []store.Link{{From: "a", To: "y"}, {From: "b", To: "x"}})
	s.equal("rows and swept", []int64{meta.Rows, meta.Swept}, []int64{2, 1})

	var many []store.Link
	for i := range 1000 {
		many = append(many, store.Link{From: "c", To: fmt.Sprintf("%04d", i)})
	}
	for _, links := range [][]store.Link{many[5:9], many[:600], many} { // each overlaps the last
		s.update(func(e *store.Edit) error { return e.Link(store.Live.Owners, links) })
	}
	s.equal("many links", linked("c"), many)
}

// Writers on several connections read and increment one row: any overlap would lose a count or leave a gap.
func (s suite) testLogIsGapless() {
	const writers, each = 4, 25
	var all sync.WaitGroup
	for range writers {
		own := s.another()
		all.Go(func() {
			for range each {
				_, err := store.Update(s.Context(), own, func(e *store.Edit) error {
					err := e.Load([]string{"n"})
					e.Put(ledger.Row{Key: "n", Members: []ledger.Member{{Role: ledger.Waiting}}, HeldUntil: e.Row("n").HeldUntil + 1})
					return err
				})
				if err != nil {
					s.Error(err)
				}
			}
		})
	}
	all.Wait()
	meta, log, err := s.Poll(s.Context(), 1)
	s.must(err)
	log, err = store.Since(log[0].Cursor, meta, log)
	s.must(err)
	s.equal("entries", len(log), writers*each)
	s.equal("last entry", log[len(log)-1], store.Entry{Cursor: meta.Head, Keys: store.KeyList{}.Append("n")})
	_, rows, err := s.Read(s.Context(), []string{"n"})
	s.must(err)
	s.equal("count", rows[0].HeldUntil, ledger.Time(writers*each))
}

func (s suite) testPollIsCut() {
	for range 3 {
		s.must(s.Write(s.Context(), func(tx store.Tx) error {
			m := tx.Meta()
			m.Head.Seq++
			entry := store.Entry{Cursor: m.Head, Keys: make([]byte, store.PollBytes*2/3), Offset: m.LogBytes}
			m.LogBytes += int64(len(entry.Keys))
			return tx.Append(m, entry)
		}))
	}
	for from, want := range map[int64]int{1: 3, 3: 2, 4: 1, 5: 0} {
		_, log, err := s.Poll(s.Context(), from)
		s.must(err)
		s.equal(fmt.Sprint("entries from ", from), len(log), want)
		s.equal("keys of the cursor's entry", want > 0 && len(log[0].Keys) > 0, false)
	}
}

func (s suite) testTrim() {
	oldest := func(t ledger.Time, offset int64) int64 {
		s.must(s.Write(s.Context(), func(tx store.Tx) error { return tx.Trim(t, offset) }))
		for seq := int64(1); ; seq++ {
			_, log, err := s.Poll(s.Context(), seq)
			if s.must(err); seq > 9 || len(log) > 0 && log[0].Seq == seq {
				return seq
			}
		}
	}
	second := s.update(put(claimed("a", "")))
	s.update(put(claimed("b", "")))
	last := s.update(put(claimed("c", "")))
	s.equal("nothing to trim", oldest(0, 0), int64(1))
	s.equal("by size", oldest(0, second.LogBytes), second.Head.Seq+1)
	s.equal("never the head", oldest(ledger.Never, 0), last.Head.Seq)
}

func (s suite) testLapsed() {
	waiting := func(key string, held, cooling ledger.Time) ledger.Row {
		return ledger.Row{Key: key, Members: []ledger.Member{{Role: ledger.Waiting}}, HeldUntil: held, CoolingUntil: cooling}
	}
	s.update(put(claimed("claimed", ""), waiting("a", 5, 0), waiting("b", 0, 5), waiting("held", 20, 5), waiting("cooling", 5, 20)))
	s.update(func(e *store.Edit) error {
		rows, err := e.Lapsed(10, 100)
		s.equal("lapsed", keysOf(sorted(rows)), []string{"a", "b"})
		return err
	})
}

func (s suite) testViewStandsStill() {
	s.update(put(claimed("before", "")))
	s.must(s.View(s.Context(), func(v store.View) error {
		s.update(put(claimed("during", "")))
		return v.Keys(func(key []byte) error {
			s.equal("key", string(key), "before")
			return nil
		})
	}))
	stop := errors.New("stop")
	err := s.View(s.Context(), func(v store.View) error { return v.Rows(func(ledger.Row) error { return stop }) })
	s.equal("a scan's own error", errors.Is(err, stop), true)
}

func (s suite) testShadow() {
	other := s.another()
	for _, key := range []string{"first", "second"} {
		_, _, err := other.Read(s.Context(), []string{"first", "second"}) // prepares it against the old table
		s.must(err)
		s.update(func(e *store.Edit) error {
			return errors.Join(e.Shadow(store.CreateShadow), store.Apply(e.Tx, store.Shadow, []store.Change{{New: claimed(key, "o")}}, false))
		})
		s.update(func(e *store.Edit) error { return e.Shadow(store.PromoteShadow) })
		s.update(func(e *store.Edit) error {
			links, err := e.Links(store.Live.Owners, []string{"o"})
			s.equal("links", links, []store.Link{{From: "o", To: key}})
			return errors.Join(err, e.Shadow(store.DropShadow))
		})
		_, rows, err := other.Read(s.Context(), []string{"first", "second"})
		s.must(err)
		s.equal("keys", keysOf(rows), []string{key})
	}
}
