package dibs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/store"
)

var (
	worldSeeds = flag.Uint64("world.seeds", 6, "the number of histories that TestFeaturesMeet plays")
	worldFirst = flag.Uint64("world.first", 0, "the seed of the first")
	worldStore = flag.String("world.store", "sqlite", "their store: sqlite, postgres or mysql")

	worldPlaces = []place{{DefaultSpace, ""}, {"teams", "x"}, {"teams", "y"}}
	worldNames  = []string{"robin", "r0bin", "ro.bin", "wren", "wr.en"}
	worldOwners = []string{"a", "b", "c"}
)

// Random histories mix writes and tickets with all that moves names about.
func TestFeaturesMeet(t *testing.T) {
	for i := range *worldSeeds {
		t.Run(fmt.Sprint(*worldFirst+i), func(t *testing.T) {
			t.Parallel()
			g := newGame(t, *worldFirst+i)
			calm := pick(g, 3, 6, 12)
			for range 150 {
				if g.rng.IntN(calm) == 0 {
					g.upheaval()
				} else {
					g.move()
				}
				g.maybeCompare()
			}
			g.finish()
		})
	}
}

// fateTable stands in for the application's table, so that any number of tickets can be open.
type fateTable struct {
	store.Tickets
	mu     sync.Mutex
	fates  map[string]store.Fate
	asked  map[string]int
	giveUp func() // cuts short a write's wait for an open ticket
}

func (f *fateTable) Fates(_ context.Context, _ string, tickets []string) (fates []store.Fate, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, ticket := range tickets {
		fates = append(fates, f.fates[ticket])
		if f.asked[ticket]++; f.fates[ticket] == store.Open && f.asked[ticket] > 4 && f.giveUp != nil {
			f.giveUp()
		}
	}
	return fates, nil
}

func (f *fateTable) change(fn func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.asked)
	fn()
}

type game struct {
	*world
	t     *testing.T
	rng   *rand.Rand
	start time.Time
	home  place
	log   []string

	config  Config
	n       node // resolves a ticket only when a call meets it
	watcher node // has a filter and a cache
	table   fateTable

	open    [3][]deed // by slot, each with one open ticket
	tickets [3]string
	last    deed
	// committed is a ticket with which a write takes effect at once.
	committed string
}

func newGame(t *testing.T, seed uint64) *game {
	g := &game{
		world: &world{rules: map[string]keying{DefaultSpace: {}}, known: map[mention]bool{}},
		t:     t, rng: rand.New(rand.NewPCG(seed, 1)), start: time.Now(), tickets: [3]string{"p", "q", "r"},
		config: Config{DB: stores[*worldStore](t), AppDB: appFile(t), NoFilter: true, Lease: shortLease},
		table:  fateTable{fates: map[string]store.Fate{}, asked: map[string]int{}},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("after:\n%s\nthe model has %+v", strings.Join(g.log, "\n"), g.ties)
		}
	})
	g.home = pick(g, worldPlaces[:2]...)
	g.connect()
	g.n.apply(g.rulesFile(keying{}), false)
	g.addTeams()
	return g
}

func pick[T any](g *game, from ...T) T { return from[g.rng.IntN(len(from))] }

func (g *game) say(what ...any) { g.log = append(g.log, strings.TrimSpace(fmt.Sprintln(what...))) }

// place is mostly the game's own, so that steps meet.
func (g *game) place() place { return pick(g, g.home, g.home, g.home, pick(g, worldPlaces...)) }

func (g *game) in(p place) Space { return g.n.In(p.space, p.scope) }

func (g *game) rulesFile(k keying) string {
	return rulesFile(g.t, fmt.Sprintf("cooldown = '20h30m'\nhold = '3h30m'\nlookalikes = %q\nignored = %q",
		map[bool]string{false: "none", true: "digits"}[k.digits], map[bool]string{true: "."}[k.dotless]))
}

func (g *game) addTeams() {
	g.rules["teams"] = keying{digits: true}
	g.n.addSpace("teams", SpaceOptions{Scoped: true, Rules: g.rulesFile(g.rules["teams"])})
}

