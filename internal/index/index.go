// Package index is one node's memory of the database: the filter, the cache, and the lease under which they may answer.
//
// Memory may answer a check if it reflects a poll of the log that started after the check arrived. A busy node also
// registers as a reader, and may then answer for one lease from each poll's start. A write is acknowledged once every
// reader has reported it, or else when their leases must have run out. So no check that starts after an acknowledgement
// can be answered from memory that lacks the write.
package index

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// ReadTimeout bounds each wait for the database on behalf of a check.
const ReadTimeout = 2 * time.Second

var (
	// ErrStopped ends the calls that wait when the Index is closed.
	ErrStopped = errors.New("dibs was closed meanwhile")
	// ErrOverloaded says that a queue is full.
	ErrOverloaded = errors.New("too many requests are waiting for the database")
)

// Options configure an Index.
type Options struct {
	NoFilter bool   // keep no filter or cache, take no lease, and poll only when asked
	StateDir string // may hold a snapshot of version 1
	Capacity uint64 // fixes the filter's size, for tests; zero sizes it to the names
	Logger   *slog.Logger
	// CatchUp stores the rows that attached tables have committed.
	CatchUp func(context.Context) catalog.Faults
}

// Index follows one database. It is safe for concurrent use.
type Index struct {
	db   *txn.DB
	opts Options

	view   atomic.Pointer[View]
	checks atomic.Int64          // since the last poll, up to about maxCounted
	round  atomic.Pointer[round] // the poll to wait for
	kick   chan struct{}

	reader   atomic.Int64 // the id under which this node may lease, or zero
	demand   atomic.Int64 // the lease that it wants, or zero
	position atomic.Pointer[store.Cursor]
	moved    chan struct{} // there is a new position to report

	ownWrite   atomic.Int64 // the token of this node's last commit
	settled    atomic.Int64 // every reader knows the log up to here
	reports    singleflight.Group
	unanswered chan silence
	notify     chan struct{}

	misses    misses
	hasFilter chan struct{} // closed by the first filter

	polls, queries, lapses, rebuilds, loads atomic.Uint64

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// round is one poll. Its fields may be read once done is closed.
type round struct {
	done    chan struct{}
	started time.Time
	err     error
}

// Open starts following db. The filter comes later.
func Open(db *txn.DB, opts Options) *Index {
	ctx, stop := context.WithCancel(context.Background())
	ix := &Index{
		db: db, opts: opts, running: ctx, stop: stop, hasFilter: make(chan struct{}), unanswered: make(chan silence, 1),
		kick: make(chan struct{}, 1), moved: make(chan struct{}, 1), notify: make(chan struct{}, 1),
	}
	ix.misses.wake = make(chan struct{}, 1)
	ix.view.Store(&View{})
	ix.round.Store(&round{done: make(chan struct{})})
	work := []func(context.Context){(&follower{Index: ix}).run, ix.removeSilent}
	for range senders {
		work = append(work, ix.sendMisses)
	}
	if !opts.NoFilter {
		work = append(work, ix.keepRegistered, ix.sendReports, (&keeper{Index: ix}).run)
	}
	if n, ok := db.Store.(store.Notifier); ok {
		work = append(work, func(ctx context.Context) { ix.sendHints(ctx, n) })
		if !opts.NoFilter {
			work = append(work, func(ctx context.Context) { n.Listen(ctx, ix.wake) })
		}
	}
	for _, run := range work {
		ix.workers.Go(func() { run(ctx) })
	}
	return ix
}

// Close stops the background work, and takes the node off the list of readers.
func (ix *Index) Close() {
	ix.stop()
	ix.workers.Wait()
	ix.view.Store(&View{})
}

// Fresh returns a view that may answer for a check that arrives now. It waits for a poll unless there is a lease.
func (ix *Index) Fresh(ctx context.Context) (*View, error) {
	arrived := time.Now()
	if ix.checks.Load() < maxCounted { // a load keeps the cache line shared, where a store would not
		ix.checks.Add(1)
	}
	if v := ix.view.Load(); ix.covers(v, arrived) {
		return v, nil
	}
	ix.lapses.Add(1)
	return ix.await(ctx, arrived, func(v *View) bool { return ix.covers(v, arrived) })
}

// covers says whether a view may answer a check. The lease runs from the poll's start: a slow reply says nothing of
// commits made while it travelled. The wall clock counts too, because the monotonic one stops in suspend.
func (ix *Index) covers(v *View, arrived time.Time) bool {
	age := arrived.Sub(v.started)
	return age < 0 || age < v.lease && arrived.UnixNano()-v.started.UnixNano() < int64(v.lease) &&
		(v.reader == ix.reader.Load() || sabotage.Unregistered)
}

// Latest returns a view that holds every commit made before the call.
func (ix *Index) Latest(ctx context.Context) (*View, error) {
	arrived := time.Now()
	return ix.await(ctx, arrived, func(v *View) bool { return v.started.After(arrived) })
}

// await asks for polls until one gives a view that will do, or one that started after the caller's arrival fails.
func (ix *Index) await(ctx context.Context, arrived time.Time, good func(*View) bool) (*View, error) {
	timeout := time.NewTimer(ReadTimeout)
	defer timeout.Stop()
	for {
		r := ix.round.Load()
		if v := ix.view.Load(); good(v) {
			return v, nil
		}
		signal(ix.kick)
		select {
		case <-r.done:
			if r.err != nil && r.started.After(arrived) {
				return nil, r.err
			}
		case <-timeout.C:
			return nil, fmt.Errorf("the database did not answer in %v", ReadTimeout)
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-ix.running.Done():
			return nil, ErrStopped
		}
	}
}

// AwaitFilter gives the first filter up to patience to be ready, or the database to be found damaged.
func (ix *Index) AwaitFilter(ctx context.Context, patience time.Duration) {
	if _, err := ix.Latest(ctx); err != nil || ix.opts.NoFilter {
		return
	}
	select {
	case <-ix.hasFilter:
	case <-time.After(patience):
	case <-ctx.Done():
	}
}

// wake answers a hint that the log has grown. Only a reader has anybody waiting for it.
func (ix *Index) wake() {
	if ix.reader.Load() != 0 {
		signal(ix.kick)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// received waits for a signal, and reports whether it came before ctx ended.
func received(ctx context.Context, c <-chan struct{}) bool {
	select {
	case <-c:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Stats describe an Index at one moment.
type Stats struct {
	Meta                                    store.Meta
	Catalog                                 *catalog.Catalog // nil before the first poll
	Readers                                 int
	Age                                     time.Duration // of the last poll that succeeded
	FilterBytes, Capacity, Keys             uint64        // all zero without a filter
	Rate                                    float64       // of false positives, predicted
	Cached                                  int
	Polls, Queries, Lapses, Rebuilds, Loads uint64
}

// Stats never waits.
func (ix *Index) Stats() Stats {
	v := ix.view.Load()
	s := Stats{
		Meta: v.meta, Catalog: v.Catalog, Readers: len(readersOf(v.meta)), Polls: ix.polls.Load(),
		Queries: ix.queries.Load(), Lapses: ix.lapses.Load(), Rebuilds: ix.rebuilds.Load(), Loads: ix.loads.Load(),
	}
	if !v.started.IsZero() {
		s.Age = time.Since(v.started)
	}
	if f := v.filter(); f != nil {
		info := f.Info()
		s.FilterBytes, s.Capacity, s.Keys, s.Rate = info.Bits/8, info.Capacity, uint64(f.load(v.meta)), f.rate()
	}
	if v.memory != nil {
		s.Cached = int(v.memory.cache.size.Load())
	}
	return s
}
