// Package txn runs transactions on a store, and keeps the names, their history, the counts and the log in step.
package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

var (
	// ErrSkip ends the transaction whose callback returns it, without a commit and without an error.
	ErrSkip = errors.New("nothing to write")
	// ErrChanged says that the catalogue has changed under a call. Another try will do.
	ErrChanged = errors.New("the database's rules or spaces have just changed")

	errNeedsLock = errors.New("this cannot be decided without the lock")
)

// DB is a store, and its catalogue as last seen. It is safe for concurrent use.
type DB struct {
	Store store.Store

	catalog  atomic.Pointer[catalog.Catalog]
	damage   atomic.Pointer[error] // found by the last audit
	unsealed chan struct{}
	opened   time.Time

	mu      sync.Mutex
	latest  store.Meta
	rewound time.Time
}

// New reads nothing yet.
func New(s store.Store) *DB {
	db := &DB{Store: s, unsealed: make(chan struct{}, 1), opened: time.Now()}
	db.catalog.Store(&catalog.Catalog{})
	return db
}

// Catalog returns the catalogue as last seen, which may be old.
func (db *DB) Catalog() *catalog.Catalog { return db.catalog.Load() }

// Latest returns the newest state seen so far.
func (db *DB) Latest() store.Meta {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.latest
}

// Unlisted returns for how much longer a node may have a lease that the list of readers does not show, because a restore
// has taken the list back in time. Nothing then says how long that lease is. For a restore from just before the
// opening, which nobody can notice, the usual one has to do: otherwise each command would take a second.
func (db *DB) Unlisted(usual time.Duration) time.Duration {
	db.mu.Lock()
	defer db.mu.Unlock()
	return max(time.Until(db.opened.Add(Outlast(usual))), time.Until(db.rewound.Add(Outlast(MaxLease))))
}

// Rewound notes that the database may have been restored.
func (db *DB) Rewound() {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.rewound = time.Now()
}

// observe runs a call to the store, and compares its state with the newest from before the call.
func (db *DB) observe(call func() (store.Meta, error)) (store.Meta, error) {
	before := db.Latest()
	m, err := call()
	if err != nil {
		return m, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if m.Head.Seq <= before.Head.Seq && m.Head != before.Head {
		db.latest, db.rewound = m, time.Now()
	} else if m.Head.Seq > db.latest.Head.Seq {
		db.latest = m
	}
	return m, nil
}

// Read is the store's, on a database that dibs vouches for.
func (db *DB) Read(ctx context.Context, keys, names []string) (m store.Meta, rows []ledger.Row, records []store.Record, err error) {
	m, err = db.observe(func() (m store.Meta, err error) {
		m, rows, records, err = db.Store.Read(ctx, keys, names)
		return m, err
	})
	if err == nil {
		err = db.trust(m)
	}
	return m, rows, records, err
}

// Poll is the store's, on a database that dibs vouches for, with the catalogue of that state.
func (db *DB) Poll(ctx context.Context, seq int64) (m store.Meta, c *catalog.Catalog, entries []store.Entry, err error) {
	m, err = db.observe(func() (m store.Meta, err error) {
		m, entries, err = db.Store.Poll(ctx, seq)
		return m, err
	})
	if err == nil {
		err = db.trust(m)
	}
	if err == nil && db.Catalog().Epoch != m.Epoch {
		err = db.Refresh(ctx)
	}
	if c = db.Catalog(); err == nil && c.Epoch != m.Epoch {
		err = ErrChanged
	}
	return m, c, entries, err
}

// Refresh brings the catalogue up to date. It fails where View would.
func (db *DB) Refresh(ctx context.Context) error {
	return db.View(ctx, func(*Txn) error { return nil })
}

// View runs fn on one state of the database. It may load, but nothing that it puts is stored.
func (db *DB) View(ctx context.Context, fn func(*Txn) error) error {
	return db.Inspect(ctx, func(t *Txn) error {
		if err := db.trust(t.Meta); err != nil {
			return err
		}
		return fn(t)
	})
}

// Inspect is View on a database that may be unsealed.
func (db *DB) Inspect(ctx context.Context, fn func(*Txn) error) error {
	return db.Store.View(ctx, func(r store.Reader) error {
		t, err := db.begin(ctx, r)
		if err != nil {
			return err
		}
		return fn(t)
	})
}

// begin starts on a state that holds still.
func (db *DB) begin(ctx context.Context, r store.Reader) (_ *Txn, err error) {
	t := db.newTxn(ctx)
	t.reader = r
	if t.Meta, err = r.Meta(); err != nil || t.Meta.Epoch == t.Catalog.Epoch {
		return t, err
	}
	value, err := t.Record(catalog.Record)
	if err != nil {
		return nil, err
	}
	if value == nil {
		return nil, fmt.Errorf("%w: its list of spaces is missing, as in the middle of a restore", store.ErrDamaged)
	}
	if t.Catalog, err = catalog.Decode(value, t.Catalog); err != nil {
		return nil, err
	}
	t.Catalog.Epoch = t.Meta.Epoch
	if t.Meta.Sealed() {
		db.catalog.Store(t.Catalog)
	}
	return t, nil
}

// Update runs fn as the only writer, and logs the transaction even if nothing changed: a repeated write must reach the
// standby too. It returns the state that it committed. Fn may be run again.
func (db *DB) Update(ctx context.Context, fn func(*Txn) error) (store.Meta, error) {
	return db.update(ctx, func(t *Txn) error {
		if err := db.trust(t.Meta); err != nil {
			return err
		}
		return fn(t)
	})
}

func (db *DB) update(ctx context.Context, fn func(*Txn) error) (store.Meta, error) {
	var t *Txn
	m, err := db.observe(func() (store.Meta, error) {
		return db.Store.Write(ctx, func(tx store.Tx) (err error) {
			if t, err = db.begin(ctx, tx); err != nil {
				return err
			}
			t.tx = tx
			if err := fn(t); err != nil {
				return err
			}
			if err := t.Flush(); err != nil {
				return err
			}
			return tx.Append(t.finish())
		})
	})
	return db.committed(ctx, t, m, err)
}

// Try is Update without the lock while fn reads and decides. Its writes are then sent whole, on condition that what
// they replace is still there. If they lose, or fn needs more than rows and records, it decides again under the lock.
//
// Fn starts with the catalogue as last seen, and has a Meta once it has loaded anything.
func (db *DB) Try(ctx context.Context, fn func(*Txn) error) (store.Meta, error) {
	t := db.newTxn(ctx)
	err := fn(t)
	if err == nil && t.Meta.Epoch == 0 {
		err = t.fetch(nil, nil)
	}
	if err == nil {
		err = t.Flush()
	}
	var m store.Meta
	if err == nil {
		m, err = db.observe(func() (store.Meta, error) {
			return db.Store.Write(ctx, func(tx store.Tx) error {
				if err := tx.Apply(&t.out); err != nil {
					return err
				}
				return tx.Append(t.finish())
			})
		})
	}
	if errors.Is(err, errNeedsLock) || errors.Is(err, store.ErrConflict) {
		return db.Update(ctx, fn)
	}
	return db.committed(ctx, t, m, err)
}

func (db *DB) committed(ctx context.Context, t *Txn, m store.Meta, err error) (store.Meta, error) {
	if errors.Is(err, ErrSkip) {
		return t.Meta, nil
	}
	if err == nil && m.LogBytes/trimEvery != (m.LogBytes-t.entry.Delta.LogBytes)/trimEvery {
		_ = db.Trim(ctx) // or else the next one does
	}
	return m, err
}

// Sleep returns early, with an error, if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