func (g *game) node(c Config) node {
	n := openNode(g.t, c)
	if n.pass(time.Duration(g.now) * time.Hour); c.NoFilter {
		n.writer.Tickets = &g.table
	}
	return n
}

func (g *game) connect() {
	if g.n.Registry != nil {
		must(g.t, errors.Join(g.n.Close(), g.watcher.Close()))
	}
	g.n, g.watcher = g.node(g.config), g.node(Config{DB: g.config.DB})
}

// pending reports whether an open ticket, other than that of a slot, has such a deed.
func (g *game) pending(but int, match func(deed) bool) bool {
	for slot, deeds := range g.open {
		if slot != but && slices.ContainsFunc(deeds, match) {
			return true
		}
	}
	return false
}

// kept says whether other tickets must keep a key, and whether they may: a forget also keeps traces of its owner.
func (g *game) kept(but int, p place, text string) (sure, maybe bool) {
	sure = g.pending(but, func(d deed) bool { return g.keeps(d, p, text) })
	return sure, sure || g.pending(but, func(d deed) bool { return d.op == "forget" && d.covers(p) })
}

// races reports whether a deed and another ticket would forget an owner and give it a name, in no defined order.
func (g *game) races(slot int, d deed) bool {
	against := func(a, b deed) bool {
		return a.op == "forget" && b.op != "forget" && a.covers(b.place) && (a.owner == b.owner || a.owner == b.other)
	}
	return g.pending(slot, func(other deed) bool { return against(other, d) || slot >= 0 && against(d, other) })
}

func (g *game) move() {
	d := deed{
		place: g.place(), name: pick(g, worldNames...), owner: pick(g, worldOwners...),
		op: pick(g, "claim", "claim", "claim", "hold", "release", "free", "rename", "rename", "transfer", "forget"),
	}
	if all, _ := g.at(d.place, d.name, ""); len(all) > 0 && g.rng.IntN(4) > 0 {
		d.owner = cmp.Or(pick(g, all...).owner, d.owner)
	}
	switch d.op {
	case "claim", "transfer":
		d.other = pick(g, worldOwners...)
	case "rename":
		d.to = pick(g, worldNames...)
	case "free":
		d.owner = pick(g, d.owner, "")
	case "forget":
		d.scope = pick(g, d.scope, "")
	}
	switch slot, dice := g.rng.IntN(len(g.open)), g.rng.IntN(20); {
	case dice < 4:
		g.end(slot, pick(g, store.Committed, store.Committed, store.Void))
	case dice < 6:
		g.write(pick(g, slot, -1), cmp.Or(g.last, d))
	case dice < 13:
		g.write(slot, d)
	default:
		g.write(-1, d)
	}
}

func (g *game) end(slot int, fate store.Fate) {
	g.say("end", slot, fate == store.Committed)
	time.Sleep(time.Millisecond) // so that what follows a forget is later by the clock too
	g.table.change(func() { g.table.fates[g.tickets[slot]] = fate })
	if fate == store.Committed {
		g.committed = g.tickets[slot]
		for _, d := range g.open[slot] {
			g.do(d, true)
		}
	}
	g.open[slot], g.tickets[slot] = nil, fmt.Sprint(g.rng.Uint64())
	g.learn()
}

