package txn

import (
	"slices"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
)

// maxRechained keeps an owner of very many names from making a transaction that can never end in time.
const maxRechained = 8192

// PutRename is Put for the rows of a rename from the key from. If the owner had the new name already, with redirects of
// its own, those to the old name are given its Chain.
func (t *Txn) PutRename(from, owner string, rows ...ledger.Row) error {
	before := t.Row(from)
	t.Put(rows...)
	for _, old := range before.Members {
		if old.Owner != owner || !old.Owns() || old.Chain == 0 {
			continue
		}
		after := t.Row(from).Members
		i := slices.IndexFunc(after, func(m ledger.Member) bool { return m.Owner == owner && m.Name == old.Name })
		if i < 0 || after[i].Chain == old.Chain {
			continue
		}
		if err := t.rechain(from, old, after[i].Chain); err != nil {
			return err
		}
	}
	return nil
}

func (t *Txn) rechain(key string, old ledger.Member, chain int64) error {
	generation, scope, _ := catalog.Split(key)
	keys, _, err := t.Owned(old.Owner, t.Catalog.SpaceOf(generation).Within(scope), maxRechained)
	if err != nil {
		return err
	}
	needs := make([]Need, len(keys))
	for i, key := range keys {
		needs[i] = Need{Key: key, Owners: []string{old.Owner}}
	}
	if err := t.Load(needs...); err != nil {
		return err
	}
	for _, key := range keys {
		row := t.Row(key)
		row.Members = slices.Clone(row.Members)
		for i, m := range row.Members {
			if m.Owner == old.Owner && m.Chain == old.Chain {
				row.Members[i].Chain = chain
			}
		}
		t.Put(row)
	}
	return nil
}
