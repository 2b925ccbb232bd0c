package dibs

import (
	"context"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

// Resolution says where a name leads.
type Resolution struct {
	Name  string `json:"name"` // the present one
	Owner string `json:"owner"`
	Moved bool   `json:"moved"`
}

// Resolve leads from a name to its owner's present one, through any number of renames and past the cooldown, until
// somebody else takes it. That is the redirect for an old profile's URL. It is ErrNotFound where the owner has released
// or transferred the present name, or was forgotten.
//
// Where several owners have shared a key, the spelling says who is meant. If it could mean two, that is ErrNotFound.
func (s Space) Resolve(ctx context.Context, name string) (res Resolution, err error) {
	err = s.withPlace(ctx, func(v *index.View, place catalog.Place) error {
		key := place.Key(name)
		if res = (Resolution{}); v.Absent([]byte(key)) {
			return nil
		}
		rows, _, err := s.r.read(ctx, v, []string{key})
		if err != nil || !rows[0].Exists() {
			return err
		}
		if m := rows[0].Members[0]; rows[0].More == 0 && (m.Owns() || m.Chain == 0) {
			if m.Owns() {
				res = Resolution{Name: m.Name, Owner: m.Owner}
			}
			return nil
		}
		if err := s.r.catchUp(ctx); err != nil {
			return err
		}
		return s.r.viewRows(ctx, v, func(t *txn.Txn) (rows []ledger.Row, err error) {
			res, rows, err = follow(t, place, key, names.Trim(name))
			return rows, err
		})
	})
	if err == nil && res.Name == "" {
		err = ErrNotFound
	}
	return res, err
}

func follow(t *txn.Txn, place catalog.Place, key, spelling string) (res Resolution, read []ledger.Row, err error) {
	if err := t.Prefetch([]string{key}, nil); err != nil {
		return res, nil, err
	}
	read = []ledger.Row{t.Row(key)}
	old, err := meant(t, t.Row(key), spelling)
	if err != nil || old.Role == 0 || old.Owns() {
		return Resolution{Name: old.Name, Owner: old.Owner}, read, err
	}
	if old.Chain == 0 {
		return res, read, nil
	}
	err = eachOwned(t, old.Owner, place.Range(), MaxPage, func(row ledger.Row, m ledger.Member) bool {
		if m.Owns() && m.Chain == old.Chain {
			res, read = Resolution{m.Name, m.Owner, true}, append(read, row)
		}
		return !res.Moved
	})
	return res, read, err
}

// meant returns the member of a row that a spelling stands for, or the zero one.
func meant(t *txn.Txn, row ledger.Row, spelling string) (ledger.Member, error) {
	reader, err := t.Reader()
	if err != nil || !row.Exists() {
		return ledger.Member{}, err
	}
	if row.More == 0 {
		return row.Members[0], nil
	}
	owning, gone := store.Tag(ledger.Member{Name: spelling}), store.Tag(ledger.Member{Name: spelling, Role: ledger.Left})
	// Whoever has the very spelling comes first, then whoever had it, and then either in another letter case.
	for _, prefixes := range [][]string{{owning}, {gone}, {owning[:store.TagFolded], gone[:store.TagFolded]}} {
		var found []ledger.Member
		for _, prefix := range prefixes {
			further, err := reader.Tagged(row.Key, store.Prefix(prefix), 2)
			if err != nil {
				return ledger.Member{}, err
			}
			if found = append(found, further...); strings.HasPrefix(store.Tag(row.Members[0]), prefix) {
				found = append(found, row.Members[0])
			}
		}
		if slices.ContainsFunc(found, func(m ledger.Member) bool { return m.Owner != found[0].Owner }) {
			break
		}
		if len(found) > 0 {
			return found[0], nil
		}
	}
	return ledger.Member{}, nil
}

// eachOwned calls fn with an owner's members under the keys in r, in order, until it returns false.
func eachOwned(t *txn.Txn, owner string, r store.Range, batch int, fn func(ledger.Row, ledger.Member) bool) error {
	reader, err := t.Reader()
	for more := true; more && err == nil; {
		var keys []string
		if keys, err = reader.Owned(owner, r, batch); err != nil || len(keys) == 0 {
			break
		}
		needs := make([]txn.Need, len(keys))
		for i, key := range keys {
			needs[i] = txn.Need{Key: key, Owners: []string{owner}}
		}
		if err = t.Load(needs...); err != nil {
			break
		}
		for _, key := range keys {
			for _, m := range t.Row(key).Members {
				if m.Owner == owner && !fn(t.Row(key), m) {
					return nil
				}
			}
		}
		r, more = r.After(keys[len(keys)-1]), len(keys) == batch
		err = t.Flush() // which only forgets them
	}
	return err
}
