package index

import (
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// View is what one poll confirmed. It serves the check for which it was got, and no later one.
type View struct {
	Catalog *catalog.Catalog

	meta    store.Meta
	started time.Time
	reader  int64         // as which the poll showed this node
	lease   time.Duration // zero if it did not
	memory  *memory       // nil while it is behind the log

	faults map[string]error // by space
}

// Fault says why nothing may be told of a space's names, or is nil.
func (v *View) Fault(space string) error { return v.faults[space] }

// Down returns a fault if every space has one.
func (v *View) Down() error {
	if len(v.faults) < len(v.Catalog.Spaces) {
		return nil
	}
	return v.faults[catalog.Default]
}

// Place is the catalogue's, for a space without a fault.
func (v *View) Place(space, scope string) (catalog.Place, error) {
	place, err := v.Catalog.Place(space, scope)
	if err == nil {
		err = v.faults[space]
	}
	return place, err
}

// Meta is the database's state at the poll.
func (v *View) Meta() store.Meta { return v.meta }

// filter leaves out one that was made from a later state. That lacks the rows removed since, and after a change of rules
// those are all that the view's catalogue knows of.
func (v *View) filter() *filter {
	if v.memory == nil {
		return nil
	}
	if f := v.memory.filter.Load(); f != nil && f.from <= v.meta.Head.Seq {
		return f
	}
	return nil
}

// HasFilter reports whether Absent can be true.
func (v *View) HasFilter() bool { return v.filter() != nil }

// Absent reports whether the filter knows that no row has the key.
func (v *View) Absent(key []byte) bool {
	f := v.filter()
	return f != nil && !f.MayContain(key)
}

// MayContainAll sets out[i] to the opposite of Absent(keys[i]).
func (v *View) MayContainAll(keys [][]byte, out []bool) {
	if f := v.filter(); f != nil {
		f.MayContainAll(keys, out)
		return
	}
	for i := range keys {
		out[i] = true
	}
}

// Cached returns the cache's answer for a key, if it has one that holds.
func (v *View) Cached(key string) (free, ok bool) {
	if v.memory == nil {
		return false, false
	}
	freeAt, ok := v.memory.cache.get(key)
	// At the check's arrival the database's clock was within a lease of the poll's.
	switch {
	case ok && freeAt <= v.meta.Now:
		return true, true
	case ok && freeAt > v.meta.Now.Add(txn.Outlast(v.lease)):
		return false, true
	}
	return false, false
}
