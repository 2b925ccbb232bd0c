package faulttest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/anishathalye/porcupine"
)

// The model is written from the API's description, and shares no code with the ledger. Its unit is a pair of keys,
// within which all renames stay. A legal history of the pair is legal key by key, and has no half of a rename.

type verb string

const (
	check    verb = "check"
	lookup   verb = "lookup"
	claim    verb = "claim"
	hold     verb = "hold"
	release  verb = "release"
	evict    verb = "evict" // a release by force
	rename   verb = "rename"
	transfer verb = "transfer"

	// No client asks for these.
	lapse   verb = "lapse"
	backup  verb = "backup"
	restore verb = "restore"
)

type request struct {
	verb    verb
	key     int // 0 or 1; a rename goes from it to the other
	owner   string
	heldBy  string
	toOwner string
	seconds int
}

// answer is what the model predicts of a reply. The zero value stands for a write without one.
type answer struct {
	status       int
	yes          bool // "available" for a check, "changed" for a write
	state, owner string
}

// slot is one key. It is free while it has no owner.
type slot struct {
	owner                  string
	claimed, held, cooling bool
}

func (s slot) openTo(owner string) bool    { return s.owner == "" || s.owner == owner }
func (s slot) claimedBy(owner string) bool { return s.claimed && s.owner == owner }

// unheld returns the key after its hold has ended. Cooldowns outlast the test.
func (s slot) unheld() slot {
	if !s.cooling {
		return slot{}
	}
	return slot{owner: s.owner, cooling: true}
}

type world struct{ keys, backedUp [2]slot }

var (
	won       = answer{status: http.StatusCreated, yes: true}
	changed   = answer{status: http.StatusOK, yes: true}
	unchanged = answer{status: http.StatusOK}
	refused   = answer{status: http.StatusConflict}
	nobodys   = answer{status: http.StatusNotFound}
)

func (w *world) do(r request) answer {
	s := &w.keys[r.key]
	switch r.verb {
	case check:
		return answer{status: http.StatusOK, yes: s.openTo(r.owner)}
	case lookup:
		return s.lookup()
	case claim:
		return s.claim(r)
	case hold:
		return s.hold(r)
	case release:
		return s.release(r)
	case rename:
		return s.rename(r, &w.keys[1-r.key])
	case evict:
		return s.evict(r)
	case transfer:
		return s.transfer(r)
	case lapse:
		for _, s := range []*slot{s, &w.backedUp[r.key]} {
			if s.held && s.owner == r.owner {
				*s = s.unheld()
			}
		}
	case backup:
		w.backedUp = w.keys
	case restore:
		w.keys = w.backedUp
	}
	return answer{}
}

func (s slot) lookup() answer {
	found := answer{status: http.StatusOK, owner: s.owner}
	switch {
	case s.claimed:
		found.state = "claimed"
	case s.held:
		found.state = "held"
	case s.cooling:
		found.state = "cooling"
	default:
		return nobodys
	}
	return found
}

func (s *slot) claim(r request) answer {
	switch {
	case s.claimedBy(r.owner):
		return unchanged
	case s.openTo(r.owner), s.held && s.owner == r.heldBy:
		*s = slot{owner: r.owner, claimed: true}
		return won
	}
	return refused
}

func (s *slot) hold(r request) answer {
	switch {
	case !s.openTo(r.owner):
		return refused
	case s.claimed, s.held:
		return unchanged
	}
	s.owner, s.held = r.owner, true
	return won
}

func (s *slot) release(r request) answer {
	switch {
	case s.owner == "":
		return nobodys
	case s.owner != r.owner:
		return refused
	case s.claimed:
		*s = slot{owner: r.owner, cooling: true}
	case s.held:
		*s = s.unheld()
	default:
		return unchanged
	}
	return changed
}

// evict frees the name from the owner that it is told, or with none ends a cooldown.
func (s *slot) evict(r request) answer {
	switch {
	case s.owner == "":
		return nobodys
	case s.owner == r.owner, r.owner == "" && !s.claimed && !s.held:
		*s = slot{}
		return changed
	}
	return refused
}

func (s *slot) transfer(r request) answer {
	switch {
	case !s.claimed:
		return nobodys
	case s.owner == r.toOwner:
		return unchanged
	case s.owner != r.owner:
		return refused
	}
	s.owner = r.toOwner
	return changed
}

func (s *slot) rename(r request, to *slot) answer {
	switch {
	case !s.openTo(r.owner), s.claimed && !to.openTo(r.owner):
		return refused
	case s.claimed:
		*s, *to = slot{owner: r.owner, cooling: true}, slot{owner: r.owner, claimed: true}
		return changed
	case s.cooling && to.claimedBy(r.owner):
		return unchanged
	}
	return nobodys
}

// model lets a write without a reply have any result. Such a write never returns, so it may also come after all else,
// which is as good as not at all.
var model = porcupine.Model{
	Init: func() any { return world{} },
	Step: func(state, input, output any) (bool, any) {
		w, r, got := state.(world), input.(request), output.(answer)
		want := w.do(r)
		repeat := r.verb == evict && want == nobodys && got == unchanged // dibs remembers a release only for a while
		return got == want || got == answer{} || repeat, w
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%v: %v", input, output) },
}

func TestModelTellsRightFromWrong(t *testing.T) {
	type step struct {
		request
		answer
	}
	var (
		claimed  = step{request{verb: claim, owner: "ann"}, won}
		free     = step{request{verb: check}, answer{status: http.StatusOK, yes: true}}
		taken    = step{request{verb: check}, answer{status: http.StatusOK}}
		maybe    = step{request{verb: claim, owner: "ann"}, answer{}}
		renaming = step{request{verb: rename, owner: "ann"}, answer{}}
		saved    = step{request: request{verb: backup}}
		restored = step{request: request{verb: restore}}
	)
	found := func(key int, state string) step {
		return step{request{verb: lookup, key: key}, answer{status: http.StatusOK, state: state, owner: "ann"}}
	}
	for name, c := range map[string]struct {
		legal bool
		steps []step
	}{
		"stale available":        {false, []step{claimed, free}},
		"two winners":            {false, []step{claimed, {request{verb: claim, owner: "bob"}, won}}},
		"transfer keeps owner":   {false, []step{claimed, {request{verb: transfer, owner: "ann", toOwner: "bob"}, changed}, found(0, "claimed")}},
		"evicts another owner":   {false, []step{claimed, {request{verb: evict, owner: "bob"}, changed}}},
		"late write":             {true, []step{maybe, free, taken}},
		"write seen, then lost":  {false, []step{maybe, taken, free}},
		"whole rename":           {true, []step{claimed, renaming, found(1, "claimed"), found(0, "cooling")}},
		"rename keeps old name":  {false, []step{claimed, renaming, found(1, "claimed"), found(0, "claimed")}},
		"rename lacks new name":  {false, []step{claimed, renaming, found(0, "cooling"), {request{verb: lookup, key: 1}, nobodys}}},
		"restore undoes a claim": {true, []step{saved, claimed, restored, free}},
		"restore is overlooked":  {false, []step{saved, claimed, restored, taken}},
	} {
		var history []porcupine.Operation
		for i, s := range c.steps {
			op := porcupine.Operation{Input: s.request, Output: s.answer, Call: int64(2 * i), Return: int64(2*i + 1)}
			if s == maybe || s == renaming {
				op.Return = never
			}
			history = append(history, op)
		}
		if got := porcupine.CheckOperations(model, history); got != c.legal {
			t.Errorf("%s: legal = %v, want %v", name, got, c.legal)
		}
	}
}