// write does a deed with a slot's ticket, or with none.
func (g *game) write(slot int, d deed) {
	var ticket string
	draft := g.clone()
	if slot >= 0 && d.op != "hold" {
		ticket = g.tickets[slot]
		for _, earlier := range g.open[slot] {
			draft.do(earlier, true)
		}
	} else {
		slot, ticket = -1, pick(g, "", g.committed)
	}
	// A ticket's deed is about the names that it met, whatever keys those get later.
	granted := d
	all, own := draft.at(d.place, d.name, d.owner)
	if d.owner == "" && len(own) == 0 {
		own = all
	}
	if len(own) > 0 && d.op != "claim" && (own[0].owner != "" || own[0].claimed) {
		granted.name = own[0].name
	}
	_, has := draft.at(d.place, d.to, d.owner)
	if len(has) > 0 && has[0].claimed && !g.same(d.place, d.name, d.to) {
		granted.to = has[0].name
	}
	changed := draft.do(d, false)
	if g.races(slot, d) || slot >= 0 && (len(own) > 1 || len(has) > 1 || slices.ContainsFunc(draft.ties, func(t tie) bool { return t.vague && t.claimed })) {
		return
	}

	out, err := g.call(d, ticket)
	g.say(slot, d, "gave", out.Changed, err)
	blocked, mayBlock := g.kept(slot, d.place, d.name)
	switch d.op {
	case "forget":
		blocked, mayBlock = false, g.pending(slot, func(other deed) bool { return other.space == d.space })
	case "rename":
		also, _ := g.kept(slot, d.place, d.to)
		blocked, mayBlock = blocked || also, mayBlock || also
	}
	_, own = draft.at(d.place, cmp.Or(d.to, d.name), d.owner)
	switch g.last = d; {
	case mayBlock && (errors.Is(err, context.Canceled) || errors.Is(err, ErrPending) || errors.Is(err, ErrTaken)):
	case blocked, out.Changed != changed, err == nil && out.Pending != (slot >= 0),
		err != nil && !errors.Is(err, ErrTaken) && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrNotOwner),
		(d.op == "claim" || d.op == "hold") && (err == nil) != (len(own) > 0), d.op == "rename" && err == nil && len(own) == 0:
		g.t.Fatalf("%+v, %v; want changed = %v, blocked = %v", out, err, changed, blocked)
	case slot < 0:
		g.world = draft
		if d.op == "rename" && changed && len(all) == 1 && !g.same(d.place, d.name, d.to) {
			g.expectRedirect(granted)
		}
		g.learn()
	case changed:
		g.open[slot] = append(g.open[slot], granted)
	}
}

func (g *game) expectRedirect(d deed) {
	at, err := g.n.db.Catalog().Place(d.space, d.scope)
	must(g.t, err)
	_, rows, _, err := g.n.db.Read(g.t.Context(), []string{at.Key(d.name)}, nil)
	must(g.t, err)
	// In a key that was shared, the spelling may be another former owner's too, and then leads nowhere.
	if res, err := g.in(d.place).Resolve(g.t.Context(), d.name); (res.Owner != d.owner || !res.Moved) && (err == nil || rows[0].More == 0) {
		g.t.Fatalf("%s leads to %+v, %v", d.name, res, err)
	}
}

func (g *game) call(d deed, ticket string) (Outcome, error) {
	ctx, cancel := context.WithCancel(g.t.Context())
	defer cancel()
	g.table.change(func() { g.table.giveUp = cancel })
	switch s := g.in(d.place); d.op {
	case "claim":
		return s.Claim(ctx, ClaimRequest{Name: d.name, Owner: d.owner, HeldBy: d.other, Ticket: ticket})
	case "hold":
		return s.Hold(ctx, HoldRequest{Name: d.name, Owner: d.owner})
	case "rename":
		return s.Rename(ctx, RenameRequest{From: d.name, To: d.to, Owner: d.owner, Ticket: ticket})
	case "transfer":
		return s.Transfer(ctx, TransferRequest{Name: d.name, Owner: d.owner, ToOwner: d.other, Ticket: ticket})
	case "forget":
		out, err := s.ForgetWith(ctx, ForgetRequest{Owner: d.owner, Ticket: ticket})
		return Outcome{Changed: err == nil, Pending: out.Pending}, err
	default:
		return s.Release(ctx, ReleaseRequest{Name: d.name, Owner: d.owner, Force: d.op == "free", Ticket: ticket})
	}
}

