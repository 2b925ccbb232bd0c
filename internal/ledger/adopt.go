package ledger

import (
	"slices"
	"time"
)

// Entry is a name that exists already, outside this row: in an imported file, in the application's table, or under
// other rules. Its Role is Owner or Attached, or Waiting for a hold or cooldown.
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

// Entries returns what must be carried over for the row to live on elsewhere.
func (r Row) Entries(now Time) []Entry {
	current := r.Current(now)
	entries := make([]Entry, len(current))
	for i, m := range current {
		entries[i].Member = m
		if now < r.HeldUntil {
			entries[i].HeldUntil = r.HeldUntil
		}
		if now < r.CoolingUntil {
			entries[i].CoolingUntil = r.CoolingUntil
		}
	}
	return entries
}

// Adopt brings entries into a row, in order, and appends their verdicts. No rule refuses them, and no owner loses the
// key: owners share it, and displace holds and cooldowns.
func Adopt(row Row, entries []Entry, now Time, verdicts []Verdict) (Row, []Verdict) {
	for i, e := range entries {
		if row.owned() {
			return share(row, entries[i:], verdicts)
		}
		adopted := Row{Key: row.Key, Members: []Member{e.Member}, HeldUntil: e.HeldUntil, CoolingUntil: e.CoolingUntil}
		verdict := Added
		switch {
		case row.Exists() && (row.Equal(adopted) || slices.Equal(row.Entries(now), []Entry{e})):
			verdict = Present
		case row.State(now) == Free:
			row = adopted
		case e.Owns():
			if !row.OpenTo(e.Owner, now) {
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

// share adopts entries into a row that has an owner. Old data may give one key very many, hence the maps.
func share(row Row, entries []Entry, verdicts []Verdict) (Row, []Verdict) {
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
	return moment{now, cooldown}.leave(row, match)
}
