package storetest

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

func waiting(key string, held, cooling ledger.Time) ledger.Row {
	return ledger.Row{Key: key, Members: []ledger.Member{{Name: key, Owner: "9", Role: ledger.Waiting}}, HeldUntil: held, CoolingUntil: cooling}
}

// noise returns letters that do not compress, since some indexes fit a long value only if it does.
func noise(n int) string {
	random, text := rand.New(rand.NewPCG(1, uint64(n))), make([]byte, n)
	for i := range text {
		text[i] = byte('0' + random.IntN(75))
	}
	return string(text)
}

func (s suite) testRows() {
	rows := []ledger.Row{
		Claim("plain", "1"), Claim("ownerless", ""), ledger.Blank("blank"), waiting("held", 5, 0), waiting("retired", 0, ledger.Never),
		{Key: "spelt", Members: []ledger.Member{{Name: "Spélt 🦆", Owner: "ö'\\\t\n\"", Role: ledger.Owner}}},
		{Key: "attached", Members: []ledger.Member{{Name: "attached", Owner: "2", Role: ledger.Attached}}},
		{Key: "chained", Members: []ledger.Member{{Name: "chained", Owner: "2", Role: ledger.Owner, Chain: math.MaxInt64}}},
		{Key: "crowded", Members: []ledger.Member{{Name: "crowded", Owner: "2", Role: ledger.Owner}}, More: 1 << 33},
		{Key: "pending", Members: []ledger.Member{{Name: "pending", Owner: "2", Role: ledger.Owner}}, Ticket: noise(store.MaxTicket)},
	}
	keys := append(keysOf(rows), "absent")
	want := withSeq(s.apply(store.Changes{Insert: rows}), rows...)
	s.equal("Read", s.stored(keys...), want)
	s.read(func(r store.Reader) {
		got, err := r.Get(keys)
		s.must(err)
		s.equal("Get", byKey(got), want)
		got, err = r.Get(nil)
		s.must(err)
		s.equal("Get of nothing", got, want[:0])

		var all, page []ledger.Row
		s.must(r.Rows(everything, 0, into(&all)))
		s.equal("Rows", byKey(all), want)
		s.must(r.Rows(everything.After("attached"), 3, into(&page)))
		s.equal("a page of Rows", page, want[1:4])
		page = nil
		s.must(r.Rows(store.Range{From: "blank", To: "crowded"}, 9, into(&page)))
		s.equal("a range of Rows", page, want[1:3])
	})
	s.is("Rows", s.View(s.Context(), func(r store.Reader) error {
		return r.Rows(everything, 0, func(ledger.Row) error { return errUndo })
	}), errUndo)
	s.is("Keys", s.View(s.Context(), func(r store.Reader) error { return r.Keys(func([]byte) error { return errUndo }) }), errUndo)

	// One at a time, a store may take another path.
	for _, row := range want {
		seq := s.apply(store.Changes{Delete: []ledger.Row{row}, Insert: []ledger.Row{row}})
		s.equal("a replaced row", s.stored(row.Key), withSeq(seq, row))
	}
	s.apply(store.Changes{Delete: s.stored(keys...)})
	s.equal("deleted rows", s.stored(keys...), want[:0])

	shared := Claim("shared", "1")
	shared.Members, shared.More = append(shared.Members, ledger.Member{Name: "Shared", Owner: "2", Role: ledger.Owner}), 2
	seq := s.apply(store.Changes{Insert: []ledger.Row{shared}})
	shared.Members, shared.More = shared.Members[:1], 3
	s.equal("a row counts its further members", s.stored("shared"), withSeq(seq, shared))
}

