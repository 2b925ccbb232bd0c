package index

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// maxWaitingKeys bounds the next query.
	maxWaitingKeys = 1 << 16
	// A query waits for the one before it, so that misses share queries. After slowQuery another of the senders takes
	// it, so that one slow query does not stall every miss.
	slowQuery = 2 * time.Millisecond
	senders   = 2
)

// misses gathers the keys that memory could not settle into one query. A check joins only a query that has not begun:
// one that has might miss a write which the check must see.
type misses struct {
	mu   sync.Mutex
	next *query
	wake chan struct{} // there is a next query
	last atomic.Pointer[query]
}

// query's results may be read once done is closed.
type query struct {
	keys []string
	done chan struct{}
	meta store.Meta
	rows map[string]ledger.Row
	err  error
}

func (m *misses) join(keys []string) (*query, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.next == nil {
		m.next = &query{done: make(chan struct{})}
		signal(m.wake)
	} else if len(m.next.keys)+len(keys) > maxWaitingKeys {
		return nil, ErrOverloaded
	}
	m.next.keys = append(m.next.keys, keys...)
	return m.next, nil
}

func (m *misses) take() *query {
	if last := m.last.Load(); last != nil {
		select {
		case <-last.done:
		case <-time.After(slowQuery):
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	q := m.next
	m.next = nil
	m.last.Store(q)
	return q
}

func (ix *Index) sendMisses(ctx context.Context) {
	for received(ctx, ix.misses.wake) {
		q := ix.misses.take()
		ix.queries.Add(1)
		readCtx, cancel := context.WithTimeout(ctx, ReadTimeout)
		var rows []ledger.Row
		q.meta, rows, _, q.err = ix.db.Read(readCtx, q.keys, nil)
		cancel()
		q.rows = make(map[string]ledger.Row, len(rows))
		for _, row := range rows {
			q.rows[row.Key] = row
		}
		close(q.done)
	}
}

// Read asks the database for the rows of keys that were made under v's catalogue. It returns one row a key, stored or
// not, and the database's clock.
func (ix *Index) Read(ctx context.Context, v *View, keys []string) ([]ledger.Row, ledger.Time, error) {
	q, err := ix.misses.join(keys)
	if err != nil {
		return nil, 0, err
	}
	select {
	case <-q.done:
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	case <-ix.running.Done():
		return nil, 0, ErrStopped
	}
	if q.err != nil {
		return nil, 0, q.err
	}
	rows := make([]ledger.Row, len(keys))
	for i, key := range keys {
		rows[i] = q.rows[key]
		rows[i].Key = key
	}
	if err := ix.Confirm(ctx, v, q.meta, rows...); err != nil {
		return nil, 0, err
	}
	if v.memory != nil {
		v.memory.cache.put(q.meta.Head.Seq, rows)
	}
	return rows, q.meta.Now, nil
}

// Confirm returns when rows that were read in state m may be told. It is txn.ErrChanged if v's keys no longer hold.
func (ix *Index) Confirm(ctx context.Context, v *View, m store.Meta, rows ...ledger.Row) error {
	if m.Epoch != v.meta.Epoch {
		if _, err := ix.Latest(ctx); err != nil {
			return err
		}
		return txn.ErrChanged
	}
	var newest int64
	for _, row := range rows {
		newest = max(newest, row.Seq)
	}
	return ix.settleRead(ctx, m, newest)
}
