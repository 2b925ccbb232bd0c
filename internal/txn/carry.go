package txn

import (
	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
)

// Carry makes, in the generations that changes of rules are filling, what these changes did in the present ones. It
// may be done twice.
func (t *Txn) Carry(changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	if t.tx == nil {
		return errNeedsLock // or the copying could pass between the reading and the commit
	}
	type move struct {
		key   string
		entry ledger.Entry
	}
	var leaving, arriving []move
	var needs []Need
	collect := func(list []move, row, other ledger.Row) []move {
		generation, _, _ := catalog.Split(row.Key)
		s, stays := t.Catalog.SpaceOf(generation), map[ledger.Entry]bool{}
		for _, e := range other.Entries(0) {
			stays[e] = true
		}
		for _, e := range row.Entries(0) { // lapsed ones too, which may have been copied before they lapsed
			if !stays[e] {
				key, _ := s.Next.Rekey(&s.Generation, row.Key, e.Name)
				list, needs = append(list, move{key, e}), append(needs, NeedFor(key, e))
			}
		}
		return list
	}
	for _, c := range changes {
		leaving, arriving = collect(leaving, c.Old, c.New), collect(arriving, c.New, c.Old)
	}
	if err := t.Load(needs...); err != nil {
		return err
	}
	for _, m := range leaving {
		t.Put(ledger.Unmerge(t.Row(m.key), m.entry))
	}
	byKey := map[string][]ledger.Entry{}
	for _, m := range arriving {
		byKey[m.key] = append(byKey[m.key], m.entry)
	}
	for key, entries := range byKey {
		t.Put(ledger.Merge(t.Row(key), entries, t.Meta.Now))
	}
	return nil
}
