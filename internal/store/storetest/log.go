package storetest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

func (s suite) testConflicts() {
	row, record := Claim("robin", "1"), store.Record{Name: "job", Value: []byte("1")}
	row.Seq = s.apply(store.Changes{Insert: []ledger.Row{row}, InsertRecords: []store.Record{record}})
	record.Seq = row.Seq
	for what, c := range map[string]store.Changes{
		"a stored key":     {Insert: []ledger.Row{Claim("robin", "2")}},
		"a key twice":      {Insert: []ledger.Row{Claim("twin", "1"), Claim("twin", "2")}},
		"a stored record":  {InsertRecords: []store.Record{record}},
		"a stale row":      {Delete: withSeq(row.Seq-1, row)},
		"a stale change":   {Delete: withSeq(row.Seq+1, row), Insert: []ledger.Row{Claim("robin", "2")}},
		"a missing row":    {Delete: withSeq(row.Seq, row, Claim("absent", "1"))},
		"a stale record":   {DeleteRecords: []store.Record{{Name: "job", Seq: row.Seq - 1}}},
		"a missing record": {DeleteRecords: []store.Record{record, {Name: "absent", Seq: row.Seq}}},
	} {
		c.Insert = append([]ledger.Row{Claim("bystander", "3")}, c.Insert...)
		_, err := Commit(s, s.Store, &c, store.Append{})
		s.is(what, err, store.ErrConflict)
		_, err = s.Write(s.Context(), func(tx store.Tx) error {
			if _, err := tx.Meta(); err != nil {
				return err
			}
			if err := tx.Apply(&c); err != nil {
				return err
			}
			if _, err := tx.Get([]string{"robin"}); err != nil {
				return err
			}
			return finish(tx)
		})
		s.is(what+", under the lock", err, store.ErrConflict)
	}
	_, err := Commit(s, s.Store, &store.Changes{Delete: []ledger.Row{row}}, store.Append{Epoch: s.meta().Epoch ^ 2})
	s.is("another epoch", err, store.ErrConflict)

	meta, rows, records, err := s.Read(s.Context(), []string{"robin", "twin", "bystander"}, []string{"job"})
	s.must(err)
	s.equal("what is left", []any{meta.Head.Seq, rows, records}, []any{row.Seq, []ledger.Row{row}, []store.Record{record}})
}

func (s suite) testTransactions() {
	before := s.meta()
	work := func(tx store.Tx) error {
		s.must(tx.Apply(&store.Changes{Insert: []ledger.Row{Claim("a", "1")}, InsertRecords: []store.Record{{Name: "r", Value: []byte("1")}}}))
		rows, err := tx.Get([]string{"a"})
		s.must(err)
		s.equal("its own row", rows, withSeq(before.Head.Seq+1, Claim("a", "1")))
		records, err := tx.Records(store.Prefix("r"), 0)
		s.must(err)
		s.equal("its own record", len(records), 1)
		s.must(tx.Apply(&store.Changes{Delete: rows, Insert: []ledger.Row{Claim("a", "2")}}))
		owned, err := tx.Owned("2", everything, 9)
		s.must(err)
		s.equal("its own change", owned, []string{"a"})
		meta, err := tx.Meta()
		s.must(err)
		s.equal("its head", meta.Head, before.Head)
		return finish(tx)
	}
	_, err := s.Write(s.Context(), func(tx store.Tx) error { return errors.Join(work(tx), errUndo) })
	s.is("a failed write", err, errUndo)
	canceled, cancel := context.WithCancel(s.Context())
	cancel()
	_, err = s.Write(canceled, finish)
	s.is("a canceled write", err, context.Canceled)
	s.equal("after both", []any{s.meta().Head, len(s.stored("a"))}, []any{before.Head, 0})

	after, err := s.Write(s.Context(), work)
	s.must(err)
	s.Store = s.another()
	s.equal("what another sees", s.stored("a"), withSeq(after.Head.Seq, Claim("a", "2")))
}

// Writers that read nothing race for names, and writers that hold the lock count.
func (s suite) testRaces() {
	const writers, rounds = 4, 12
	first := s.apply(store.Changes{Insert: []ledger.Row{Claim("count", "")}})
	stores := []store.Store{s.Store, s.another()}
	var wins [rounds]atomic.Int32
	var racers sync.WaitGroup
	for w := range writers {
		racers.Go(func() {
			for i := range rounds {
				row := Claim(fmt.Sprint("name", i), fmt.Sprint(w))
				if meta, err := Commit(s, stores[w%2], &store.Changes{Insert: []ledger.Row{row}}, store.Append{}); err == nil {
					wins[i].Add(1)
					s.equal("the winner's row", s.stored(row.Key), withSeq(meta.Head.Seq, row))
				} else {
					s.is("a lost race", err, store.ErrConflict)
				}
				_, err := stores[w%2].Write(s.Context(), func(tx store.Tx) error {
					rows, err := tx.Get([]string{"count"})
					if err != nil {
						return err
					}
					next := Claim("count", rows[0].Members[0].Owner+"i")
					return errors.Join(tx.Apply(&store.Changes{Delete: rows, Insert: []ledger.Row{next}}), finish(tx))
				})
				s.is("a write under the lock", err, nil)
			}
		})
	}
	racers.Wait()
	for i := range wins {
		s.equal("winners", wins[i].Load(), int32(1))
	}
	s.equal("the count", len(s.stored("count")[0].Members[0].Owner), writers*rounds)
	meta, entries, err := s.Poll(s.Context(), first)
	s.must(err)
	since, err := store.Since(entries[0].Cursor, meta, entries)
	s.must(err)
	s.equal("entries", len(since), (writers+1)*rounds)
}

