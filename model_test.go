package dibs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/index"
)

// model is the life of a name on a plain map, written apart from the ledger. Its clock counts hours; every period in
// the test ends half an hour off that grid, so the real time that the test takes changes nothing.
type model struct {
	now   float64
	names map[string]*life
}

type life struct {
	name, owner   string
	claimed       bool
	held, cooling float64
	movedTo       *life // by a rename of this owner's, as long as nobody has taken this name since
}

const (
	modelCooldown = 20.5
	modelHold     = 3.5
)

func modelKey(text string) string {
	return strings.NewReplacer("0", "o", "1", "l").Replace(strings.ToLower(text))
}

func (m *model) at(text string) *life {
	key := modelKey(text)
	if m.names[key] == nil {
		m.names[key] = &life{held: -9, cooling: -9}
	}
	return m.names[key]
}

func (m *model) state(l *life) State {
	switch {
	case l.claimed:
		return Claimed
	case m.now < l.held:
		return Held
	case m.now < l.cooling:
		return Cooling
	}
	return Free
}

func (m *model) open(l *life, owner string) bool {
	return m.state(l) == Free || owner != "" && l.owner == owner
}

func (m *model) claim(text, owner, heldBy string) (bool, error) {
	l := m.at(text)
	if !m.open(l, owner) && (m.state(l) != Held || l.owner != heldBy) {
		return false, ErrTaken
	}
	if l.claimed {
		return false, nil
	}
	*l = life{name: strings.ToLower(text), owner: owner, claimed: true, held: -9, cooling: -9}
	return true, nil
}

func (m *model) hold(text, owner string) (bool, error) {
	l := m.at(text)
	was := m.state(l)
	if !m.open(l, owner) {
		return false, ErrTaken
	}
	if was == Free {
		next := life{name: strings.ToLower(text), owner: owner, cooling: -9}
		if l.owner == owner {
			next.movedTo = l.movedTo
		}
		*l = next
	}
	if was != Claimed {
		l.held = m.now + modelHold
	}
	return was == Free || was == Cooling, nil
}

// gone answers one who gives up a name that they do not have: nil if they did give it up, at most an hour ago.
func (m *model) gone(l *life, owner string) error {
	switch {
	case l.owner == owner && m.now < l.cooling+1:
		return nil
	case l.owner == owner, m.state(l) == Free, l.owner == "":
		return ErrNotFound
	}
	return ErrNotOwner
}

func (m *model) release(text, owner string) (bool, error) {
	switch l := m.at(text); {
	case l.owner == owner && l.claimed:
		l.claimed, l.cooling = false, m.now+modelCooldown
		m.cutRedirects(l)
	case l.owner == owner && m.state(l) == Held:
		l.held = -9
	default:
		return false, m.gone(l, owner)
	}
	return true, nil
}

func (m *model) rename(from, to, owner string) (bool, error) {
	old, wanted := m.at(from), m.at(to)
	if old.owner != owner || !old.claimed {
		if err := m.gone(old, owner); err != nil || wanted.claimed && wanted.owner == owner {
			return false, err
		}
		return false, ErrNotFound
	}
	if old == wanted {
		changed := old.name != strings.ToLower(to)
		old.name = strings.ToLower(to)
		return changed, nil
	}
	if _, err := m.claim(to, owner, "-"); err != nil {
		return false, err
	}
	for _, l := range m.names {
		if l.movedTo == old {
			l.movedTo = wanted
		}
	}
	old.movedTo = wanted
	old.claimed, old.cooling = false, m.now+modelCooldown
	return true, nil
}

func (m *model) transfer(text, owner, to string) (bool, error) {
	switch l := m.at(text); {
	case !l.claimed:
		return false, ErrNotFound
	case l.owner == to:
		return false, nil
	case l.owner != owner:
		return false, ErrNotOwner
	default:
		l.owner = to
		m.cutRedirects(l)
		return true, nil
	}
}

func (m *model) cutRedirects(to *life) {
	for _, l := range m.names {
		if l.movedTo == to {
			l.movedTo = nil
		}
	}
}

// resolve returns the owner to whom a name leads.
func (m *model) resolve(l *life) (owner string) {
	switch {
	case l.claimed:
		return l.owner
	case l.movedTo != nil:
		return l.movedTo.owner
	}
	return ""
}

func (m *model) forget(owner string) (released int) {
	for key, l := range m.names {
		if l.owner == owner {
			if changed, _ := m.release(key, owner); changed {
				released++
			}
			l.name, l.owner, l.movedTo = "", "", nil
		}
	}
	return released
}

