package write

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// maxTicketOps bounds one transaction's writes, which are one record.
const maxTicketOps = 1000

// Pending is the writes of one ticket, which were accepted and take effect if its transaction commits. Meanwhile the
// rows of their keys carry the ticket, and no other write changes them.
type Pending struct {
	Ticket string
	Table  string // the id of the table that has the ticket
	Since  ledger.Time
	Ops    []Op
	Keys   [][]byte `json:",omitempty"`
}

// List returns the pending tickets of a view.
func List(t *txn.Txn) ([]Pending, error) {
	r, err := t.Reader()
	if err != nil || t.Meta.Pending == 0 {
		return nil, err
	}
	records, err := r.Records(store.Prefix(txn.TicketPrefix), 0)
	if err != nil {
		return nil, err
	}
	return decodeAll(records)
}

func decodeAll(records []store.Record) ([]Pending, error) {
	list := make([]Pending, len(records))
	for i, record := range records {
		if err := txn.Decode(record.Name, record.Value, &list[i]); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// readPending returns one without Ops if the ticket has none.
func readPending(t *txn.Txn, ticket string) (*Pending, error) {
	p := &Pending{Ticket: ticket, Table: t.Catalog.Tickets}
	return p, t.JSON(txn.TicketPrefix+ticket, p)
}

func (p *Pending) keys() []string {
	keys := make([]string, len(p.Keys))
	for i, key := range p.Keys {
		keys[i] = string(key)
	}
	return keys
}

// plans leaves out the writes that have no place.
func (p *Pending) plans(c *catalog.Catalog) (plans []*plan, err error) {
	var earlier []string
	for _, op := range p.Ops {
		granted, err := newPlan(c, op, true)
		if err == nil {
			granted.cover(earlier)
			if plans = append(plans, granted); !forgets(op) {
				earlier = append(earlier, granted.keys...)
			}
		} else if !errors.Is(err, catalog.ErrNoSpace) && !errors.Is(err, catalog.ErrScope) {
			return nil, refusal{err}
		}
	}
	return plans, nil
}

// rehearse returns the rows as the ticket's writes would leave them. It loads further needs too.
func (p *Pending) rehearse(t *txn.Txn, further ...txn.Need) (func(key string) ledger.Row, error) {
	plans, err := p.plans(t.Catalog)
	if err != nil {
		return nil, err
	}
	needs := further
	for _, pl := range plans {
		needs = append(needs, pl.needs()...)
	}
	if err := t.Load(needs...); err != nil {
		return nil, err
	}
	draft := map[string]ledger.Row{}
	row := func(key string) ledger.Row {
		if r, ok := draft[key]; ok {
			return r
		}
		return t.Row(key)
	}
	for _, pl := range plans {
		_, changed, _ := pl.decide(row, p.Ticket, t.Meta.Now)
		for _, r := range changed {
			draft[r.Key] = r
		}
	}
	return row, nil
}

// add decides a write after the ticket's earlier ones, and keeps it for the commit.
func (p *Pending) add(t *txn.Txn, next *plan) (ledger.Outcome, error) {
	if err := next.find(t); err != nil {
		return ledger.Outcome{}, err
	}
	if next.Kind == ledger.Forget {
		next.cover(p.keys())
	}
	row, err := t.Row, t.Load(next.needs()...)
	// The earlier writes matter only if they keep one of its keys.
	if err == nil && slices.ContainsFunc(next.keys, func(key string) bool { return t.Row(key).Ticket == p.Ticket }) {
		row, err = p.rehearse(t, next.needs()...)
	}
	if err != nil {
		return ledger.Outcome{}, err
	}
	out, _, err := next.decide(row, p.Ticket, t.Meta.Now)
	switch {
	case err != nil:
		return out, refusal{err}
	case next.more:
		return out, refusal{fmt.Errorf("%w: the owner has %d names or more", ErrTooLarge, forgetAtOnce)}
	case !out.Changed && next.Kind != ledger.Forget: // which has the history to erase too
		return out, nil
	case len(p.Ops) == maxTicketOps:
		return out, refusal{fmt.Errorf("%w: it has %d writes already", ErrTooLarge, maxTicketOps)}
	}
	if len(p.Ops) == 0 {
		p.Since = t.Meta.Now
		t.CountTickets(1)
	} else {
		next.Turn = p.Ops[len(p.Ops)-1].Turn + 1
	}
	p.Ops = append(p.Ops, next.pinned(t, row, out))
	p.mark(t, next.keys)
	return out, nil
}

func (p *Pending) mark(t *txn.Txn, keys []string) {
	for _, key := range keys {
		if t.Row(key).Ticket != p.Ticket {
			t.SetTicket(key, p.Ticket)
			p.Keys = append(p.Keys, []byte(key))
		}
	}
	t.SetJSON(txn.TicketPrefix+p.Ticket, p)
}

func (p *Pending) unmark(t *txn.Txn) error {
	keys := p.keys()
	if err := t.Prefetch(keys, nil); err != nil {
		return err
	}
	for _, key := range keys {
		if t.Row(key).Ticket == p.Ticket {
			t.SetTicket(key, "")
		}
	}
	return nil
}

// end lets the ticket's keys go, and carries its writes out if it was committed.
func (p *Pending) end(t *txn.Txn, committed bool) error {
	if len(p.Ops) == 0 {
		return nil
	}
	if !committed {
		p.Ops = nil
	}
	plans, err := p.plans(t.Catalog)
	if err != nil {
		return err
	}
	if err := p.unmark(t); err != nil {
		return err
	}
	t.SetRecord(txn.TicketPrefix+p.Ticket, nil)
	t.CountTickets(-1)
	for _, pl := range plans {
		// Only an attached table can have made it impossible, and then the table is right.
		if _, err := pl.carryOut(t); err != nil && !isRefusal(err) {
			return err
		}
	}
	return nil
}

// withdraw drops some of a ticket's writes, whatever becomes of its transaction.
func withdraw(t *txn.Txn, ticket string, match func(Op) bool) error {
	p, err := readPending(t, ticket)
	if err != nil {
		return err
	}
	switch rest := slices.DeleteFunc(slices.Clone(p.Ops), match); len(rest) {
	case len(p.Ops):
	case 0:
		return p.end(t, false)
	default:
		p.Ops = rest
		t.SetJSON(txn.TicketPrefix+ticket, p)
	}
	return nil
}

// DropSpace drops the pending writes to a space, which would otherwise go to the next space of that name.
func DropSpace(t *txn.Txn, space string) error {
	list, err := List(t)
	for i := 0; err == nil && i < len(list); i++ {
		err = withdraw(t, list[i].Ticket, func(op Op) bool { return op.Space == space })
	}
	return err
}

// Departed drops an owner's pending claim of a loaded key that the owner's attached row has just left. That row has
// taken the claim's place, so the claim must not take the name back.
func Departed(t *txn.Txn, key, owner string) error {
	if key == "" || t.Row(key).Ticket == "" {
		return nil
	}
	return withdraw(t, t.Row(key).Ticket, func(op Op) bool {
		pl, err := newPlan(t.Catalog, op, true)
		return err == nil && op.Kind == ledger.Claim && op.Owner == owner && pl.keys[0] == key
	})
}

// Restore stores the writes that their tickets lack, and makes those keep the keys that the writes have under the
// transaction's catalogue. It needs the lock, and is ErrPending if two tickets want one key.
func Restore(t *txn.Txn, list []Pending) error {
	for _, given := range list {
		p, err := readPending(t, given.Ticket)
		if err != nil {
			return err
		}
		stored := p.Ops
		if len(stored) == 0 {
			p.Table, p.Since = given.Table, given.Since
			t.CountTickets(1)
		}
		for _, op := range given.Ops {
			if !slices.ContainsFunc(stored, func(other Op) bool { return reflect.DeepEqual(other, op) }) {
				p.Ops = append(p.Ops, op)
			}
		}
		slices.SortStableFunc(p.Ops, func(a, b Op) int { return a.Turn - b.Turn })
		keys, err := given.wanted(t)
		if err != nil {
			return err
		}
		p.mark(t, keys)
	}
	return nil
}

// Rekey is Restore for the writes to a space that has just got other keys.
func Rekey(t *txn.Txn, space string) error {
	list, err := List(t)
	if err != nil {
		return err
	}
	for i, p := range list {
		list[i].Ops = slices.DeleteFunc(p.Ops, func(op Op) bool { return op.Space != space })
	}
	return Restore(t, list)
}

// wanted loads the keys that the writes have now.
func (p *Pending) wanted(t *txn.Txn) (keys []string, err error) {
	plans, err := p.plans(t.Catalog)
	if err != nil {
		return nil, err
	}
	others := func(key string) bool { return t.Row(key).Ticket != "" && t.Row(key).Ticket != p.Ticket }
	for _, pl := range plans {
		if err := t.Prefetch(pl.keys, nil); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(pl.keys, others) {
			return nil, ErrPending
		}
		keys = append(keys, pl.keys...)
	}
	return keys, nil
}

// Taker returns who will have a free key if its ticket commits.
func Taker(t *txn.Txn, key string) (ledger.Member, error) {
	p, err := readPending(t, t.Row(key).Ticket)
	if err != nil {
		return ledger.Member{}, err
	}
	row, err := p.rehearse(t)
	if err != nil {
		return ledger.Member{}, err
	}
	return row(key).Members[0], nil
}