func (g *game) upheaval() {
	p, ctx := g.place(), g.t.Context()
	op := pick(g, "pass", "pass", "sweep", "reopen", "move out", "import again", "import", "import", "import", "apply", "apply", "apply", "erase", "drop")
	g.say(op, p)
	switch op {
	case "pass":
		must(g.t, errOf(g.n.Tickets(ctx))) // a ticket's cooldowns start when it is resolved
		hours := pick(g, 2, 5, 23)
		g.now += float64(hours)
		g.n.pass(time.Duration(hours) * time.Hour)
		g.watcher.pass(time.Duration(hours) * time.Hour)
	case "sweep":
		g.keepingRedirects(g.n.sweep)
	case "reopen":
		g.connect()
	case "move out":
		g.keepingRedirects(func() {
			export := g.export()
			g.config.DB = stores[*worldStore](g.t)
			g.connect()
			g.n.load(export, ImportOptions{})
		})
	case "import again":
		g.keepingRedirects(func() {
			var export strings.Builder
			must(g.t, errOf(g.n.In(p.space, pick(g, p.scope, "")).ExportWith(ctx, &export, ExportOptions{History: true})))
			g.n.load(export.String(), ImportOptions{Format: "jsonl"})
		})
	case "import":
		input := []byte("id,username\n")
		for range 1 + g.rng.IntN(3) {
			if d := (deed{place: p, op: op, name: pick(g, worldNames...), owner: pick(g, "a", "b", "c", "")}); !g.races(-1, d) {
				input = fmt.Appendf(input, "%s,%s\n", d.owner, d.name)
				g.say(d)
				g.do(d, true)
			}
		}
		must(g.t, errOf(g.in(p).Import(ctx, strings.NewReader(string(input)), ImportOptions{Format: "csv", Column: "username", OwnerColumn: "id"})))
	case "apply":
		k := keying{pick(g, true, false), pick(g, true, false)}
		if moves := pick(g, 0, 0, 3, 8); moves > 0 || g.clash(p.space, k) {
			g.apply(p.space, k, moves)
		} else {
			g.keepingRedirects(func() { g.apply(p.space, k, 0) })
		}
	case "erase":
		p = pick(g, worldPlaces[1:]...)
		g.say(p)
		must(g.t, errOf(g.in(p).Erase(ctx)))
		g.erase(p)
	case "drop":
		must(g.t, g.n.DropSpace(ctx, "teams"))
		g.erase(place{space: "teams"})
		for slot, deeds := range g.open {
			g.open[slot] = slices.DeleteFunc(deeds, func(d deed) bool { return d.space == "teams" })
		}
		g.addTeams()
	}
}

// apply changes the rules from a process of its own, which may be killed. Writes go on between the copy and the switch.
func (g *game) apply(space string, k keying, moves int) {
	ctx, kill := context.WithCancel(g.t.Context())
	defer kill()
	life := pick(g, 1, 2, 99, 99, 99)
	g.say(k, "killed after", life)
	command, met := g.node(g.config), map[tie]bool{}
	var copied atomic.Bool
	command.spy.inTurn.Store(true)
	meanwhile := once(func() {
		g.meet(space, k, met)
		for ; moves > 0; moves-- {
			g.move()
			g.meet(space, k, met)
		}
		for g.clash(space, k) { // which the switch would wait for
			g.end(g.rng.IntN(len(g.open)), store.Committed)
			g.meet(space, k, met)
		}
		g.say("switch")
	})
	setHook(&command.spy.afterWrite, func() {
		if copied.Load() {
			meanwhile()
			if life--; life == 0 {
				kill()
			}
		}
	})
	file := g.rulesFile(k)
	_, err := command.In(space, "").ApplyRules(ctx, file, ApplyOptions{Progress: func(string, int64, int64) { copied.Store(true) }})
	if !errors.Is(err, context.Canceled) {
		must(g.t, err)
	}
	must(g.t, command.Close())
	rules, err := g.n.In(space, "").Rules(g.t.Context())
	must(g.t, err)
	if switched, _ := rules.Matches(file); switched {
		g.rules[space] = k
		for i, t := range g.ties {
			if t.space == space && !t.claimed {
				g.ties[i].vague = met[tie{place: t.place, name: k.key(t.name)}] || t.owner == ""
			}
		}
	}
	must(g.t, g.n.settle(g.t.Context()))
	g.learn()
}

