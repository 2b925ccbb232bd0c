package write

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

// forgetAtOnce keeps an owner of very many names from making a transaction that can never end in time.
const forgetAtOnce = 8192

// Op is a request to change names, as the caller made it. It holds no keys, so it outlives a change of rules.
type Op struct {
	Kind    ledger.Kind
	Space   string
	Scope   []byte `json:",omitempty"` // a Forget without one covers all
	Name    string `json:",omitempty"` // the name to give up, or to transfer
	NewName string `json:",omitempty"` // the name to get
	Owner   string
	HeldBy  string        `json:",omitempty"`
	ToOwner string        `json:",omitempty"`
	For     time.Duration `json:",omitempty"`
	Force   bool          `json:",omitempty"`
	Actor   string        `json:",omitempty"`
	Note    string        `json:",omitempty"`

	// Turn orders a ticket's writes, which imports may bring in any order, and again.
	Turn int `json:",omitempty"`
	// A pending Forget may be carried out well after the commit, when its owner has claimed anew. So it keeps to the
	// names that it has met, and to the history up to its time.
	Met []Spelling  `json:",omitempty"`
	At  ledger.Time `json:",omitempty"`
}

// Spelling is a stored name.
type Spelling struct {
	Scope []byte `json:",omitempty"`
	Name  string
}

func forgets(op Op) bool { return op.Kind == ledger.Forget }

// plan is an Op under one catalogue.
type plan struct {
	Op
	space   *catalog.Space
	granted bool
	keys    []string         // of Name and NewName, or those that a Forget has found
	broken  *names.Violation // by NewName, which leaves only a repeat to succeed
	more    bool             // a Forget has names or history left
}

// newPlan works out the keys and the spelling. A granted op has passed the rules of its day.
func newPlan(c *catalog.Catalog, op Op, granted bool) (*plan, error) {
	space, err := c.Find(op.Space)
	if err != nil {
		return nil, err
	}
	p := &plan{Op: op, space: space, granted: granted}
	place, err := space.Place(string(op.Scope))
	if err != nil && (op.Kind != ledger.Forget || len(op.Scope) > 0) {
		return nil, err
	}
	if op.Kind == ledger.Forget {
		keys := make([]string, len(op.Met))
		for i, met := range op.Met {
			if place, err = space.Place(cmp.Or(string(op.Scope), string(met.Scope))); err != nil {
				return nil, err
			}
			keys[i] = place.Key(met.Name)
		}
		p.cover(keys)
		return p, nil
	}
	if op.Kind != ledger.Claim && op.Kind != ledger.Hold {
		p.keys = append(p.keys, place.Key(op.Name))
	}
	if op.Kind == ledger.Release || op.Kind == ledger.Transfer {
		return p, nil
	}
	if !granted {
		var key []byte
		if p.NewName, key, p.broken = place.Check(nil, op.NewName); len(key) == 0 {
			return nil, p.broken
		}
		if op.Force && p.broken != nil && p.broken.Reason == names.Reserved {
			p.broken = nil
		}
	}
	p.keys = append(p.keys, place.Key(cmp.Or(p.NewName, op.NewName)))
	return p, nil
}

// pinned returns the Op with the stored spellings that it has met. Other rules may give the caller's texts other keys.
func (p *plan) pinned(t *txn.Txn, row func(key string) ledger.Row, out ledger.Outcome) Op {
	op, found := p.Op, false
	if op.NewName != "" {
		op.NewName = out.Name
	}
	if op.Kind == ledger.Forget {
		op.At, row = t.Meta.Now, t.Row // it covers the ticket's earlier writes anyway, and those may hide a spelling
	}
	for i, key := range p.keys {
		for _, m := range row(key).Members {
			switch {
			case m.Name == "", m.Owner != p.Owner && (p.Owner != "" || m.Owns()):
			case p.Kind == ledger.Forget:
				_, scope, _ := catalog.Split(key)
				op.Met = append(op.Met, Spelling{[]byte(scope), m.Name})
			case i == 0 && p.Name != "" && m.Role != ledger.Left && (!found || m.Name == p.Name):
				op.Name, found = m.Name, true
			}
		}
	}
	return op
}

// find gives a Forget the keys that mention its owner.
func (p *plan) find(t *txn.Txn) (err error) {
	if p.Kind == ledger.Forget {
		p.keys, p.more, err = t.Owned(p.Owner, p.space.Within(string(p.Scope)), p.limit())
	}
	return err
}

// cover gives a Forget further keys, such as those in which its ticket's earlier writes may put its owner.
func (p *plan) cover(keys []string) {
	if p.Kind != ledger.Forget {
		return
	}
	r := p.space.Within(string(p.Scope))
	p.keys = slices.DeleteFunc(append(p.keys, keys...), func(key string) bool { return !r.Contains(key) })
	slices.Sort(p.keys)
	p.keys = slices.Compact(p.keys)
}

// limit is how much a Forget does in one transaction. One that was granted has no other.
func (p *plan) limit() int {
	if p.granted {
		return math.MaxInt32
	}
	return forgetAtOnce
}

func (p *plan) needs() []txn.Need {
	need := txn.Need{Owners: []string{p.Owner}}
	if p.ToOwner != "" {
		need.Owners = append(need.Owners, p.ToOwner)
	}
	if p.granted && p.NewName != "" { // it may give an owner to a name that was imported meanwhile
		need.Owners = append(need.Owners, "")
	}
	if p.Kind == ledger.Rename {
		need.Spellings = []string{p.NewName}
	}
	needs := make([]txn.Need, len(p.keys))
	for i, key := range p.keys {
		need.Key = key
		needs[i] = need
	}
	return needs
}

