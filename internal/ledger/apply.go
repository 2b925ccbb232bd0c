package ledger

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// The refusals of Apply.
var (
	ErrTaken    = errors.New("the name is taken")
	ErrNotFound = errors.New("the name is nobody's")
	ErrNotOwner = errors.New("the name is somebody else's")
	ErrAttached = errors.New("the name belongs to a row of the attached table: change it there")
)

// Kind is the type of an operation.
type Kind int8

// The operations.
const (
	Claim Kind = iota + 1
	Hold
	Release
	Rename
	Forget
	Transfer
)

// Op is one request to change names.
type Op struct {
	Kind   Kind
	Owner  string
	Name   string        // the spelling to store, for Claim, Hold and Rename
	HeldBy string        // Claim may take over this owner's hold
	To     string        // the owner to whom Transfer gives the name
	For    time.Duration // the length of a Hold
	Force  bool          // Release starts no cooldown, and ends one that runs
	Chain  int64         // a number that no member has, for a first Rename
	// Granted marks a write that was accepted earlier, and must now take effect. If an import has given the new name
	// to somebody else meanwhile, they share it.
	Granted bool
}

// Outcome tells what an operation left behind.
type Outcome struct {
	Name      string
	State     State
	Changed   bool // false for a repeat, and for a hold that was only renewed
	HeldUntil Time
	FreeAt    Time // of the name that was given up
	Released  int  // by Forget
}

// Apply decides op. It takes the row of the name; for Rename those of the old name and the new; for Forget all that
// mention the owner. It returns the rows to store, in order, and none with an error.
func Apply(op Op, rows []Row, now Time, cooldown time.Duration) (Outcome, []Row, error) {
	m := moment{now, cooldown}
	switch op.Kind {
	case Claim:
		return m.claim(op, rows[0])
	case Hold:
		return m.hold(op, rows[0])
	case Release:
		if op.Force {
			return m.free(op, rows[0])
		}
		return m.release(op, rows[0])
	case Rename:
		return m.rename(op, rows[0], rows[1])
	case Forget:
		return m.forget(op, rows)
	case Transfer:
		return m.transfer(op, rows[0])
	}
	panic("ledger: unknown operation")
}

type moment struct {
	now      Time
	cooldown time.Duration
}

func (m moment) claim(op Op, row Row) (Outcome, []Row, error) {
	if own, ok := row.current(op.Owner, m.now); ok && own.Owns() {
		return Outcome{Name: own.Name, State: Claimed}, nil, nil
	}
	takesOver := row.State(m.now) == Held && row.OpenTo(op.HeldBy, m.now)
	member := Member{Name: op.Name, Owner: op.Owner, Role: Owner}
	won := Row{Key: row.Key, Members: []Member{member}}
	if !takesOver && !row.OpenTo(op.Owner, m.now) {
		if !op.Granted {
			return Outcome{}, nil, ErrTaken
		}
		won, _ = Adopt(row, []Entry{{Member: member}}, m.now, nil)
	}
	return Outcome{Name: op.Name, State: Claimed, Changed: true}, []Row{won}, nil
}

// hold never weakens a row: a claim stays a claim, a longer hold stays longer, and a cooldown resumes afterwards.
func (m moment) hold(op Op, row Row) (Outcome, []Row, error) {
	state := row.State(m.now)
	own, ok := row.current(op.Owner, m.now)
	switch {
	case state == Free:
		own = Member{Name: op.Name, Owner: op.Owner, Role: Waiting}
		if row.Exists() && row.Members[0].Owner == op.Owner {
			own.Chain = row.Members[0].Chain
		}
		row = Row{Key: row.Key, Members: []Member{own}}
	case !ok:
		return Outcome{}, nil, ErrTaken
	case state == Claimed:
		return Outcome{Name: own.Name, State: Claimed}, nil, nil
	}
	row.HeldUntil = max(row.HeldUntil, m.now.Add(op.For))
	return Outcome{Name: own.Name, State: Held, Changed: state != Held, HeldUntil: row.HeldUntil}, []Row{row}, nil
}

