package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/store"
)

// MaxLease is the longest lease that any node takes.
const MaxLease = time.Second

// Names and prefixes of records that several packages know.
const (
	TicketPrefix   = "ticket/"
	SnapshotRecord = "snapshot"
)

// ErrUnsealed says that the tables have not been checked since another program wrote them.
var ErrUnsealed = errors.New("another program has written or restored dibs's tables, and they are being checked")

// Outlast returns a wait after which a lease that had begun is over, also on a node whose clock runs slow.
func Outlast(lease time.Duration) time.Duration { return lease + lease/10 + time.Millisecond }

// trust refuses a state that dibs does not vouch for, and calls for an audit.
func (db *DB) trust(m store.Meta) error {
	if m.Sealed() {
		if db.damage.Load() != nil {
			db.damage.Store(nil)
		}
		return nil
	}
	select {
	case db.unsealed <- struct{}{}:
	default:
	}
	if damage := db.damage.Load(); damage != nil {
		return *damage
	}
	return ErrUnsealed
}

// Watch audits the database whenever a call has found it unsealed, until ctx ends.
func (db *DB) Watch(ctx context.Context, logger *slog.Logger) {
	for {
		select {
		case <-db.unsealed:
		case <-ctx.Done():
			return
		}
		started := time.Now()
		sealed, err := db.Audit(ctx)
		if sealed {
			logger.Warn("another program wrote or restored dibs's tables; they are whole, and in use again")
		}
		if errors.Is(err, store.ErrDamaged) {
			_ = Sleep(ctx, time.Second+4*time.Since(started)) // each audit reads every key
		}
	}
}

// Unseal stops every node from answering until an audit has passed. The damage is this node's answer meanwhile.
func (db *DB) Unseal(ctx context.Context, damage error) error {
	defer db.damage.Store(&damage)
	_, err := db.update(ctx, func(t *Txn) error {
		t.entry.Seal = new(int64(-1))
		return nil
	})
	return err
}

// Census is one state of the database, with its rows counted.
type Census struct {
	Meta    store.Meta
	Catalog *catalog.Catalog
	// Found are the rows that are there, and Expected those that dibs's own writes have left.
	Found, Expected Counts
	Tickets         int64

	began time.Time
}

// Rows is the number of rows that are there.
func (c *Census) Rows() (n int64) {
	for _, found := range c.Found {
		n += found
	}
	return n
}

// Damage returns nil if the rows are as many as dibs has written.
func (c *Census) Damage() error {
	known := c.Catalog.Generations()
	for id := range c.Found {
		if !slices.ContainsFunc(known, func(g *catalog.Generation) bool { return g.ID == id }) {
			return errForeignRows
		}
	}
	if c.Rows() != c.Meta.Rows() || !maps.Equal(c.Found, c.Expected) || c.Tickets != c.Meta.Pending {
		return Miscount(c.Rows(), c.Meta.Rows())
	}
	return nil
}

var errForeignRows = fmt.Errorf("%w: it has names of spaces that it does not list, as when a dump is loaded into tables "+
	"that exist; restore it whole, in the place of those", store.ErrDamaged)

// Miscount is the damage of a database that has other rows than dibs has written.
func Miscount(found, expected int64) error {
	return fmt.Errorf("%w: it has %d names and should have %d; restore it whole, or accept that with `dibs verify --recount`",
		store.ErrDamaged, found, expected)
}

// Census counts the rows of a view.
func (t *Txn) Census() (c *Census, err error) {
	c = &Census{Meta: t.Meta, Catalog: t.Catalog, Found: Counts{}, began: time.Now()}
	if c.Expected, err = t.Counts(); err != nil {
		return nil, err
	}
	tickets, err := t.reader.Records(store.Prefix(TicketPrefix), 0)
	if err != nil {
		return nil, err
	}
	c.Tickets = int64(len(tickets))
	return c, t.reader.Keys(func(key []byte) error {
		var generation int64
		if len(key) > 0 && key[0] == 0 {
			generation, _, _ = catalog.Split(string(key))
		}
		c.Found[generation]++
		return nil
	})
}

// Audit seals a database that another program has written, if it is whole. It reports whether it did.
func (db *DB) Audit(ctx context.Context) (sealed bool, err error) {
	var census *Census
	err = db.Inspect(ctx, func(t *Txn) (err error) {
		if !t.Meta.Sealed() {
			census, err = t.Census()
		}
		return err
	})
	if err == nil && census != nil {
		err = census.Damage()
	}
	if errors.Is(err, store.ErrDamaged) {
		db.damage.Store(new(err))
	}
	if err != nil || census == nil {
		return false, err
	}
	_, err = db.Accept(ctx, census)
	return err == nil, err
}

// Accept seals the database with the rows that a census found. They are in no log, so every
// node builds its filter anew.
func (db *DB) Accept(ctx context.Context, c *Census) (store.Meta, error) {
	damage := c.Damage()
	if errors.Is(damage, errForeignRows) {
		return store.Meta{}, damage
	}
	// A restore takes the list of readers back in time, so any node may still have a lease that it does not show.
	if err := Sleep(ctx, Outlast(MaxLease)-time.Since(c.began)); err != nil {
		return store.Meta{}, err
	}
	return db.update(ctx, func(t *Txn) error {
		switch {
		case t.Meta.Stamp == c.Meta.Stamp && t.Meta.Epoch == c.Meta.Epoch:
		case t.Meta.Sealed() && damage == nil:
			return ErrSkip // another node was first
		default:
			return ErrChanged
		}
		// The writes since the census have kept the totals in step, so they are off by as much as they were then.
		for generation, n := range c.Found {
			t.counts[generation] += n
		}
		for generation, n := range c.Expected {
			t.counts[generation] -= n
		}
		t.entry.Delta.Added, t.entry.Delta.Pending = c.Rows()-c.Meta.Rows(), c.Tickets-c.Meta.Pending
		t.entry.Seal, t.entry.Reset, t.entry.NextEpoch = &t.Meta.Stamp, true, store.NewToken()
		t.DropRecords(store.Prefix(SnapshotRecord))
		return t.noticeAttached()
	})
}

// noticeAttached keeps following the tables that were attached after a restored catalogue was dumped.
func (t *Txn) noticeAttached() error {
	in, ok := t.reader.(store.Inbox)
	if !ok {
		return nil
	}
	state, err := in.Look()
	if err != nil || len(state.Tables) == 0 {
		return err
	}
	c := t.Catalog.Clone()
	for _, a := range state.Tables {
		if s := c.Space(a.Space); s != nil {
			s.Attached = true
		}
	}
	return t.SetCatalog(c)
}