// blockedError says that a write must wait for the end of another ticket's transaction.
type blockedError struct {
	ticket string
	taking bool // the key is one that the write wants to get
}

func (blockedError) Error() string { return ErrPending.Error() }

// decide applies the plan to loaded rows, on behalf of a ticket or of none, and returns those that change.
func (p *plan) decide(row func(key string) ledger.Row, ticket string, now ledger.Time) (ledger.Outcome, []ledger.Row, error) {
	var blocked error
	rows := make([]ledger.Row, 0, len(p.keys))
	for i, key := range p.keys {
		r := row(key)
		if r.Ticket != "" && r.Ticket != ticket && !p.granted && blocked == nil {
			blocked = blockedError{r.Ticket, p.NewName != "" && i == len(p.keys)-1}
		}
		r.Ticket = ""
		rows = append(rows, r)
	}
	rules := p.space.Rules
	out, changed, err := ledger.Apply(ledger.Op{
		Kind: p.Kind, Owner: p.Owner, Name: p.NewName, HeldBy: p.HeldBy, To: p.ToOwner,
		For: cmp.Or(p.For, rules.HoldPeriod()), Force: p.Force, Chain: store.NewToken(), Granted: p.granted,
	}, rows, now, rules.Cooldown())
	switch {
	case p.broken != nil && (err != nil || out.Changed || out.Name != p.NewName):
		return ledger.Outcome{}, nil, p.broken
	case blocked != nil:
		return ledger.Outcome{}, nil, blocked
	}
	return out, changed, err
}

// refusal is a write's own answer, which does not disturb the others of its transaction.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

// carryOut loads, decides, and stores the result with its history.
func (p *plan) carryOut(t *txn.Txn) (ledger.Outcome, error) {
	if err := t.Load(p.needs()...); err != nil {
		return ledger.Outcome{}, err
	}
	out, changed, err := p.decide(t.Row, "", t.Meta.Now)
	if err == nil && out.Changed {
		p.record(t, out, changed)
	}
	if err == nil && p.Kind == ledger.Rename {
		if err := t.PutRename(p.keys[0], p.Owner, changed...); err != nil {
			return out, err
		}
	} else {
		t.Put(changed...)
	}
	if len(p.keys) > 1 {
		if err := t.Together(p.keys); err != nil {
			return out, err
		}
	}
	if err != nil {
		return out, refusal{err}
	}
	if p.Kind == ledger.Forget {
		if err = p.eraseHistory(t); err == nil {
			err = p.dropRetired(t)
		}
	}
	return out, err
}

var opNames = map[ledger.Kind]string{
	ledger.Claim: "claim", ledger.Hold: "hold", ledger.Release: "release", ledger.Rename: "rename",
	ledger.Forget: "forget", ledger.Transfer: "transfer",
}

// record writes the history of a change that is about to be put.
func (p *plan) record(t *txn.Txn, out ledger.Outcome, changed []ledger.Row) {
	d := txn.Detail{Op: opNames[p.Kind], Name: out.Name, Actor: p.Actor, Note: p.Note, Forced: p.Force}
	switch {
	case p.Kind == ledger.Forget:
		for _, row := range changed {
			t.Happened(row.Key, "", "", d)
		}
	case p.Kind == ledger.Transfer:
		t.Happened(p.keys[0], p.ToOwner, p.Owner, d)
	case p.Kind == ledger.Rename:
		old := t.Row(p.keys[0]).Members
		from := old[slices.IndexFunc(old, func(m ledger.Member) bool { return m.Owner == p.Owner })].Name
		if left := d; p.keys[0] != p.keys[1] {
			left.Name, left.To = from, out.Name
			t.Happened(p.keys[0], p.Owner, "", left)
		}
		d.From = from
		t.Happened(p.keys[1], p.Owner, "", d)
	case p.Force && p.Owner == "":
		d.Name = "" // with no owner beside it, a Forget could not erase it
		fallthrough
	case p.Force || p.Kind != ledger.Hold && (p.Kind != ledger.Release || t.Row(p.keys[0]).State(t.Meta.Now) == ledger.Claimed):
		t.Happened(p.keys[0], p.Owner, "", d) // a mere hold, and its end, are no part of a name's history
	}
}

func (p *plan) eraseHistory(t *txn.Txn) error {
	// Under the keys that it has kept, a later event is of its ticket's earlier writes.
	later := func(e store.Event) bool { return p.granted && e.At > p.At && !slices.Contains(p.keys, e.Key) }
	for _, g := range t.Catalog.Lineage(p.Space) {
		more, err := t.EraseOwner(p.Owner, g.Within(string(p.Scope)), p.limit(), later)
		if err != nil {
			return err
		}
		p.more = p.more || more
	}
	return nil
}

// dropRetired removes the owner's rows from the generations that wait to be removed, which may take long.
func (p *plan) dropRetired(t *txn.Txn) error {
	for _, old := range t.Catalog.Retired {
		keys, more, err := t.Owned(p.Owner, old.Range(), p.limit())
		if err == nil {
			err = t.Prefetch(keys, nil)
		}
		if err != nil {
			return err
		}
		for _, key := range keys {
			t.Put(ledger.Row{Key: key})
		}
		p.more = p.more || more
	}
	return nil
}
