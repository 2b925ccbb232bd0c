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
)

// Op is one request to change names.
type Op struct {
	Kind   Kind
	Owner  string
	Name   string        // the spelling to store, for Claim, Hold and Rename
	HeldBy string        // Claim may take over this owner's hold
	For    time.Duration // the length of a Hold
	Force  bool          // Release frees the key at once, whoever has it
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
			return m.free(rows[0])
		}
		return m.release(op, rows[0])
	case Rename:
		return m.rename(op, rows[0], rows[1])
	case Forget:
		return m.forget(op, rows)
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
	if !takesOver && !row.OpenTo(op.Owner, m.now) {
		return Outcome{}, nil, ErrTaken
	}
	won := Row{Key: row.Key, Members: []Member{{op.Name, op.Owner, Owner}}}
	return Outcome{Name: op.Name, State: Claimed, Changed: true}, []Row{won}, nil
}

// hold never weakens a row: a claim stays a claim, a longer hold stays longer, and a cooldown resumes afterwards.
func (m moment) hold(op Op, row Row) (Outcome, []Row, error) {
	state := row.State(m.now)
	own, ok := row.current(op.Owner, m.now)
	switch {
	case state == Free:
		row = Row{Key: row.Key, Members: []Member{{op.Name, op.Owner, Waiting}}}
		own = row.Members[0]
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
		row = m.leave(row, ownedBy(op.Owner))
	case ok && row.State(m.now) == Held:
		row.HeldUntil = m.longAgo()
	default:
		gone, err := m.departed(row, op.Owner)
		return m.gaveUp(gone.Name, row, false), nil, err
	}
	return m.gaveUp(own.Name, row, true), []Row{row}, nil
}

// free is an operator's release: everybody goes, and nothing cools.
func (m moment) free(row Row) (Outcome, []Row, error) {
	switch {
	case row.has(func(x Member) bool { return x.Role == Attached }):
		return Outcome{}, nil, ErrAttached
	case row.State(m.now) != Free:
		freed := Row{Key: row.Key, Members: []Member{{Role: Waiting}}, CoolingUntil: m.now}
		return m.gaveUp(row.Members[0].Name, freed, true), []Row{freed}, nil
	case m.remembers(row):
		return m.gaveUp("", row, false), nil, nil
	}
	return Outcome{}, nil, ErrNotFound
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
	from = m.leave(from, ownedBy(op.Owner))
	out.Changed, out.FreeAt = true, from.FreeAt()
	return out, append(won, from), nil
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
	respelt := Member{op.Name, op.Owner, Owner}
	if slices.Contains(row.Members, respelt) {
		return out, nil, nil
	}
	// Owners who share a key are told apart only by their spellings.
	if row.has(func(x Member) bool { return x.Owns() && x.Owner != op.Owner && strings.EqualFold(x.Name, op.Name) }) {
		return Outcome{}, nil, ErrTaken
	}
	row.Members = slices.Clone(row.Members)
	row.Members[slices.Index(row.Members, own)] = respelt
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
			row = m.leave(row, ownedBy(op.Owner))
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

// leave takes the matching owners off a key. The last to leave starts the cooldown.
func (m moment) leave(row Row, match func(Member) bool) Row {
	members := slices.Clone(row.Members)
	first := -1
	for i, x := range members {
		if x.Owns() && match(x) {
			members[i].Role = Left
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