// One history must give the model's answers with the filter on, off and tiny, on each store.
func TestHistoriesMatchTheModel(t *testing.T) {
	rules := rulesFile(t, `preset = "default"`+"\n"+`cooldown = "20h30m"`+"\n"+`hold = "3h30m"`)
	for filter, tweak := range map[string]func(*index.Options){
		"on":   func(*index.Options) {},
		"off":  func(o *index.Options) { o.NoFilter = true },
		"tiny": func(o *index.Options) { o.Capacity = 1 },
	} {
		t.Run(filter, func(t *testing.T) {
			t.Parallel()
			onEachStore(t, func(t *testing.T, db string) {
				n := openNode(t, Config{DB: db, Rules: rules, Lease: shortLease}, tweak)
				if filter == "tiny" {
					n.loadList(numbered("filler", 2000)) // sets every bit
				}
				playHistory(t, n, 1000)
				checks := n.stats().Checks
				if (checks.Filter > 0) != (filter == "on") || (checks.Cache > 0) == (filter == "off") || checks.Database == 0 {
					t.Errorf("the checks took the wrong ways: %+v", checks)
				}
			})
		})
	}
}

func playHistory(t *testing.T, n node, steps int) {
	ctx, rng := t.Context(), rand.New(rand.NewPCG(7, 7))
	m := &model{names: map[string]*life{}}
	name := func() string {
		return []string{"robin", "R0bin", "lola", "1ola", "sam"}[rng.IntN(5)] + []string{"", "x"}[rng.IntN(2)]
	}
	owner := func() string { return []string{"a", "b", "c"}[rng.IntN(3)] }
	seen := map[string]bool{}

	for step := range steps {
		text, who := name(), owner()
		var op string
		var out Outcome
		var changed bool
		var got, want error
		switch dice := rng.IntN(100); {
		case dice < 12:
			op = "claim"
			heldBy := owner()
			out, got = n.Claim(ctx, ClaimRequest{Name: text, Owner: who, HeldBy: heldBy})
			changed, want = m.claim(text, who, heldBy)
		case dice < 22:
			op = "hold"
			out, got = n.Hold(ctx, HoldRequest{Name: text, Owner: who})
			changed, want = m.hold(text, who)
		case dice < 38:
			op = "release"
			out, got = n.Release(ctx, ReleaseRequest{Name: text, Owner: who})
			changed, want = m.release(text, who)
		case dice < 52:
			op = "rename"
			to := name()
			for range 1 + rng.IntN(2) { // as after a lost reply
				out, got = n.Rename(ctx, RenameRequest{From: text, To: to, Owner: who})
				changed, want = m.rename(text, to, who)
			}
		case dice < 54:
			if got, want := n.forget(who), m.forget(who); got != want {
				t.Fatalf("step %d: forget released %d, want %d", step, got, want)
			}
		case dice < 64:
			hours := 1 + rng.IntN(5)
			n.pass(time.Duration(hours) * time.Hour)
			m.now += float64(hours)
		case dice < 70:
			op = "transfer"
			to := owner()
			out, got = n.Transfer(ctx, TransferRequest{Name: text, Owner: who, ToOwner: to})
			changed, want = m.transfer(text, who, to)
		case dice < 72:
			n.sweep()
		}
		if !errors.Is(got, want) || out.Changed != changed {
			t.Fatalf("step %d: %s %s by %s gave %+v, %v; want changed = %v, %v", step, op, text, who, out, got, changed, want)
		}
		seen[fmt.Sprint(op, changed, want)] = true

		l := m.at(text)
		asOwner, err := n.CheckWith(ctx, CheckRequest{Name: text, Owner: who})
		must(t, err)
		rec, err := n.Lookup(ctx, text)
		if state := m.state(l); n.check(text).Available != (state == Free) || asOwner.Available != m.open(l, who) ||
			errors.Is(err, ErrNotFound) != (state == Free) ||
			state != Free && (rec.State != state || rec.Owner != l.owner || rec.Name != l.name) {
			t.Fatalf("step %d: after %s, %s is %+v, %v, and to %s %+v; want %s %+v", step, op, text, rec, err, who, asOwner, state, *l)
		}
		res, err := n.Resolve(ctx, text)
		if owner := m.resolve(l); res.Owner != owner {
			t.Fatalf("step %d: %s leads to %+v, %v; want owner %q", step, text, res, err, owner)
		}
		seen["redirect"] = seen["redirect"] || res.Moved
	}
	if want := 1 + 3 + 3 + 4 + 5 + 4 + 1; !seen["redirect"] || len(seen) != want {
		t.Errorf("the history has %d of the %d kinds of answer: %v", len(seen), want, seen)
	}
}