func (m moment) release(op Op, row Row) (Outcome, []Row, error) {
	own, ok := row.current(op.Owner, m.now)
	switch {
	case row.has(attachedTo(op.Owner)):
		return Outcome{}, nil, ErrAttached
	case ok && own.Owns():
		row = m.leave(row, ownedBy(op.Owner), 0)
	case ok && row.State(m.now) == Held:
		row.HeldUntil = m.longAgo()
	default:
		gone, err := m.departed(row, op.Owner)
		return m.gaveUp(gone.Name, row, false), nil, err
	}
	return m.gaveUp(own.Name, row, true), []Row{row}, nil
}

// free is an operator's release, after which nothing cools. It frees the name only from the owner that it was told, or
// with none from no owner or holder, so that a repeat cannot take the name from whoever came next.
func (m moment) free(op Op, row Row) (Outcome, []Row, error) {
	state, current := row.State(m.now), row.Current(m.now)
	own := slices.IndexFunc(current, ownedBy(op.Owner))
	if op.Owner == "" && state == Cooling {
		own = 0
	}
	switch {
	case row.has(attachedTo(op.Owner)), op.Owner == "" && own < 0 && state == Claimed && current[0].Role == Attached:
		return Outcome{}, nil, ErrAttached
	case own >= 0:
		if row = m.leave(row, ownedBy(op.Owner), 0); !row.owned() {
			row = Blank(row.Key)
			row.CoolingUntil = m.now
		}
		return m.gaveUp(current[own].Name, row, true), []Row{row}, nil
	case state == Free && !m.remembers(row):
		return Outcome{}, nil, ErrNotFound
	case state == Free, op.Owner != "" && row.Mentions(op.Owner):
		return m.gaveUp("", row, false), nil, nil
	}
	return Outcome{}, nil, ErrNotOwner
}

func (m moment) rename(op Op, from, to Row) (Outcome, []Row, error) {
	own, ok := from.current(op.Owner, m.now)
	switch {
	case from.has(attachedTo(op.Owner)):
		return Outcome{}, nil, ErrAttached
	case !ok || !own.Owns():
		return m.renamedBefore(op, from, to)
	case from.Key == to.Key:
		return respell(op, from, own)
	}
	out, won, err := m.claim(op, to)
	if err != nil {
		return Outcome{}, nil, err
	}
	if len(won) > 0 {
		to = won[0]
	}
	from, to = Move(from, to, op.Owner, op.Chain, m.now, m.cooldown)
	out.Changed, out.FreeAt = true, from.FreeAt()
	return out, []Row{to, from}, nil
}

// renamedBefore answers a rename whose old name is not the caller's: it is a repeat or a mistake.
func (m moment) renamedBefore(op Op, from, to Row) (Outcome, []Row, error) {
	if _, err := m.departed(from, op.Owner); err != nil {
		return Outcome{}, nil, err
	}
	if own, ok := to.current(op.Owner, m.now); ok && own.Owns() {
		return Outcome{Name: own.Name, State: Claimed, FreeAt: from.FreeAt()}, nil, nil
	}
	return Outcome{}, nil, ErrNotFound
}

func respell(op Op, row Row, own Member) (Outcome, []Row, error) {
	out := Outcome{Name: op.Name, State: Claimed, FreeAt: Never}
	respelt := Member{op.Name, op.Owner, Owner, own.Chain}
	if row.has(func(x Member) bool { return x.Owns() && x.Owner == op.Owner && x.Name == op.Name }) {
		return out, nil, nil
	}
	// Owners who share a key are told apart only by their spellings.
	if !op.Granted && row.has(func(x Member) bool { return x.Owns() && x.Owner != op.Owner && strings.EqualFold(x.Name, op.Name) }) {
		return Outcome{}, nil, ErrTaken
	}
	row.Members = slices.Clone(row.Members)
	row.Members[slices.Index(row.Members, own)] = respelt
	// An import may have brought the spelling, without its owner, since the write was granted.
	row = row.with(row.without(func(x Member) bool { return x.Role == Owner && x.Owner == "" && x.Name == op.Name }))
	out.Changed = true
	return out, []Row{row}, nil
}