func (s suite) testView() {
	other := s
	other.Store = s.another()
	old := withSeq(s.apply(store.Changes{Insert: []ledger.Row{Claim("old", "1")}}), Claim("old", "1"))
	s.must(s.View(s.Context(), func(r store.Reader) error {
		before, err := r.Meta()
		s.must(err)
		other.apply(store.Changes{Delete: old, Insert: []ledger.Row{Claim("new", "1")}})
		var rows []ledger.Row
		s.must(r.Rows(everything, 0, into(&rows)))
		s.equal("the view's rows", rows, old)
		after, err := r.Meta()
		s.equal("the view's head", after.Head, before.Head)
		return err
	}))
	s.equal("after the view", keysOf(s.stored("old", "new")), []string{"new"})

	_, err := s.Write(s.Context(), func(tx store.Tx) error {
		s.must(tx.Apply(&store.Changes{Insert: []ledger.Row{Claim("open", "1")}}))
		_, err := tx.Get([]string{"open"})
		s.equal("a read beside a writer", keysOf(other.stored("open", "new")), []string{"new"})
		return errors.Join(err, errUndo)
	})
	s.is("the writer", err, errUndo)
}

func (s suite) testLog() {
	start := s.meta()
	keys := store.KeyList(nil).Append("a\x00").Append("\xff")
	one := s.append(store.Append{Keys: keys, Counts: []byte("\x00one"), Delta: store.Totals{Added: 5, Pending: 2, LogBytes: 70}})
	two := s.append(store.Append{NextEpoch: 77, Delta: store.Totals{Added: 1 << 40, Removed: 3, Pending: -1, LogBytes: 30}})
	three := s.append(store.Append{Reset: true, Counts: []byte("three")})
	s.equal("the epochs", []int64{one.Epoch, two.Epoch, three.Epoch}, []int64{start.Epoch, 77, 77})
	s.equal("the totals", three.Totals, store.Totals{Added: 5 + 1<<40, Removed: 3, Pending: 1, LogBytes: start.LogBytes + 100})
	s.equal("the heads", []int64{one.Head.Seq, three.Head.Seq}, []int64{start.Head.Seq + 1, start.Head.Seq + 3})
	if three.Now < start.Now {
		s.Errorf("Write's clock says %d, after %d", three.Now, start.Now)
	}
	same := func(what string, got store.Meta) {
		s.Helper()
		s.equal(what, []any{got.Head, got.Totals, got.Epoch, got.Stamp, got.Seal}, []any{three.Head, three.Totals, three.Epoch, start.Stamp, start.Seal})
	}
	same("Write's state", three)
	same("Read's state", s.meta())

	meta, entries, err := s.Poll(s.Context(), start.Head.Seq)
	s.must(err)
	same("Poll's state", meta)
	s.equal("the log", fmt.Sprint(entries), fmt.Sprint([]store.Entry{
		{Cursor: start.Head}, {Cursor: one.Head, Keys: keys}, {Cursor: two.Head}, {Cursor: three.Head, Reset: true},
	}))
	_, entries, err = s.Poll(s.Context(), one.Head.Seq)
	s.must(err)
	s.equal("the keys that the caller has seen", len(entries[0].Keys), 0)
	meta, entries, err = s.Poll(s.Context(), three.Head.Seq+1)
	s.must(err)
	same("the state of a poll beyond the head", meta)
	s.equal("its entries", len(entries), 0)

	s.read(func(r store.Reader) {
		meta, err := r.Meta()
		s.must(err)
		same("a reader's state", meta)
		counts, err := r.Counts(start.Head.Seq)
		s.must(err)
		s.equal("Counts", counts, [][]byte{[]byte("\x00one"), []byte("three")})
		counts, err = r.Counts(one.Head.Seq)
		s.must(err)
		s.equal("later Counts", counts, [][]byte{[]byte("three")})
	})
}

