package index

import (
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

// View is what one poll confirmed. It serves the check for which it was got, and no later one.
type View struct {
	Rules *names.Rules

	meta    store.Meta
	started time.Time
	lease   time.Duration // zero where this node may not lease
	filter  *filter       // nil while it is built, or behind the log
	cache   *cache        // nil while it is behind the log
}

// covers says whether the view may answer a check. The lease runs from the poll's start: a slow reply says nothing of
// commits made while it travelled. The wall clock counts too, because the monotonic one stops in suspend.
func (v *View) covers(arrived time.Time) bool {
	age := arrived.Sub(v.started)
	return age < 0 || age < v.lease && arrived.UnixNano()-v.started.UnixNano() < int64(v.lease)
}

// Identity tells under which rules and tables the view's keys hold.
func (v *View) Identity() store.Identity { return v.meta.Identity }

// Now is the database's clock at the poll.
func (v *View) Now() ledger.Time { return v.meta.Now }

// HasFilter reports whether Absent can ever be true.
func (v *View) HasFilter() bool { return v.filter != nil }

// Absent reports whether the filter knows that no row has the key.
func (v *View) Absent(key []byte) bool { return v.filter != nil && !v.filter.MayContain(key) }

// MayContainAll sets out[i] to the opposite of Absent(keys[i]).
func (v *View) MayContainAll(keys [][]byte, out []bool) {
	if v.filter != nil {
		v.filter.MayContainAll(keys, out)
		return
	}
	for i := range keys {
		out[i] = true
	}
}

// Cached returns the cache's answer for a key, if it has one that holds.
func (v *View) Cached(key string) (free, ok bool) {
	if v.cache == nil {
		return false, false
	}
	freeAt, ok := v.cache.get(key)
	// At the check's arrival the database's clock was within a lease of the poll's.
	switch {
	case ok && freeAt <= v.meta.Now:
		return true, true
	case ok && freeAt > v.meta.Now.Add(outlast(v.meta.Lease)):
		return false, true
	}
	return false, false
}
