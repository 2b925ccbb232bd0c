// Package ledger decides the life of a name. It is pure: the caller brings the rows and the database's clock, and
// stores the rows that come back. No function changes a row that it is given.
package ledger

import (
	"math"
	"slices"
	"time"
)

// Time is a moment on the database's clock, in milliseconds since 1970. Zero stands for none.
type Time int64

// Never is the end of a cooldown that does not end.
const Never Time = math.MaxInt64

// RepeatWindow is how long a row outlives its cooldown, so that a repeated release is known for one even where the
// cooldown is short.
const RepeatWindow = time.Hour

// Add returns t+d. The longest duration means for ever.
func (t Time) Add(d time.Duration) Time {
	if d == math.MaxInt64 {
		return Never
	}
	return t + Time(d.Milliseconds())
}

// Std returns t in UTC, or the zero time for none and for Never.
func (t Time) Std() time.Time {
	if t == 0 || t == Never {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// At is the inverse of Time.Std.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Role is a member's tie to a key. The numbers are stored.
type Role int8

// The roles, in the order in which a row lists its members.
const (
	Owner    Role = 1 // claimed or imported the name
	Attached Role = 2 // has the name in the application's own table, which alone can take it away
	Waiting  Role = 3 // holds the key, or was the last to leave it; only in a row that nobody owns
	Left     Role = 4 // released a key that others shared; kept so that the release can be repeated
)

// Member is one spelling of a key, and whose it is. Both are empty once erased; an imported name may lack an owner.
type Member struct {
	Name  string
	Owner string
	Role  Role
	// Chain ties the names that an owner had in turn. It is zero until the first rename. On a member that no longer
	// owns the key, it makes a redirect to the owner's name with the same Chain.
	Chain int64
}

// Owns reports whether the member has the name for good.
func (m Member) Owns() bool { return m.Role <= Attached }

// Row is what is known of one key. A row without members is one that is not stored.
//
// Only old data gives a key several owners, and then maybe very many. So a row may be loaded in part: an operation
// needs the first member, the members of the owners that it names, and one other owner if there is any.
//
// The ledger never deletes a row: it lets the row lapse, for the sweep to remove. So every change that a reader can
// see leaves a Seq behind.
type Row struct {
	Key          string
	Members      []Member // the first owns or waits
	More         int64    // stored members that are not loaded; a row that starts afresh has none
	HeldUntil    Time
	CoolingUntil Time
	Ticket       string // of the open transaction whose writes wait to change the row
	Seq          int64  // the log entry of the last change; set by the store
}

// State is what a key is to the public at one moment.
type State string

// The states of a key. All but Free mean taken.
const (
	Free    State = "free"
	Held    State = "held"
	Claimed State = "claimed"
	Cooling State = "cooling"
)

// Exists reports whether the row is stored, lapsed or not.
func (r Row) Exists() bool { return len(r.Members) > 0 }

func (r Row) owned() bool { return r.Exists() && r.Members[0].Owns() }

// State returns the row's state at now.
func (r Row) State(now Time) State {
	switch {
	case r.owned():
		return Claimed
	case now < r.HeldUntil:
		return Held
	case now < r.CoolingUntil:
		return Cooling
	}
	return Free
}

// FreeAt returns when the key becomes, or became, free if nobody acts.
func (r Row) FreeAt() Time {
	if r.owned() {
		return Never
	}
	return max(r.HeldUntil, r.CoolingUntil)
}

// Current returns the members that have the key at now: its owners, its holder, or the last owner while it cools.
func (r Row) Current(now Time) []Member {
	if r.State(now) == Free {
		return nil
	}
	n := 1
	for n < len(r.Members) && r.Members[n].Owns() {
		n++
	}
	return r.Members[:n:n]
}

// OpenTo reports whether owner could claim the key at now. The empty owner stands for the public.
func (r Row) OpenTo(owner string, now Time) bool {
	_, has := r.current(owner, now)
	return has || r.State(now) == Free && r.Ticket == ""
}

func (r Row) current(owner string, now Time) (Member, bool) {
	for _, m := range r.Current(now) {
		if m.Owner == owner && owner != "" {
			return m, true
		}
	}
	return Member{}, false
}

// Equal reports whether both rows say the same, whenever they were written.
func (r Row) Equal(other Row) bool {
	return r.HeldUntil == other.HeldUntil && r.CoolingUntil == other.CoolingUntil && r.Ticket == other.Ticket &&
		r.More == other.More && slices.Equal(r.Members, other.Members)
}

// Mentions reports whether any loaded member is the owner's.
func (r Row) Mentions(owner string) bool { return r.has(ownedBy(owner)) }

// Reveal returns the row with further members loaded.
func (r Row) Reveal(members []Member) Row {
	if len(members) == 0 {
		return r
	}
	r.More -= int64(len(members))
	return r.with(slices.Concat(r.Members, members))
}

// Blank returns a row that exists, is free, and tells of nobody.
func Blank(key string) Row { return Row{Key: key, Members: []Member{{Role: Waiting}}} }

func (r Row) has(match func(Member) bool) bool { return slices.ContainsFunc(r.Members, match) }

// with returns the row with these members, owners first.
func (r Row) with(members []Member) Row {
	slices.SortStableFunc(members, func(a, b Member) int { return int(max(a.Role, Attached) - max(b.Role, Attached)) })
	if r.Members = members; len(members) > 1 && members[len(members)-1].Role == Left {
		// Two traces of one spelling and owner would be one stored row.
		seen := map[[2]string]bool{}
		r.Members = slices.DeleteFunc(members, func(m Member) bool {
			id := [2]string{m.Name, m.Owner}
			twin := m.Role == Left && seen[id]
			seen[id] = seen[id] || m.Role == Left
			return twin
		})
	}
	return r
}

// without returns a copy of the members that do not match.
func (r Row) without(match func(Member) bool) []Member {
	return slices.DeleteFunc(slices.Clone(r.Members), match)
}
