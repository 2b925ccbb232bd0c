package rekey

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

// The kinds of finding.
const (
	Collision   = "collision"
	Displaced   = "displaced"
	Unprotected = "unprotected"
	Reserved    = "reserved"
)

// Summary counts the keys under the new rules, and the names whose key changes.
type Summary struct {
	Names, Rekeyed int64
	Copied         bool // into a new generation, which leaves the old one to Tidy

	rows int64 // under the old
}

// Survey reports what a change of rules would do to one state of a space. It refuses one that has lost rows.
func Survey(ctx context.Context, db *txn.DB, space string, rules *names.Rules, o job.Options) (sum Summary, err error) {
	sorted := job.NewSorter(o.TempDir)
	defer sorted.Close()
	var sameKeys bool
	err = db.View(ctx, func(t *txn.Txn) error {
		s, err := t.Catalog.Known(space)
		if err != nil {
			return err
		}
		counts, err := t.Counts()
		if err != nil {
			return err
		}
		rules, sameKeys = carryAmendments(s.Rules, rules), s.KeyVersion == rules.KeyVersion()
		next, seed := catalog.Generation{ID: s.ID, Rules: rules}, maphash.MakeSeed()
		sum.rows, err = t.Entries(s.Range(), func(old string, e ledger.Entry) error {
			if e.End() == 0 { // a trace or a redirect keeps no key
				return nil
			}
			key, exact := next.Rekey(&s.Generation, old, e.Name)
			if e.Name != "" && rules.Reserves(e.Name) && !s.Rules.Reserves(e.Name) {
				o.Found(job.Finding{Kind: Reserved, Key: key, Members: []ledger.Member{e.Member}})
			}
			if !exact {
				o.Found(job.Finding{Kind: Unprotected, Key: key})
			}
			if sameKeys {
				return nil
			}
			var origin int64 // tells apart the old keys that meet in a new one
			if key != old {
				origin = int64(maphash.String(seed, old) >> 1)
				sum.Rekeyed++
			}
			return sorted.Add([]byte(key), e, origin)
		})
		if err == nil && sum.rows < counts[s.ID] {
			return txn.Miscount(sum.rows, counts[s.ID])
		}
		return err
	})
	if sum.Names = sum.rows; err != nil || sameKeys {
		return sum, err
	}
	sum.Names = 0
	for c, err := range sorted.Chunks(true) {
		if err != nil {
			return sum, err
		}
		sum.Names += int64(len(c.Groups))
		for _, g := range c.Groups {
			if g.To-g.From > 1 {
				report(g.Key, c.Entries[g.From:g.To], c.Lines[g.From:g.To], o)
			}
		}
	}
	return sum, ctx.Err()
}

// report tells of entries that meet in one key. Every owner stays; without one, the longest hold or cooldown does.
func report(key string, entries []ledger.Entry, origins []int64, o job.Options) {
	var owners, dropped []ledger.Member
	var from []int64
	for i, e := range entries {
		if e.Owns() {
			owners, from = append(owners, e.Member), append(from, origins[i])
		}
	}
	if len(slices.Compact(from)) > 1 {
		o.Found(job.Finding{Kind: Collision, Key: key, Members: owners})
	}
	slices.SortStableFunc(entries, ledger.ByRank)
	for _, e := range entries[max(len(owners), 1):] {
		dropped = append(dropped, e.Member)
	}
	if dropped != nil {
		o.Found(job.Finding{Kind: Displaced, Key: key, Members: dropped})
	}
}
