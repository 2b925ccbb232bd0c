package attach

import (
	"slices"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/names"
)

const (
	// maxSharers keeps a placeholder such as "deleted" from making a row that takes seconds to rewrite.
	maxSharers = 1000
	// crowd is the owner who stands for all rows past maxSharers. Nothing marks it, so the key stays taken.
	crowd = "(more rows)"
)

func entryOf(owner, name string) ledger.Entry {
	return ledger.Entry{Member: ledger.Member{Name: names.Trim(name), Owner: owner, Role: ledger.Attached}}
}

// mirror returns a row in which the table's entries have the key, and the other attached members that are doubted have
// left it. An entry takes the place of its owner's own claim, whose spelling may differ.
func mirror(row ledger.Row, entries []ledger.Entry, doubted func(ledger.Member) bool, now ledger.Time, cooldown time.Duration) ledger.Row {
	if !row.Exists() && len(entries) == 1 { // nearly all of a first backfill
		row.Members = []ledger.Member{entries[0].Member}
		return row
	}
	entries = admit(row, entries)
	kept, staying := map[ledger.Member]bool{}, map[string]bool{}
	for _, e := range entries {
		kept[e.Member], staying[e.Owner] = true, true
	}
	row, _ = ledger.Adopt(row, entries, now, nil)
	leaving := map[string]bool{}
	row = ledger.Depart(row, func(m ledger.Member) bool {
		leaves := !kept[m] && (m.Role == ledger.Attached && doubted(m) || m.Role == ledger.Owner && staying[m.Owner])
		leaving[m.Owner] = leaving[m.Owner] || leaves
		return leaves
	}, now, cooldown)
	// The trace of a departure serves only to repeat a release.
	row.Members = slices.DeleteFunc(row.Members, func(m ledger.Member) bool { return m.Role == ledger.Left && leaving[m.Owner] })
	return row
}

// admit replaces the entries for which a row has no room by the crowd.
func admit(row ledger.Row, entries []ledger.Entry) []ledger.Entry {
	if len(row.Members)+len(entries) <= maxSharers {
		return entries
	}
	known := map[string]bool{}
	for _, m := range row.Members {
		known[m.Owner] = true
	}
	room := maxSharers - len(row.Members)
	var admitted []ledger.Entry
	for _, e := range entries {
		switch {
		case known[e.Owner]:
			admitted = append(admitted, e)
		case room > 0:
			admitted, room = append(admitted, e), room-1
		case !known[crowd]:
			admitted, known[crowd] = append(admitted, entryOf(crowd, e.Name)), true
		}
	}
	return admitted
}
