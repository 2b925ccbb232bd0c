package ledger

import (
	"cmp"
	"slices"
	"time"
)

// Entry is a name that exists already, outside this row: in an imported file, in the application's table, or under
// other rules. Its Role is Owner or Attached, Waiting for a hold, cooldown or redirect, or Left.
type Entry struct {
	Member
	HeldUntil, CoolingUntil Time
}

// Verdict is what became of an Entry.
type Verdict int8

// The verdicts of Adopt.
const (
	Added     Verdict = iota // the key was free, or the entry gave its name an owner
	Displaced                // added, at the cost of somebody's hold or cooldown
	Present                  // the row had it already
	Shared                   // added beside other owners of the key
	Outranked                // a hold or cooldown that was dropped, since the key is taken
)

// End is when the entry stops keeping its key.
func (e Entry) End() Time {
	if e.Owns() {
		return Never
	}
	return max(e.HeldUntil, e.CoolingUntil)
}

// Entries returns what must be carried over for the loaded members to live on elsewhere.
func (r Row) Entries(now Time) []Entry {
	entries := make([]Entry, 0, len(r.Members))
	for _, m := range r.Members {
		e := Entry{Member: m}
		if m.Role == Waiting && now < r.HeldUntil {
			e.HeldUntil = r.HeldUntil
		}
		if m.Role == Waiting && now < r.CoolingUntil {
			e.CoolingUntil = r.CoolingUntil
		}
		if m.Role != Waiting || m.Chain != 0 || e.End() != 0 {
			entries = append(entries, e)
		}
	}
	return entries
}

// Adopt brings entries into a row, in order, and appends their verdicts. No rule refuses them, and no owner loses the
// key: owners share it, and displace holds and cooldowns.
func Adopt(row Row, entries []Entry, now Time, verdicts []Verdict) (Row, []Verdict) {
	for i, e := range entries {
		left := slices.IndexFunc(entries[i:], func(e Entry) bool { return e.Role != Left })
		if row.owned() || left < 0 {
			return share(row, entries[i:], verdicts)
		}
		if left > 0 { // they wait for the others, any of whom may start the row afresh
			row, later := Adopt(row, entries[i+left:], now, nil)
			row, verdicts = share(row, entries[i:i+left], verdicts)
			return row, append(verdicts, later...)
		}
		adopted := Row{Key: row.Key, Members: []Member{e.Member}, HeldUntil: e.HeldUntil, CoolingUntil: e.CoolingUntil}
		verdict := Added
		switch {
		case row.Exists() && (row.Equal(adopted) || slices.Equal(row.Entries(now), []Entry{e})):
			verdict = Present
		case e.End() == 0 && row.State(now) != Free:
			verdict = Outranked
		case row.State(now) == Free:
			row = adopted
		case e.Owns():
			if _, own := row.current(e.Owner, now); !own {
				verdict = Displaced
			}
			row = adopted
		default:
			verdict = Outranked
		}
		verdicts = append(verdicts, verdict)
	}
	return row, verdicts
}

// share adopts entries that cannot take a row over. Old data may give one key very many, hence the maps.
func share(row Row, entries []Entry, verdicts []Verdict) (Row, []Verdict) {
	if !row.Exists() {
		row = Blank(row.Key)
	}
	members := slices.Clone(row.Members)
	place := map[Member]int{}  // by name and owner
	spelt := map[string]bool{} // the owners' spellings
	for i, m := range members {
		place[Member{Name: m.Name, Owner: m.Owner}] = i
		spelt[m.Name] = spelt[m.Name] || m.Owns()
	}
	for _, e := range entries {
		id, ownerless := Member{Name: e.Name, Owner: e.Owner}, Member{Name: e.Name}
		same, known := place[id]
		orphan, orphaned := place[ownerless]
		verdict := Shared
		switch {
		case e.Role == Left && known:
			verdicts = append(verdicts, Present)
			continue
		case e.Role == Left:
			place[id], members = len(members), append(members, e.Member)
			verdicts = append(verdicts, Added)
			continue
		case !e.Owns():
			verdicts = append(verdicts, Outranked)
			continue
		case known && members[same].Owns():
			members[same].Role = max(members[same].Role, e.Role)
			verdict = Present
		case e.Owner == "" && spelt[e.Name]:
			verdict = Present
		case known:
			members[same] = e.Member
		case orphaned && members[orphan].Role == Owner:
			members[orphan], place[id] = e.Member, orphan
			delete(place, ownerless)
			verdict = Added
		default:
			place[id] = len(members)
			members = append(members, e.Member)
		}
		spelt[e.Name] = true
		verdicts = append(verdicts, verdict)
	}
	return row.with(members), verdicts
}

