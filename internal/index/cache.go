package index

import (
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// cacheEntries take about 15 MB.
const cacheEntries = 150_000

// cache keeps recent answers of the database, so that popular names do not reach it at every keystroke. An answer is
// the moment at which the key is free: in the past for a free key, and never for a claimed one.
type cache struct {
	answers *otter.Cache[string, ledger.Time]

	mu      sync.Mutex
	applied int64 // the log is evicted up to here
}

func newCache(applied int64) *cache {
	return &cache{answers: otter.Must(&otter.Options[string, ledger.Time]{MaximumSize: cacheEntries}), applied: applied}
}

// put keeps rows that were read at entry seq, unless the log has moved on: the eviction of a newer change would then
// have come and gone.
func (c *cache) put(seq int64, rows []ledger.Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if seq < c.applied {
		return
	}
	for _, row := range rows {
		c.answers.Set(row.Key, row.FreeAt())
	}
}

func (c *cache) evict(e store.Entry) {
	c.mu.Lock()
	c.applied = e.Seq
	c.mu.Unlock()
	if c.answers.EstimatedSize() == 0 {
		return
	}
	for key := range e.Keys.All() {
		if _, ok := c.answers.GetEntryQuietly(string(key)); ok {
			c.answers.Invalidate(string(key))
		}
	}
}
