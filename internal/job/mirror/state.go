package mirror

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

// state is the store's, beside a catalogue.
type state struct {
	store.FeedState
	catalog *catalog.Catalog
}

// lookIn reads the state of a view, or under the lock.
func lookIn(t *txn.Txn) (store.Inbox, state, error) {
	r, err := t.Reader()
	if err != nil {
		return nil, state{}, err
	}
	in := r.(store.Inbox)
	s, err := in.Look()
	return in, state{s, t.Catalog}, err
}

// fault returns nil if draining would bring a space's names up to date.
func (s state) fault(space *catalog.Space) (err error) {
	if space.Attached && !s.feeds(space.Name) {
		return s.errLost(space)
	}
	for _, a := range s.Tables {
		switch {
		case a.Space != space.Name:
		case a.Broken != nil:
			return a.Broken
		case a.Due > store.Reconcile:
			err = errBackfill
		}
	}
	return err
}

// worthDraining reports whether any space would gain by it. Otherwise the marks are best left for the backfill to drop.
func (s state) worthDraining() bool {
	return slices.ContainsFunc(s.Tables, func(a store.Attachment) bool { return s.fault(&catalog.Space{Name: a.Space}) == nil })
}

// lost reports a space that has a table, of which the store knows nothing.
func (s state) lost() error {
	for _, space := range s.catalog.Spaces {
		if space.Attached && !s.feeds(space.Name) {
			return s.errLost(space)
		}
	}
	return nil
}

func (s state) errLost(space *catalog.Space) error {
	return cmp.Or(s.Missing, fmt.Errorf("%w: the record of what is attached to the space %s is missing; run `dibs attach` again",
		store.ErrUntrusted, space.Name))
}

func (s state) feeds(space string) bool {
	return slices.ContainsFunc(s.Tables, func(a store.Attachment) bool { return a.Space == space })
}

// backfillDue reports whether a space waits for a pass.
func (s state) backfillDue() bool {
	return slices.ContainsFunc(s.Tables, func(a store.Attachment) bool { return a.Broken == nil && a.Due > store.Reconcile })
}

// passDue reports whether there is work on a whole table that can be done.
func (s state) passDue() bool {
	return s.leaving() || slices.ContainsFunc(s.Tables, func(a store.Attachment) bool { return a.Broken == nil && a.Due != store.Nothing })
}

func (s state) leaving() bool {
	return slices.ContainsFunc(s.Tables, func(a store.Attachment) bool { return a.Leaving })
}

// current reports whether a table's marks tell of all its new names.
func current(a store.Attachment) bool {
	return !a.Leaving && a.Broken == nil && a.Due <= store.Reconcile
}

// table returns the attachment with that number, or nil.
func (s state) table(number int) *store.Attachment {
	if i := slices.IndexFunc(s.Tables, func(a store.Attachment) bool { return a.Number == number }); i >= 0 {
		return &s.Tables[i]
	}
	return nil
}

// tableOf returns the table that an attached member is from, or nil. The longest prefix decides.
func (s state) tableOf(space, scope, owner string) (found *store.Attachment) {
	for i, a := range s.Tables {
		matches := a.Space == space && (a.ScopeColumn != "" || a.Scope == scope) && strings.HasPrefix(owner, a.Prefix)
		if matches && (found == nil || len(a.Prefix) > len(found.Prefix)) {
			found = &s.Tables[i]
		}
	}
	return found
}

// seat is a row of a table, as dibs stores it. The zero seat stands for a row without a name.
type seat struct {
	key string
	ledger.Member
}

// appendKey appends a row's stored key, or nothing if it has no name or no usable scope.
func appendKey(dst []byte, space *catalog.Space, from *store.Attachment, row store.TableRow) []byte {
	place, err := space.Place(cmp.Or(from.Scope, row.Scope))
	if err != nil || row.Name == "" {
		return dst
	}
	bare := len(place.AppendPrefix(dst))
	if key := place.AppendKey(dst, row.Name); len(key) > bare {
		return key
	}
	return dst
}

func memberOf(from *store.Attachment, row store.TableRow) ledger.Member {
	return attached(ledger.Member{Name: names.Trim(row.Name), Owner: from.Prefix + row.ID})
}

// attached returns a member as its row gives it, with no chain.
func attached(m ledger.Member) ledger.Member {
	return ledger.Member{Name: m.Name, Owner: m.Owner, Role: ledger.Attached}
}

func seatOf(space *catalog.Space, from *store.Attachment, row store.TableRow) seat {
	key := appendKey(nil, space, from, row)
	if len(key) == 0 {
		return seat{}
	}
	return seat{string(key), memberOf(from, row)}
}

func scopeOf(key string) string {
	_, scope, _ := catalog.Split(key)
	return scope
}