// Keys, owners and the names of records are bytes: no collation may join or reorder them.
func (s suite) testBytes() {
	odd := []string{
		"a", "A", "a ", "a  ", " a", "a\x00", "a\x00\x00", "a\x00b", "\x00", "\x01", "a\xff", "\xff", "\xfe\xff", "\xc3", "é", "e\u0301", "e",
		"1", "01", "1.0", "%", "_", `\`, `\N`, `\x61`, "'", `"`, "{a,b}", "NULL", "a\tb\n", "?",
	}
	keys := append(slices.Clone(odd), noise(store.MaxKey-1)+"a", noise(store.MaxKey-1)+"b")
	var c store.Changes
	var owners []string
	for _, text := range odd {
		c.InsertRecords = append(c.InsertRecords, store.Record{Name: "x" + text, Value: []byte(text)})
		if strings.ToValidUTF8(text, "") == text && !strings.Contains(text, "\x00") { // an owner is text
			owners = append(owners, text)
		}
	}
	owners = append(owners, noise(store.MaxOwner-1)+"a", noise(store.MaxOwner-1)+"b")
	owned := map[string][]string{}
	for i, key := range slices.Backward(keys) {
		owner := owners[(len(owners)-1)-(len(keys)-1-i)%len(owners)]
		member := ledger.Member{Name: noise(store.MaxName * len(key) / store.MaxKey), Owner: owner, Role: ledger.Owner}
		c.Insert = append(c.Insert, ledger.Row{Key: key, Members: []ledger.Member{member}, More: 1})
		c.InsertMembers = append(c.InsertMembers, store.Member{Key: key, Member: member})
		c.InsertEvents = append(c.InsertEvents, store.Event{Key: key, At: 1, ID: 1, Owner: owner, Former: owner, Detail: "{}"})
		owned[owner] = append(owned[owner], key)
	}
	c.InsertRecords = append(c.InsertRecords, store.Record{Name: "x" + noise(254), Value: []byte{0}})
	seq := s.apply(c)
	want := withSeq(seq, c.Insert...)
	for _, row := range want {
		s.equal("Read", s.stored(row.Key), []ledger.Row{row})
	}
	for _, record := range c.InsertRecords {
		_, _, got, err := s.Read(s.Context(), nil, []string{record.Name})
		s.must(err)
		record.Seq = seq
		s.equal("a record", got, []store.Record{record})
	}
	s.read(func(r store.Reader) {
		var paged []ledger.Row
		for in := everything; len(paged) < len(want); in = in.After(paged[len(paged)-1].Key) {
			before := len(paged)
			if s.must(r.Rows(in, 1, into(&paged))); len(paged) == before {
				break
			}
		}
		s.equal("Rows, one by one", paged, want)
		var got []string
		s.must(r.Keys(func(key []byte) error { return into(&got)(string(key)) }))
		s.equal("Keys", slices.Sorted(slices.Values(got)), keysOf(want))

		for owner, keys := range owned {
			slices.Sort(keys)
			got, err := r.Owned(owner, everything, 9)
			s.must(err)
			s.equal("Owned", got, keys)
			events, err := r.EventsOf(owner, everything, 9)
			s.must(err)
			s.equal("EventsOf", len(events), len(keys))
			members, err := r.Members(keys[0], owners)
			s.must(err)
			if len(members) != 1 || members[0].Owner != owner {
				s.Errorf("%.20q has %d further members", keys[0], len(members))
			}
		}
		records, err := r.Records(store.Prefix("x"), 99)
		s.must(err)
		if len(records) != len(c.InsertRecords) || !slices.IsSortedFunc(records, byName) {
			s.Errorf("%d records, or out of order", len(records))
		}
	})
	for i, row := range want {
		s.apply(store.Changes{Delete: []ledger.Row{row}})
		s.equal("the rows after one is deleted", s.stored(keys...), want[i+1:])
	}
}

func byName(a, b store.Record) int { return cmp.Compare(a.Name, b.Name) }

