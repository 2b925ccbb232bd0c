package index

import (
	"context"
	"sync"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

const (
	// maxWaitingKeys bounds the next query.
	maxWaitingKeys = 1 << 16
	// A query costs as much as some thirty of its keys, so a busy node leaves queryGap between two, unless the second
	// has enoughKeys sooner.
	queryGap   = 2 * time.Millisecond
	enoughKeys = 32
	// maxHasty bounds the queries that go at once after a wait was in vain.
	maxHasty = 1024
)

// misses gathers the keys that memory could not settle into one query. A check joins only a query that has not begun:
// one that has might miss a write which the check must see.
type misses struct {
	mu   sync.Mutex
	next *query
	wake chan struct{} // there is a next query, or it has enough keys

	// The sender's own.
	lastSent       time.Time
	hasty, backoff int
}

// query's results may be read once done is closed.
type query struct {
	keys   []string
	joined time.Time // by the last check
	done   chan struct{}
	meta   store.Meta
	rows   store.Rows
	err    error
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
	before := len(m.next.keys)
	if m.next.keys = append(m.next.keys, keys...); before < enoughKeys && len(m.next.keys) >= enoughKeys {
		signal(m.wake)
	}
	m.next.joined = time.Now()
	return m.next, nil
}

// take returns the next query when it is due. Waiting pays only while new checks keep coming. A few callers in a loop
// all join at once, and would just be held up, so each wait in vain is followed by more and more queries without one.
func (m *misses) take() *query {
	started, waited := time.Now(), false
	if wait := queryGap - started.Sub(m.lastSent); m.hasty > 0 {
		m.hasty--
	} else if wait > 0 && !m.hasEnough() {
		select {
		case <-time.After(wait):
			waited = wait > queryGap/2 // a short wait proves nothing
		case <-m.wake:
		}
	}

	m.mu.Lock()
	q := m.next
	m.next = nil
	select {
	case <-m.wake: // it was about q
	default:
	}
	m.mu.Unlock()

	if m.lastSent = time.Now(); waited && q.joined.Sub(started) < queryGap/8 {
		m.hasty, m.backoff = m.backoff, min(4*m.backoff+1, maxHasty)
	} else if waited {
		m.backoff /= 16
	}
	return q
}

func (m *misses) hasEnough() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.next.keys) >= enoughKeys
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
