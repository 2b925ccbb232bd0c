package dibs

import (
	"maps"
	"slices"
	"strings"
)

// world is a model of all spaces, as a list of who has which spelling. It knows nothing of rows, generations or marks:
// a ticket is a list of deeds, which are done at its commit. Its clock counts hours, as model's does.
type world struct {
	now   float64
	rules map[string]keying // by space
	ties  []tie
	known map[mention]bool // who may be stored; true if the history must show them
}

type keying struct{ digits, dotless bool }

func (k keying) key(text string) string {
	if k.digits {
		text = modelKey(text)
	}
	if k.dotless {
		text = strings.ReplaceAll(text, ".", "")
	}
	return text
}

type place struct{ space, scope string }

// covers reports whether other is p, or one of its scopes.
func (p place) covers(other place) bool { return p == other || p == place{other.space, ""} }

type mention struct {
	place
	owner string
}

// tie is a claim, or a hold or cooldown. An erased one has its key for a name.
type tie struct {
	place
	name, owner   string
	claimed       bool
	held, cooling float64
	vague         bool // dibs has a choice here, which the model must learn from an export
}

type deed struct {
	place
	op, name, owner string
	to, other       string // a rename's new name; a transfer's new owner, or the holder whom a claim follows
}

func (w *world) clone() *world {
	return &world{w.now, maps.Clone(w.rules), slices.Clone(w.ties), maps.Clone(w.known)}
}

func (w *world) same(p place, a, b string) bool {
	return w.rules[p.space].key(a) == w.rules[p.space].key(b)
}

func (w *world) state(t tie) State {
	return (&model{now: w.now}).state(&life{claimed: t.claimed, held: t.held, cooling: t.cooling})
}

// at returns the ties that keep a text's key, and those of them that are the owner's.
func (w *world) at(p place, text, owner string) (all, own []tie) {
	for _, t := range w.ties {
		if t.place == p && w.same(p, t.name, text) && w.state(t) != Free {
			if all = append(all, t); t.owner == owner {
				own = append(own, t)
			}
		}
	}
	return all, own
}

func (w *world) replace(old []tie, next ...tie) {
	w.ties = append(slices.DeleteFunc(w.ties, func(t tie) bool { return slices.Contains(old, t) }), next...)
}

// give adds a claim, which ends any hold or cooldown, and takes the place of its spelling without an owner.
func (w *world) give(t tie) {
	all, _ := w.at(t.place, t.name, "")
	if t.claimed = true; t.owner != "" || !slices.ContainsFunc(all, func(x tie) bool { return x.claimed && x.name == t.name }) {
		w.replace(slices.DeleteFunc(all, func(x tie) bool { return x.claimed && (x.name != t.name || x.owner != t.owner && x.owner != "") }), t)
	}
}

// leave ends an owner's claims of one key, or a hold.
func (w *world) leave(all, own []tie) {
	switch t := own[0]; {
	case !t.claimed:
		t.held = 0
		w.replace(own, t)
	case len(all) == len(own):
		w.replace(own, tie{place: t.place, name: t.name, owner: t.owner, cooling: w.now + modelCooldown, vague: len(own) > 1})
	default:
		w.replace(own)
	}
}

// do reports whether a deed changed anything. One that was granted to a ticket is not refused a name.
func (w *world) do(d deed, granted bool) (changed bool) {
	if d.op == "forget" {
		w.forget(d)
		return true
	}
	if changed = w.change(d, granted); changed {
		who := mention{d.place, d.owner}
		if d.op == "transfer" {
			who.owner = d.other
		}
		w.known[who] = w.known[who] || d.op == "claim" || d.op == "transfer"
	}
	return changed
}

func (w *world) change(d deed, granted bool) bool {
	all, own := w.at(d.place, d.name, d.owner)
	owns, next := len(own) > 0 && own[0].claimed, tie{place: d.place, name: d.name, owner: d.owner}
	held := len(all) > 0 && w.state(all[0]) == Held
	switch {
	case d.op == "import", d.op == "claim" && !owns && (granted || len(all) == len(own) || held && all[0].owner == d.other):
		w.give(next)
	case d.op == "hold" && !owns && len(all) == len(own):
		if len(own) > 0 {
			next = own[0]
		}
		next.held = w.now + modelHold
		w.replace(own, next)
		return !held
	case d.op == "release" && len(own) > 0 && (owns || held):
		w.leave(all, own)
	case d.op == "free" && len(own) > 0:
		w.replace(own)
	case d.op == "free" && d.owner == "" && len(all) > 0 && w.state(all[0]) == Cooling:
		w.replace(all)
	case d.op == "transfer" && owns && d.other != d.owner:
		if _, theirs := w.at(d.place, d.name, d.other); len(theirs) == 0 {
			w.replace(nil, tie{place: d.place, name: own[0].name, owner: d.other, claimed: true, vague: len(own) > 1})
		}
		w.replace(own)
	case d.op == "rename" && owns && w.same(d.place, d.name, d.to):
		if slices.ContainsFunc(all, func(t tie) bool { return t.name == d.to && (t.owner == d.owner || !granted) }) {
			return false
		}
		w.replace(own)
		for _, t := range append(own[1:], tie{place: d.place, name: d.to, owner: d.owner}) {
			t.vague = len(own) > 1
			w.give(t)
		}
	case d.op == "rename" && owns:
		w.change(deed{place: d.place, op: "claim", name: d.to, owner: d.owner, other: "-"}, granted)
		if _, won := w.at(d.place, d.to, d.owner); len(won) == 0 {
			return false
		}
		w.leave(all, own)
	default:
		return false
	}
	return true
}

func (w *world) forget(d deed) {
	for _, t := range slices.Clone(w.ties) {
		if all, own := w.at(t.place, t.name, d.owner); d.covers(t.place) && len(own) > 0 {
			w.leave(all, own)
		}
	}
	for i, t := range w.ties {
		if d.covers(t.place) && t.owner == d.owner {
			w.ties[i] = tie{place: t.place, name: w.rules[t.space].key(t.name), cooling: t.cooling}
		}
	}
	maps.DeleteFunc(w.known, func(m mention, _ bool) bool { return d.covers(m.place) && m.owner == d.owner })
}

func (w *world) erase(p place) {
	w.ties = slices.DeleteFunc(w.ties, func(t tie) bool { return p.covers(t.place) })
	maps.DeleteFunc(w.known, func(m mention, _ bool) bool { return p.covers(m.place) })
}

// keeps reports whether a pending deed must keep a text's key from other writes.
func (w *world) keeps(d deed, p place, text string) bool {
	if d.op == "forget" {
		_, own := w.at(p, text, d.owner)
		return d.covers(p) && len(own) > 0
	}
	return d.place == p && (w.same(p, d.name, text) || d.op == "rename" && w.same(p, d.to, text))
}

// meet notes the keys, under other rules, in which one tie might displace another.
func (w *world) meet(space string, k keying, met map[tie]bool) {
	seen := map[tie]bool{}
	for _, t := range w.ties {
		if key := (tie{place: t.place, name: k.key(t.name)}); t.space == space && w.state(t) != Free {
			met[key], seen[key] = met[key] || seen[key], true
		}
	}
}