// The sizes pass the 65,535 parameters that a statement may have.
func (s suite) testBatches() {
	const n = 17_001
	var c store.Changes
	var keys store.KeyList
	for i := range n {
		row := Claim(fmt.Sprintf("name%05d", i), fmt.Sprint(i%1000))
		if i%3 == 0 {
			row.Members[0].Name = strings.ToUpper(row.Key)
		}
		if i%1000 == 7 {
			row = waiting(row.Key, ledger.Time(i), 0)
		}
		c.Insert, keys = append(c.Insert, row), keys.Append(row.Key)
	}
	for i := range n / 5 {
		c.InsertMembers = append(c.InsertMembers, store.Member{Key: "name00000", Member: Claim("x", fmt.Sprint(i)).Members[0]})
		c.InsertEvents = append(c.InsertEvents, store.Event{Key: c.Insert[i].Key, At: 1, ID: 1, Detail: "{}"})
	}
	meta, err := Commit(s, s.Store, &c, store.Append{Keys: keys})
	s.must(err)
	want := withSeq(meta.Head.Seq, c.Insert...)
	s.equal("Read", s.stored(keysOf(want)...), want)
	count := func() (counts [4]int) {
		s.must(s.View(s.Context(), func(r store.Reader) error {
			s.must(r.Keys(func([]byte) error { counts[0]++; return nil }))
			s.must(r.Rows(everything, 0, func(ledger.Row) error { counts[1]++; return nil }))
			s.must(r.AllMembers(everything, func(store.Member) error { counts[2]++; return nil }))
			return r.Events(everything, 0, func(store.Event) error { counts[3]++; return nil })
		}))
		return counts
	}
	s.equal("keys, rows, members and events", count(), [4]int{n, n, n / 5, n / 5})

	late := store.Changes{Insert: []ledger.Row{want[n-1]}}
	for i := range 5000 {
		late.Insert = append(late.Insert, Claim(fmt.Sprint("late", i), "1"))
	}
	slices.Reverse(late.Insert)
	_, err = Commit(s, s.Store, &late, store.Append{})
	s.is("a duplicate in a large batch", err, store.ErrConflict)
	stale := slices.Clone(want[:3000])
	stale[1500].Seq--
	_, err = Commit(s, s.Store, &store.Changes{Delete: stale}, store.Append{})
	s.is("a stale row in a large batch", err, store.ErrConflict)

	s.apply(store.Changes{Delete: want[1:], DeleteMembers: c.InsertMembers[1:], DeleteEvents: c.InsertEvents[1:]})
	s.equal("what is left", count(), [4]int{1, 1, 1, 1})
}

func (s suite) testLapsed() {
	pending, redirect, owned := waiting("pending", 1, 0), waiting("redirect", 0, 1), Claim("owned", "1")
	pending.Ticket, redirect.Members[0].Chain, owned.HeldUntil = "t", 7, 1
	lapsed := []ledger.Row{ledger.Blank("blank"), waiting("held", 99, 0), waiting("cooled", 5, 99)}
	seq := s.apply(store.Changes{Insert: append([]ledger.Row{
		pending, redirect, owned, waiting("just", 100, 0), waiting("cooling", 5, 100), waiting("both", 200, 5), waiting("retired", 0, ledger.Never),
	}, lapsed...)})
	s.read(func(r store.Reader) {
		got, err := r.Lapsed(100, 99)
		s.must(err)
		s.equal("Lapsed", byKey(got), withSeq(seq, lapsed...))
		got, err = r.Lapsed(100, 2)
		s.must(err)
		s.equal("the limit", len(got), 2)
	})
}

func byTag(a, b ledger.Member) int {
	return cmp.Or(cmp.Compare(store.Tag(a), store.Tag(b)), cmp.Compare(a.Owner, b.Owner))
}

func sorted[T any](list []T, compare func(a, b T) int) []T {
	return slices.SortedFunc(slices.Values(list), compare)
}

