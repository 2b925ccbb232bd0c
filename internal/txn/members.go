package txn

import (
	"maps"
	"slices"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// Need says what a decision must know of a key, so that a key with very many members costs no more than any other.
type Need struct {
	Key       string
	Owners    []string // all their members
	Spellings []string // some owners who have each of these, exactly and in any letter case
}

// NeedFor returns what adopting or removing entries needs of their key.
func NeedFor(key string, entries ...ledger.Entry) Need {
	need := Need{Key: key, Owners: make([]string, 1, len(entries)+1)} // an entry may give an ownerless name its owner
	for _, e := range entries {
		if e.Owner == "" {
			need.Spellings = append(need.Spellings, e.Name)
		} else {
			need.Owners = append(need.Owners, e.Owner)
		}
	}
	return need
}

// Load reads rows, for Row and Put. A shared key also gets an owner whom its need does not name, if it has one, so
// that the last to leave is known for the last.
func (t *Txn) Load(needs ...Need) error {
	keys := make([]string, len(needs))
	for i, need := range needs {
		keys[i] = need.Key
	}
	if err := t.Prefetch(keys, nil); err != nil {
		return err
	}
	shared := map[string]Need{}
	for _, need := range needs {
		if t.Row(need.Key).More > 0 {
			all := shared[need.Key]
			shared[need.Key] = Need{need.Key, append(all.Owners, need.Owners...), append(all.Spellings, need.Spellings...)}
		}
	}
	for _, need := range shared {
		if err := t.loadMembers(need); err != nil {
			return err
		}
	}
	return nil
}

func (t *Txn) loadMembers(need Need) error {
	r, err := t.Reader()
	if err != nil {
		return err
	}
	c, named := t.rows[need.Key], map[string]bool{}
	for _, owner := range need.Owners {
		named[owner] = true
	}
	if len(named) > 0 {
		if err := c.reveal(r.Members(need.Key, slices.Sorted(maps.Keys(named)))); err != nil {
			return err
		}
	}
	for _, spelling := range need.Spellings {
		tag := store.Tag(ledger.Member{Name: spelling})
		for _, prefix := range []string{tag, tag[:store.TagFolded]} {
			if err := c.reveal(r.Tagged(need.Key, store.Prefix(prefix), 2)); err != nil {
				return err
			}
		}
	}
	if slices.ContainsFunc(c.New.Members, func(m ledger.Member) bool { return m.Owns() && !named[m.Owner] }) {
		return nil
	}
	return c.reveal(r.Tagged(need.Key, Owning, len(c.Old.Members)))
}

// Owning holds the tags of the members who own their key.
var Owning = store.Prefix(store.Tag(ledger.Member{})[:store.TagRole])

// reveal adds the stored members that were not loaded yet, before and after the change.
func (c *Change) reveal(found []ledger.Member, err error) error {
	loaded := setOf(c.Old.Members[1:])
	found = slices.DeleteFunc(found, func(m ledger.Member) bool { return loaded[m] })
	c.Old, c.New = c.Old.Reveal(found), c.New.Reveal(found)
	return err
}

func setOf(members []ledger.Member) map[ledger.Member]bool {
	set := make(map[ledger.Member]bool, len(members))
	for _, m := range members {
		set[m] = true
	}
	return set
}

func further(row ledger.Row) []ledger.Member { return row.Members[min(1, len(row.Members)):] }

func (t *Txn) saveMembers(c *Change) {
	old, next := further(c.Old), further(c.New)
	if c.Old.More > 0 && c.New.More == 0 {
		t.out.DropMembers, old = append(t.out.DropMembers, c.New.Key), nil
	}
	if len(old)+len(next) == 0 {
		return
	}
	missing := func(list []store.Member, from []ledger.Member, in map[ledger.Member]bool) []store.Member {
		for _, m := range from {
			if !in[m] {
				list = append(list, store.Member{Key: c.New.Key, Member: m})
			}
		}
		return list
	}
	t.out.DeleteMembers = missing(t.out.DeleteMembers, old, setOf(next))
	t.out.InsertMembers = missing(t.out.InsertMembers, next, setOf(old))
}

// Owned returns, in order, the first limit stored keys in r that mention an owner, and those that were put since.
func (t *Txn) Owned(owner string, r store.Range, limit int) (keys []string, more bool, err error) {
	reader, err := t.Reader()
	if err != nil {
		return nil, false, err
	}
	if keys, err = reader.Owned(owner, r, limit); err != nil {
		return nil, false, err
	}
	more = len(keys) == limit
	for key, c := range t.rows {
		if r.Contains(key) && c.New.Mentions(owner) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), more, nil
}

// Whole returns the first stored rows in r, with all their members.
func (t *Txn) Whole(r store.Range, limit int) (rows []ledger.Row, err error) {
	reader, err := t.Reader()
	if err != nil {
		return nil, err
	}
	err = reader.Rows(r, limit, func(row ledger.Row) error {
		rows = append(rows, row)
		return nil
	})
	if err != nil || !slices.ContainsFunc(rows, func(row ledger.Row) bool { return row.More > 0 }) {
		return rows, err
	}
	members := map[string][]ledger.Member{}
	err = reader.AllMembers(store.Range{From: r.From, To: rows[len(rows)-1].Key + "\x00"}, func(m store.Member) error {
		members[m.Key] = append(members[m.Key], m.Member)
		return nil
	})
	for i, row := range rows {
		rows[i] = row.Reveal(members[row.Key])
	}
	return rows, err
}

// Complete returns a row that is as stored, with all its members.
func (t *Txn) Complete(row ledger.Row) (ledger.Row, error) {
	if row.More == 0 {
		return row, nil
	}
	rows, err := t.Whole(store.Range{From: row.Key, To: row.Key + "\x00"}, 1)
	return append(rows, row)[0], err
}

// Entries streams all that lives under the keys in r, in any order, and counts the rows.
func (t *Txn) Entries(r store.Range, fn func(key string, e ledger.Entry) error) (rows int64, err error) {
	reader, err := t.Reader()
	if err != nil {
		return 0, err
	}
	err = reader.Rows(r, 0, func(row ledger.Row) error {
		rows++
		for _, e := range row.Entries(t.Meta.Now) {
			if err := fn(row.Key, e); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return rows, reader.AllMembers(r, func(m store.Member) error { return fn(m.Key, ledger.Entry{Member: m.Member}) })
}