func (m moment) forget(op Op, rows []Row) (out Outcome, changed []Row, err error) {
	for _, row := range rows {
		if row.has(attachedTo(op.Owner)) {
			return Outcome{}, nil, ErrAttached
		}
		if !row.has(ownedBy(op.Owner)) {
			continue
		}
		if own, ok := row.current(op.Owner, m.now); ok && own.Owns() {
			row = m.leave(row, ownedBy(op.Owner), 0)
			out.Released++
		} else if ok && row.State(m.now) == Held {
			row.HeldUntil = m.longAgo()
			out.Released++
		}
		members := row.without(ownedBy(op.Owner))
		if row.Members[0].Owner == op.Owner {
			members = append(members, Member{Role: Waiting})
		}
		changed = append(changed, row.with(members))
	}
	out.Changed = len(changed) > 0
	return out, changed, nil
}

// transfer changes the owner in place, so that the name is never free. The old owner's redirects no longer lead to it.
func (m moment) transfer(op Op, row Row) (Outcome, []Row, error) {
	own, ok := row.current(op.Owner, m.now)
	theirs, given := row.current(op.To, m.now)
	given = given && theirs.Owns()
	switch {
	case row.has(attachedTo(op.Owner)):
		return Outcome{}, nil, ErrAttached
	case given && (!ok || op.To == op.Owner):
		return Outcome{Name: theirs.Name, State: Claimed}, nil, nil
	case !row.owned():
		return Outcome{}, nil, ErrNotFound
	case !ok:
		return Outcome{}, nil, ErrNotOwner
	}
	members := row.without(ownedBy(op.Owner))
	if !given {
		theirs = Member{Name: own.Name, Owner: op.To, Role: Owner}
		members = append(members, theirs)
	}
	return Outcome{Name: theirs.Name, State: Claimed, Changed: true}, []Row{row.with(members)}, nil
}

// leave takes the matching owners off a key, and leaves a redirect unless chain is zero. The last to leave starts the
// cooldown.
func (m moment) leave(row Row, match func(Member) bool, chain int64) Row {
	members := slices.Clone(row.Members)
	first := -1
	for i, x := range members {
		if x.Owns() && match(x) {
			members[i].Role, members[i].Chain = Left, chain
			if first < 0 {
				first = i
			}
		}
	}
	if first >= 0 && !slices.ContainsFunc(members, Member.Owns) {
		members[first].Role = Waiting
		row.CoolingUntil = m.now.Add(m.cooldown)
	}
	return row.with(members)
}

// departed finds the trace of owner's earlier release of the key, or else says whose the key is.
func (m moment) departed(row Row, owner string) (Member, error) {
	if i := slices.IndexFunc(row.Members, ownedBy(owner)); i >= 0 {
		if m.remembers(row) {
			return row.Members[i], nil
		}
		return Member{}, ErrNotFound
	}
	if state := row.State(m.now); state == Free || state == Cooling && row.Members[0].Owner == "" {
		return Member{}, ErrNotFound
	}
	return Member{}, ErrNotOwner
}

func (m moment) remembers(row Row) bool {
	return row.owned() || row.CoolingUntil > m.now.Add(-RepeatWindow)
}

// longAgo ends a hold so that a step of the clock cannot revive it, and the sweep finds it in a minute.
func (m moment) longAgo() Time { return m.now.Add(time.Minute - RepeatWindow) }

func (m moment) gaveUp(name string, row Row, changed bool) Outcome {
	out := Outcome{Name: name, State: row.State(m.now), Changed: changed, FreeAt: row.FreeAt()}
	if changed {
		out.FreeAt = max(out.FreeAt, m.now)
	}
	return out
}

func ownedBy(owner string) func(Member) bool {
	return func(x Member) bool { return x.Owner == owner }
}

func attachedTo(owner string) func(Member) bool {
	return func(x Member) bool { return x.Owner == owner && x.Role == Attached }
}