func (s suite) testMembers() {
	sam := []ledger.Member{
		{Name: "Sam", Owner: "2", Role: ledger.Owner, Chain: 5}, {Name: "SAM", Owner: "2", Role: ledger.Attached},
		{Name: "5am", Owner: "", Role: ledger.Owner}, {Name: "Sam", Owner: "3", Role: ledger.Owner}, {Name: "Sam", Owner: "3", Role: ledger.Left},
	}
	c := store.Changes{Insert: []ledger.Row{Claim("a", "2"), Claim("sam", "1"), Claim("tom", "2"), Claim("z", "2")}}
	for _, m := range sam {
		c.InsertMembers = append(c.InsertMembers, store.Member{Key: "sam", Member: m})
	}
	tom := store.Member{Key: "tom", Member: sam[0]}
	c.InsertMembers = append(c.InsertMembers, tom)
	s.apply(c)
	s.read(func(r store.Reader) {
		for _, c := range []struct {
			owners []string
			want   []ledger.Member
		}{{[]string{"2"}, sam[:2]}, {[]string{""}, sam[2:3]}, {[]string{"3", "", "4"}, sam[2:]}, {[]string{"1"}, nil}, {nil, nil}} {
			got, err := r.Members("sam", c.owners)
			s.must(err)
			s.equal(fmt.Sprintf("Members of %q", c.owners), sorted(got, byTag), sorted(c.want, byTag))
		}
		tag := store.Tag(sam[0])
		for in, want := range map[store.Range][]ledger.Member{
			everything: sam, store.Prefix(tag[:store.TagRole]): sam[:4], store.Prefix(tag[:store.TagFolded]): {sam[0], sam[1], sam[3]},
			store.Prefix(tag): {sam[0], sam[3]},
		} {
			got, err := r.Tagged("sam", in, 9)
			s.must(err)
			s.equal("Tagged", sorted(got, byTag), sorted(want, byTag))
			first, err := r.Tagged("sam", in, 2)
			s.must(err)
			if want = sorted(want, byTag); len(first) != 2 || store.Tag(first[0]) != store.Tag(want[0]) || store.Tag(first[1]) != store.Tag(want[1]) {
				s.Errorf("the first two by tag are %v", first)
			}
		}
		for _, c := range []struct {
			in    store.Range
			limit int
			want  string
		}{{everything, 9, "a sam tom z"}, {everything, 3, "a sam tom"}, {everything.After("a"), 2, "sam tom"}, {store.Range{From: "sam", To: "tom"}, 9, "sam"}} {
			got, err := r.Owned("2", c.in, c.limit)
			s.must(err)
			s.equal("Owned", got, strings.Fields(c.want))
		}
	})
	left := func(in store.Range) (members []store.Member) {
		s.must(s.View(s.Context(), func(r store.Reader) error { return r.AllMembers(in, into(&members)) }))
		return members
	}
	s.equal("AllMembers", left(everything.After("sam")), []store.Member{tom})
	s.apply(store.Changes{DeleteMembers: c.InsertMembers[:4]})
	s.equal("after DeleteMembers", left(store.Prefix("s")), c.InsertMembers[4:5])
	s.apply(store.Changes{DropMembers: []string{"sam", "z"}, InsertMembers: c.InsertMembers[:1]})
	s.equal("after DropMembers", left(store.Prefix("s")), c.InsertMembers[:1])
	s.equal("another key's", left(store.Prefix("t")), []store.Member{tom})
}

func (s suite) testPartitions() {
	var want []string
	for i := range 2*store.OwnerPartitions + 1 {
		key := fmt.Sprintf("%03d", i*37%1000)
		want = append(want, key)
		s.apply(store.Changes{Insert: []ledger.Row{{Key: key, Members: []ledger.Member{{Name: key, Owner: "a", Role: ledger.Owner}}}}})
	}
	slices.Sort(want)
	s.read(func(r store.Reader) {
		for _, limit := range []int{1, 5, len(want) - 1} {
			got, err := r.Owned("a", everything.After(want[0]), limit)
			s.must(err)
			s.equal("Owned", got, want[1:1+limit])
		}
	})
}