func (s suite) testSeal() {
	stamp := s.meta().Stamp
	broken := s.append(store.Append{Seal: new(int64(-1))})
	s.equal("a broken seal", []int64{broken.Seal, s.meta().Seal, s.meta().Stamp}, []int64{-1, -1, stamp})
	insert := &store.Changes{Insert: []ledger.Row{Claim("a", "1")}}
	_, err := Commit(s, s.Store, insert, store.Append{})
	s.is("a write without the seal", err, store.ErrConflict)
	s.Store = s.another()
	s.equal("after opening", s.meta().Seal, int64(-1))

	mended, err := Commit(s, s.Store, insert, store.Append{Seal: &stamp})
	s.must(err)
	later := s.append(store.Append{})
	s.equal("sealed", []bool{mended.Sealed(), later.Sealed()}, []bool{true, true})
}

func (s suite) testPollIsCut() {
	start := s.meta()
	poll := func(seq int64) int {
		_, entries, err := s.Poll(s.Context(), seq)
		s.must(err)
		for i, e := range entries {
			s.equal("an entry's place", e.Seq, seq+int64(i))
		}
		return len(entries)
	}
	large := func(size int) store.Append {
		keys := store.KeyList(nil).Append(noise(size))
		return store.Append{Keys: keys, Delta: store.Totals{LogBytes: int64(len(keys))}}
	}
	s.append(large(store.PollBytes + 1))
	for range 4 {
		s.append(large(store.PollBytes / 2))
	}
	if n := poll(start.Head.Seq); n < 2 || n > 3 {
		s.Errorf("%d entries from one that is larger than a poll", n)
	}
	if n := poll(start.Head.Seq + 1); n < 2 || n > 4 {
		s.Errorf("%d entries of half a poll each", n)
	}

	from := s.meta().Head.Seq
	for range store.PollEntries + 2 {
		_, err := s.Write(s.Context(), func(tx store.Tx) error {
			return tx.Append(&store.Append{Token: 1, Epoch: start.Epoch, NextEpoch: start.Epoch})
		})
		s.must(err)
	}
	if n := poll(from); n < store.PollEntries || n > store.PollEntries+1 {
		s.Errorf("%d small entries", n)
	}
}

func (s suite) testTrim() {
	start := s.meta()
	var heads []store.Meta
	for range 4 {
		heads = append(heads, s.append(store.Append{Delta: store.Totals{Added: 1, LogBytes: 100}}))
	}
	has := func(c store.Cursor) bool {
		_, entries, err := s.Poll(s.Context(), c.Seq)
		s.must(err)
		return len(entries) > 0 && entries[0].Cursor == c
	}
	s.apply(store.Changes{})
	s.apply(store.Changes{TrimBefore: start.Now - 60_000})
	s.equal("the first entry, while it is young", has(start.Head), true)
	s.apply(store.Changes{TrimBytes: heads[2].LogBytes})
	s.equal("after a trim by size", []bool{has(start.Head), has(heads[1].Head), has(heads[2].Head)}, []bool{false, false, true})

	last := s.meta()
	s.apply(store.Changes{TrimBefore: last.Now + 60_000})
	s.equal("after a trim by age", []bool{has(heads[3].Head), has(last.Head)}, []bool{false, true})
	last = s.meta()
	s.apply(store.Changes{TrimBytes: last.LogBytes + 1})
	s.equal("the head stays", []any{has(last.Head), s.meta().Totals}, []any{true, heads[3].Totals})
}

func (s suite) testReports() {
	other := s.another()
	const a, b, c = 1<<62 + 1, 2, 3
	reports := func() map[int64]int64 {
		got, err := s.Reports(s.Context(), []int64{a, b, c})
		s.must(err)
		return got
	}
	s.equal("before any", reports(), map[int64]int64{})
	one, two := s.append(store.Append{Delta: store.Totals{LogBytes: 9}}), s.append(store.Append{Delta: store.Totals{LogBytes: 9}})
	s.must(errors.Join(other.Report(s.Context(), a, two.Head), s.Report(s.Context(), b, two.Head), s.Report(s.Context(), 4, two.Head)))
	s.must(s.Report(s.Context(), b, one.Head))
	s.must(s.Report(s.Context(), c, two.Head))
	s.must(s.Report(s.Context(), c, store.Cursor{Seq: two.Head.Seq, Token: one.Head.Token}))
	s.equal("the last reports of this history", reports(), map[int64]int64{a: two.Head.Seq, b: one.Head.Seq})
	if meta := s.meta(); meta.Head != two.Head || !meta.Sealed() {
		s.Errorf("reports left %+v", meta)
	}

	_, err := s.Write(s.Context(), func(tx store.Tx) error {
		_, err := tx.Meta()
		return errors.Join(err, other.Report(s.Context(), c, two.Head), tx.Apply(&store.Changes{TrimBytes: two.LogBytes}), finish(tx))
	})
	s.must(err)
	s.equal("after a report beside a writer, and a trim", reports(), map[int64]int64{a: two.Head.Seq, c: two.Head.Seq})
}