// Depart takes the matching owners off a key, attached ones too, as a release would.
func Depart(row Row, match func(Member) bool, now Time, cooldown time.Duration) Row {
	return moment{now, cooldown}.leave(row, match, 0)
}

// Move takes an owner off one key, and leaves a redirect to the other, which the owner has already. Fresh is a number
// that no member has as its Chain.
func Move(from, to Row, owner string, fresh int64, now Time, cooldown time.Duration) (Row, Row) {
	old, _ := from.current(owner, now)
	next, _ := to.current(owner, now)
	chain := cmp.Or(next.Chain, old.Chain, fresh)
	to.Members = slices.Clone(to.Members)
	to.Members[slices.Index(to.Members, next)].Chain = chain
	return moment{now, cooldown}.leave(from, ownedBy(owner), chain), to
}

// Merge brings entries from other rules into a row. It is Adopt, except that of holds and cooldowns the longest stays,
// and that no redirect is lost: its old name would lead to whoever has won the key.
func Merge(row Row, entries []Entry, now Time) Row {
	entries = slices.Concat(row.Entries(0), entries)
	slices.SortStableFunc(entries, ByRank)
	kept := entries[:1]
	for _, e := range entries[1:] {
		if e.Role == Waiting && e.Chain != 0 {
			e.Role = Left
		}
		if e.Role != Waiting {
			kept = append(kept, e)
		}
	}
	merged, _ := Adopt(Row{Key: row.Key}, kept, now, nil)
	merged.More = row.More
	return merged
}

// ByRank orders entries by how long they keep their key, owners first.
func ByRank(a, b Entry) int {
	return cmp.Or(cmp.Compare(b.End(), a.End()), cmp.Compare(max(a.Role, Attached), max(b.Role, Attached)))
}

// Unmerge undoes Merge, for the entries that the row has.
func Unmerge(row Row, entries []Entry) Row {
	gone := map[Member]bool{}
	for _, e := range entries {
		if e.Name != "" || e.End() >= row.FreeAt() { // erased names differ only in their ends
			gone[identify(e.Member)] = true
		}
	}
	members := row.without(func(m Member) bool { return gone[identify(m)] })
	if row.Exists() && !slices.ContainsFunc(members, func(m Member) bool { return m.Role != Left }) {
		members, row.HeldUntil, row.CoolingUntil = append(members, Member{Role: Waiting}), 0, 0
	}
	return row.with(members)
}

// identify returns what tells a member from the others of its key, whichever of them comes first.
func identify(m Member) Member {
	if m.Owns() {
		return Member{Name: m.Name, Owner: m.Owner, Role: Owner}
	}
	return Member{Name: m.Name, Owner: m.Owner, Role: Left}
}

// Sweep returns what must stay of a lapsed row that has all its members loaded: nothing, unless one is a redirect.
func Sweep(row Row) Row {
	members := row.without(func(m Member) bool { return m.Name == "" })
	i := slices.IndexFunc(members, func(m Member) bool { return m.Chain != 0 })
	if i < 0 {
		return Row{Key: row.Key}
	}
	for j := range members {
		members[j].Role = Left
	}
	members[i].Role = Waiting
	return row.with(members)
}