func (s suite) testRecords() {
	records := []store.Record{
		{Name: "part/0", Value: []byte(noise(1 << 20))}, {Name: "part/1", Value: []byte("\x00\xff")}, {Name: "part/2", Value: []byte(" ")},
		{Name: "part0", Value: []byte("beside")}, {Name: store.ReadersRecord, Value: []byte("\x00list")},
	}
	meta, err := Commit(s, s.Store, &store.Changes{InsertRecords: records}, store.Append{})
	s.must(err)
	for i := range records {
		records[i].Seq = meta.Head.Seq
	}
	polled, _, err := s.Poll(s.Context(), meta.Head.Seq)
	s.must(err)
	read, _, got, err := s.Read(s.Context(), []string{"part0"}, []string{"part0", "absent", "part/1"})
	s.must(err)
	s.equal("Read", sorted(got, byName), []store.Record{records[1], records[3]})
	s.equal("the readers of Write, Poll and Read", [][]byte{meta.Readers, polled.Readers, read.Readers}, slices.Repeat([][]byte{records[4].Value}, 3))
	s.read(func(r store.Reader) {
		meta, err := r.Meta()
		s.must(err)
		s.equal("the readers", meta.Readers, records[4].Value)
		for limit, want := range map[int][]store.Record{0: records[:3], 2: records[:2], 9: records[:3]} {
			got, err := r.Records(store.Prefix("part/"), limit)
			s.must(err)
			s.equal(fmt.Sprint("Records up to ", limit), got, want)
		}
	})

	again := store.Record{Name: "part/1", Value: []byte("again")}
	meta, err = Commit(s, s.Store, &store.Changes{
		DeleteRecords: records[4:], DropRecords: []store.Range{store.Prefix("part/"), store.Prefix("none")}, InsertRecords: []store.Record{again},
	}, store.Append{})
	s.must(err)
	again.Seq = meta.Head.Seq
	s.equal("no readers", len(meta.Readers)+len(s.meta().Readers), 0)
	s.read(func(r store.Reader) {
		got, err := r.Records(everything.After("catalog"), 0)
		s.must(err)
		s.equal("after dropping", got, []store.Record{again, records[3]})
	})
}

func byEvent(a, b store.Event) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.At, b.At), cmp.Compare(a.ID, b.ID))
}

func (s suite) testEvents() {
	e := []store.Event{
		{Key: "a", At: 10, ID: math.MaxInt64 - 1, Owner: "1", Detail: `{"note":  "é\u0000 🦆", "a":1}`},
		{Key: "a", At: 20, ID: 1, Owner: "2", Former: "1", Detail: "{}"},
		{Key: "a", At: 20, ID: 2, Owner: "1", Former: "1", Detail: "{}"},
		{Key: "a", At: 30, ID: 1, Detail: "{}"},
		{Key: "b", At: 10, ID: 1, Generation: 1 << 40, Owner: "1", Detail: `"` + strings.Repeat("n", 5*store.MaxName) + `"`},
	}
	s.apply(store.Changes{InsertEvents: []store.Event{e[3], e[1], e[0]}})
	s.apply(store.Changes{InsertEvents: []store.Event{e[4], {Key: "a", At: 30, ID: 1, Owner: "late", Detail: "{}"}, e[2]}})
	s.read(func(r store.Reader) {
		check := func(what string, want ...store.Event) func([]store.Event, error) {
			return func(got []store.Event, err error) {
				s.Helper()
				if s.must(err); what != "History" {
					got = sorted(got, byEvent)
				}
				s.equal(what, got, want)
			}
		}
		check("History", e[3], e[2], e[1], e[0])(r.History("a", ledger.Never, 0, 9))
		check("History", e[3], e[2])(r.History("a", ledger.Never, math.MaxInt64, 2))
		check("History", e[1], e[0])(r.History("a", 20, 2, 9))
		check("History")(r.History("a", 10, 0, 9))
		check("EventsOf", e[0], e[1], e[2], e[4])(r.EventsOf("1", everything, 9))
		check("EventsOf in a range", e[4])(r.EventsOf("1", everything.After("a"), 9))
		check("Expired", e[0], e[1], e[2])(r.Expired(0, 30, 9))
		check("Expired in a generation", e[4])(r.Expired(1<<40, 30, 9))

		some, err := r.EventsOf("1", everything, 3)
		s.must(err)
		old, err := r.Expired(0, 30, 2)
		s.must(err)
		s.equal("the limits", [2]int{len(some), len(old)}, [2]int{3, 2})
		var all, page []store.Event
		err = r.Events(everything, 0, into(&all))
		check("Events", e...)(all, err)
		s.must(r.Events(everything, 4, into(&page)))
		check("a page of Events", e[:4]...)(page, nil)
	})
	erased := e[1]
	erased.Former = ""
	s.apply(store.Changes{DeleteEvents: append(e[:2:2], e[3], store.Event{Key: "absent"}), InsertEvents: []store.Event{erased}})
	var left []store.Event
	s.must(s.View(s.Context(), func(r store.Reader) error { return r.Events(everything, 0, into(&left)) }))
	s.equal("after DeleteEvents", sorted(left, byEvent), []store.Event{erased, e[2], e[4]})
}
