package bulk

import (
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// RowsOf returns the stored rows of a chunk's keys, and maybe others. A new database has few in the chunk's range, and
// one look at the range then saves a lookup for each key.
func RowsOf(e *store.Edit, c Chunk) ([]ledger.Row, error) {
	limit := len(c.Groups) + len(c.Groups)/8 + 1
	rows, err := e.Between(c.Groups[0].Key, c.Groups[len(c.Groups)-1].Key, limit)
	if err != nil || len(rows) < limit {
		return rows, err
	}
	return e.Get(store.Live, c.Keys())
}

// Keys returns the chunk's keys, in order.
func (c Chunk) Keys() []string {
	keys := make([]string, len(c.Groups))
	for i, g := range c.Groups {
		keys[i] = g.Key
	}
	return keys
}