// clash reports whether two open tickets might want one key under other rules.
func (g *game) clash(space string, k keying) bool {
	for slot, deeds := range g.open {
		for _, d := range deeds {
			if d.space == space && g.pending(slot, func(other deed) bool {
				meet := func(text string) bool {
					return text != "" && (k.key(text) == k.key(d.name) || k.key(text) == k.key(d.to))
				}
				return other.space == space && (d.op == "forget" || d.place == other.place && (meet(other.name) || meet(other.to)))
			}) {
				return true
			}
		}
	}
	return false
}

func (g *game) keepingRedirects(fn func()) {
	redirects := func() (list []string) {
		export := g.lines()
		for _, p := range worldPlaces {
			for _, text := range worldNames {
				res, _ := g.in(p).Resolve(g.t.Context(), text)
				if res.Moved && slices.ContainsFunc(export, func(l exportLine) bool { return l.place() == p && l.Name == text && l.State != "" }) {
					list = append(list, fmt.Sprint(p, text, res.Owner))
				}
			}
		}
		return list
	}
	before := redirects()
	fn()
	if after := redirects(); slices.ContainsFunc(before, func(r string) bool { return !slices.Contains(after, r) }) {
		g.t.Fatalf("the redirects were %q, and are %q", before, after)
	}
}

func (g *game) export() string {
	var out strings.Builder
	must(g.t, errOf(g.n.ExportWith(g.t.Context(), &out, ExportOptions{History: true})))
	return out.String()
}

type exportLine struct {
	Dibs, Space, Scope, Name, Key, Owner, State string

	FromOwner string    `json:"from_owner"`
	Held      time.Time `json:"held_until"`
	Cooling   time.Time `json:"cooling_until"`
}

func (l exportLine) place() place { return place{cmp.Or(l.Space, DefaultSpace), l.Scope} }

func (g *game) lines() (lines []exportLine) {
	for text := range strings.Lines(g.export()) {
		var l exportLine
		must(g.t, json.Unmarshal([]byte(text), &l))
		lines = append(lines, l)
	}
	return lines
}

// learn takes over the choices that dibs had.
func (g *game) learn() {
	if slices.ContainsFunc(g.ties, func(t tie) bool { return t.vague }) {
		g.audit()
	}
}

// audit compares an export with the model.
func (g *game) audit() {
	var ties []tie
	logged := map[mention]bool{}
	for _, l := range g.lines() {
		p := l.place()
		for _, owner := range []string{l.Owner, l.FromOwner} {
			if _, known := g.known[mention{p, owner}]; !known && owner != "" {
				g.t.Fatalf("%s was forgotten, or never here: %+v", owner, l)
			}
			logged[mention{p, owner}] = logged[mention{p, owner}] || l.Dibs == "event"
		}
		hours := func(at time.Time) float64 { return max(at.Sub(g.start).Round(time.Hour/2).Hours(), 0) }
		if t := (tie{p, cmp.Or(l.Name, l.Key), l.Owner, l.State == "claimed", hours(l.Held), hours(l.Cooling), false}); g.state(t) != Free {
			ties = append(ties, t)
		}
	}
	for who, shown := range g.known {
		if shown && !logged[who] {
			g.t.Fatalf("the history lacks %v", who)
		}
	}
	fits := func(got, want tie) bool {
		return got.place == want.place && got.owner == want.owner && g.state(got) == g.state(want) &&
			max(got.held, got.cooling) == max(want.held, want.cooling) && (got.name == want.name || want.vague)
	}
	for _, want := range g.ties {
		if g.state(want) != Free && (want.claimed || !want.vague) && !slices.ContainsFunc(ties, func(got tie) bool { return fits(got, want) }) {
			g.t.Fatalf("the export lacks %+v: %+v", want, ties)
		}
	}
	for _, got := range ties {
		if !slices.ContainsFunc(g.ties, func(want tie) bool { return fits(got, want) }) {
			g.t.Fatalf("the export has %+v", got)
		}
	}
	g.ties = ties
}

