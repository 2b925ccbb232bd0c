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
	leaving, arriving := map[string][]ledger.Entry{}, map[string][]ledger.Entry{}
	for _, c := range changes {
		if c.New.More == 0 { // those that are not loaded go too
			var err error
			if c.Old, err = t.Complete(c.Old); err != nil {
				return err
			}
		}
		t.collect(leaving, c.Old, c.New)
		t.collect(arriving, c.New, c.Old)
	}
	var needs []Need
	for _, byKey := range []map[string][]ledger.Entry{leaving, arriving} {
		for key, entries := range byKey {
			needs = append(needs, NeedFor(key, entries...))
		}
	}
	if err := t.Load(needs...); err != nil {
		return err
	}
	for key, entries := range leaving {
		t.Put(ledger.Unmerge(t.Row(key), entries))
	}
	for key, entries := range arriving {
		t.Put(ledger.Merge(t.Row(key), entries, t.Meta.Now))
	}
	return nil
}

// collect files the entries that a row has and another lacks under their keys in the next generation.
func (t *Txn) collect(byKey map[string][]ledger.Entry, row, other ledger.Row) {
	generation, _, _ := catalog.Split(row.Key)
	s, stays := t.Catalog.SpaceOf(generation), map[ledger.Entry]bool{}
	for _, e := range other.Entries(0) {
		stays[e] = true
	}
	for _, e := range row.Entries(0) { // lapsed ones too, which may have been copied before they lapsed
		if !stays[e] {
			key, _ := s.Next.Rekey(&s.Generation, row.Key, e.Name)
			byKey[key] = append(byKey[key], e)
		}
	}
}
