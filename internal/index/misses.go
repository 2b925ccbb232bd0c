package index

import (
	"context"
	"sync"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// maxWaitingKeys bounds the next query.
const maxWaitingKeys = 1 << 16

// misses gathers the keys that memory could not settle into one query. A check joins only a query that has not begun:
// one that has might miss a write which the check must see.
type misses struct {
	mu   sync.Mutex
	next *query
	wake chan struct{}
}

// query's results may be read once done is closed.
type query struct {
	keys []string
	done chan struct{}
	meta store.Meta
	rows store.Rows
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
	m.mu.Lock()
	defer m.mu.Unlock()
	q := m.next
	m.next = nil
	return q
}

func (ix *Index) sendMisses(ctx context.Context) {
	for {
		select {
		case <-ix.misses.wake:
		case <-ctx.Done():
			return
		}
		q := ix.misses.take()
		ix.queries.Add(1)
		readCtx, cancel := context.WithTimeout(ctx, ReadTimeout)
		var rows []ledger.Row
		q.meta, rows, q.err = ix.store.Read(readCtx, q.keys)
		cancel()
		q.rows = store.ByKey(rows)
		close(q.done)
	}
}

// Read asks the database for the rows of keys that were made under v's rules. It returns one row a key, stored or not,
// and the database's clock.
func (ix *Index) Read(ctx context.Context, v *View, keys []string) ([]ledger.Row, ledger.Time, error) {
	q, err := ix.misses.join(keys)
	if err != nil {
		return nil, 0, err
	}
	select {
	case <-q.done:
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	case <-ix.closed:
		return nil, 0, ErrClosed
	}
	if q.err != nil {
		return nil, 0, q.err
	}
	if q.meta.Identity != v.meta.Identity {
		if _, err := ix.Latest(ctx); err != nil {
			return nil, 0, err
		}
		return nil, 0, ErrChanged
	}

	rows := make([]ledger.Row, len(keys))
	var newest int64
	for i, key := range keys {
		rows[i] = q.rows.Row(key)
		newest = max(newest, rows[i].Seq)
	}
	if err := ix.settleRead(ctx, v, q.meta, newest); err != nil {
		return nil, 0, err
	}
	if v.cache != nil {
		v.cache.put(q.meta.Head.Seq, rows)
	}
	return rows, q.meta.Now, nil
}
