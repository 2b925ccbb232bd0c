package rekey

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
)

// Kind is the type of a Finding.
type Kind string

// The kinds of finding.
const (
	Collision   Kind = "collision"
	Displaced   Kind = "displaced"
	Unprotected Kind = "unprotected"
)

// Finding is a new key whose story the operator should hear.
type Finding struct {
	Kind    Kind
	Key     string
	Members []ledger.Member
}

type findingID struct {
	kind Kind
	key  string
}

// move yields what lives in a row, each with its new key, which is valid until the next.
func (k *rekeyer) move(row ledger.Row, now ledger.Time) iter.Seq2[[]byte, ledger.Entry] {
	return func(yield func([]byte, ledger.Entry) bool) {
		for _, e := range row.Entries(now) {
			var key []byte
			if e.Name != "" {
				key = k.New.AppendKey(make([]byte, 0, 64), e.Name)
			} else {
				key, _ = k.rekeyErased(row.Key)
			}
			if !yield(key, e) {
				return
			}
		}
	}
}

func (k *rekeyer) rekeyErased(oldKey string) (key []byte, exact bool) {
	key, exact = k.New.Rekey(k.old, []byte(oldKey))
	return key, exact && k.old.KeyVersion() == k.Old.KeyVersion
}

func (k *rekeyer) mergeAll(c bulk.Chunk) []ledger.Row {
	rows := make([]ledger.Row, len(c.Groups))
	for i, g := range c.Groups {
		rows[i] = k.merge(g.Key, c.Entries[g.From:g.To], c.Origins[g.From:g.To])
	}
	return rows
}

// merge makes the row of a new key. Every owner stays; without one, the hold or cooldown that lasts longest does.
func (k *rekeyer) merge(key string, entries []ledger.Entry, origins []bulk.Origin) ledger.Row {
	var owners []bulk.Origin
	for i, e := range entries {
		if e.Owns() && len(entries) > 1 {
			owners = append(owners, origins[i])
		}
		if e.Name == "" {
			if _, exact := k.rekeyErased(cmp.Or(origins[i].OldKey, key)); !exact {
				k.findings = append(k.findings, Finding{Kind: Unprotected, Key: key})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b ledger.Entry) int { return cmp.Compare(end(b), end(a)) })
	// Every entry was alive when it was read, so the clock has no part here.
	row, verdicts := ledger.Adopt(ledger.Row{Key: key}, entries, 0, make([]ledger.Verdict, 0, 1))

	if len(slices.Compact(owners)) > 1 {
		k.findings = append(k.findings, Finding{Collision, key, row.Members})
	}
	var dropped []ledger.Member
	for i, verdict := range verdicts {
		if verdict == ledger.Outranked {
			dropped = append(dropped, entries[i].Member)
		}
	}
	if dropped != nil {
		k.findings = append(k.findings, Finding{Displaced, key, dropped})
	}
	return row
}

// end ranks entries: owners first, then by how long they keep the key.
func end(e ledger.Entry) uint64 {
	if e.Owns() {
		return uint64(ledger.Never) + 1
	}
	return uint64(max(e.HeldUntil, e.CoolingUntil))
}

// report tells each finding once, though catching up may merge a key again. It runs outside transactions, since the
// listener may be slow.
func (k *rekeyer) report() {
	for _, f := range k.findings {
		if id := (findingID{f.Kind, strings.Clone(f.Key)}); !k.reported[id] {
			k.reported[id] = true
			k.Report(f)
		}
	}
	k.findings = k.findings[:0]
}