// maybeCompare often leaves ended tickets unresolved, for the next step to meet.
func (g *game) maybeCompare() {
	ctx := g.t.Context()
	if g.rng.IntN(3) > 0 {
		return
	}
	for _, i := range g.rng.Perm(len(worldPlaces) * len(worldNames)) {
		g.compare(worldPlaces[i%len(worldPlaces)], worldNames[i/len(worldPlaces)])
	}
	for _, p := range worldPlaces {
		owner := pick(g, worldOwners...)
		page, err := g.in(p).Names(ctx, NamesRequest{Owner: owner})
		must(g.t, err)
		got, want := map[OwnedName]bool{}, map[OwnedName]bool{}
		for _, name := range page.Names {
			got[name] = true
		}
		for _, t := range g.ties {
			if t.place == p && t.owner == owner && g.state(t) != Free {
				want[OwnedName{t.name, t.scope, g.state(t)}] = true
			}
		}
		if !maps.Equal(got, want) {
			g.t.Fatalf("the names of %s in %v are %v, want %v", owner, p, got, want)
		}
	}
	g.audit()
}

func (g *game) compare(p place, text string) {
	ctx := g.t.Context()
	all, _ := g.at(p, text, "")
	kept, mayKeep := g.kept(-1, p, text)
	rec, err := g.in(p).Lookup(ctx, text)
	got, want := map[Member]State{}, map[Member]State{}
	for _, m := range append(rec.Others, Member{rec.Name, rec.Owner}) {
		if err == nil && (len(all) > 0 || !rec.Pending || rec.State != Held) {
			got[m] = rec.State
		}
	}
	for _, t := range all {
		if t.owner == "" && !t.claimed {
			t.name = ""
		}
		want[Member{t.name, t.owner}] = g.state(t)
	}
	if !maps.Equal(got, want) || kept && !rec.Pending || rec.Pending && !mayKeep {
		g.t.Fatalf("%s in %v is %+v, %v; want %v, pending = %v", text, p, rec, err, want, kept)
	}
	for _, n := range []node{g.n, g.watcher} {
		if res, err := n.In(p.space, p.scope).Check(ctx, text); err != nil || res.Available != (len(all) == 0 && !rec.Pending) {
			g.t.Fatalf("%s in %v is %+v, but a check gives %+v, %v", text, p, rec, res, err)
		}
	}
	asker := pick(g, worldOwners...)
	_, own := g.at(p, text, asker)
	if res, err := g.in(p).CheckWith(ctx, CheckRequest{Name: text, Owner: asker}); err != nil || res.Available != (len(own) > 0 || len(all) == 0 && !rec.Pending) {
		g.t.Fatalf("%s in %v is %+v, but to %s %+v, %v", text, p, rec, asker, res, err)
	}
	res, err := g.in(p).Resolve(ctx, text)
	_, own = g.at(p, cmp.Or(res.Name, text), res.Owner)
	spelt := slices.DeleteFunc(all, func(t tie) bool { return !t.claimed || t.name != text })
	if err == nil && (len(own) == 0 || !own[0].claimed) || len(spelt) == 1 && res != (Resolution{Name: text, Owner: spelt[0].owner}) {
		g.t.Fatalf("%s in %v leads to %+v, %v", text, p, res, err)
	}
}

func (g *game) finish() {
	for slot := range g.open {
		g.end(slot, store.Committed)
	}
	g.audit()
	sum, err := g.n.Verify(g.t.Context(), VerifyOptions{Report: func(f Finding) { g.t.Errorf("verify lists %+v", f) }})
	if stats := g.n.stats(); err != nil || stats.Names != sum.Names || stats.PendingTickets != 0 {
		g.t.Errorf("%+v, %v, but %+v", sum, err, stats)
	}
	for _, owner := range worldOwners {
		g.write(-1, deed{place: place{space: "teams"}, op: "forget", owner: owner})
		g.write(-1, deed{place: worldPlaces[0], op: "forget", owner: owner})
		g.n.expectNoTrace(owner)
	}
	g.audit()
}
