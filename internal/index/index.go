// Package index is one node's memory of the database: the filter, the cache, and the lease under which they may answer.
//
// Memory may answer a check only if it reflects a poll of the log that started less than one lease before the check
// arrived. A write is acknowledged only a lease after its commit. So no check that starts after an acknowledgement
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

	"github.com/dibs/dibs/internal/store"
)

// ReadTimeout bounds each wait for the database on behalf of a check.
const ReadTimeout = 2 * time.Second

var (
	// ErrClosed is the answer after Close.
	ErrClosed = errors.New("dibs is closed")
	// ErrOverloaded says that a queue is full.
	ErrOverloaded = errors.New("too many requests are waiting for the database")
	// ErrChanged says that the rules or tables changed under a View. A new View will do.
	ErrChanged = errors.New("the database's rules or tables have just changed")
)

// Options configure an Index.
type Options struct {
	NoFilter bool   // keep no filter or cache, and poll only when asked
	StateDir string // holds the snapshot; empty for none
	Capacity uint64 // fixes the filter's size, for tests; zero sizes it to the names
	Logger   *slog.Logger
}

// Index follows one store. Any goroutines may use it.
type Index struct {
	store store.Store
	opts  Options

	view   atomic.Pointer[View]
	wanted atomic.Bool           // a check has come since the last poll
	round  atomic.Pointer[round] // the poll to wait for
	kick   chan struct{}

	misses    misses
	sightings sightings
	saving    sync.Mutex
	saved     savePoint

	polls, queries, lapses, rebuilds atomic.Uint64

	closed  <-chan struct{}
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// round is one poll. Its fields may be read once done is closed.
type round struct {
	done    chan struct{}
	started time.Time
	err     error
}

// Open starts following s. The filter comes later, unless there is a snapshot.
func Open(s store.Store, opts Options) *Index {
	ctx, stop := context.WithCancel(context.Background())
	ix := &Index{store: s, opts: opts, kick: make(chan struct{}, 1), closed: ctx.Done(), stop: stop}
	ix.misses.wake = make(chan struct{}, 1)
	ix.view.Store(&View{})
	ix.round.Store(&round{done: make(chan struct{})})
	f := &follower{Index: ix, built: make(chan build, 1), memory: ix.loadSnapshot()}
	ix.workers.Go(func() { f.run(ctx) })
	ix.workers.Go(func() { ix.sendMisses(ctx) })
	return ix
}

// Close stops the background work and saves the snapshot.
func (ix *Index) Close() error {
	ix.stop()
	ix.workers.Wait()
	return ix.saveSnapshot(ix.view.Swap(&View{}))
}

// Fresh returns a view that may answer for a check that arrives now. It waits for a poll if the lease has lapsed.
func (ix *Index) Fresh(ctx context.Context) (*View, error) {
	arrived := time.Now()
	if !ix.wanted.Load() { // a load keeps the cache line shared, where a store would not
		ix.wanted.Store(true)
	}
	if v := ix.view.Load(); v.covers(arrived) {
		return v, nil
	}
	ix.lapses.Add(1)
	return ix.await(ctx, arrived, func(v *View) bool { return v.covers(arrived) })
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
		case <-ix.closed:
			return nil, ErrClosed
		}
	}
}

// AwaitFilter gives the filter up to patience to be ready, and returns the view of that moment.
func (ix *Index) AwaitFilter(ctx context.Context, patience time.Duration) (*View, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		v, err := ix.Fresh(ctx)
		if err != nil || v.filter != nil || ix.opts.NoFilter || time.Now().After(deadline) {
			return v, err
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sleep returns early, with an error, if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Stats describe an Index at one moment.
type Stats struct {
	Meta                             store.Meta
	Age                              time.Duration // of the last poll that succeeded
	FilterBytes, Capacity, Keys      uint64        // all zero without a filter
	Rate                             float64       // of false positives, predicted
	Cached                           int
	Polls, Queries, Lapses, Rebuilds uint64
}

// Stats never waits.
func (ix *Index) Stats() Stats {
	v := ix.view.Load()
	s := Stats{
		Meta:  v.meta,
		Polls: ix.polls.Load(), Queries: ix.queries.Load(), Lapses: ix.lapses.Load(), Rebuilds: ix.rebuilds.Load(),
	}
	if !v.started.IsZero() {
		s.Age = time.Since(v.started)
	}
	if v.filter != nil {
		info := v.filter.Info()
		s.FilterBytes, s.Capacity, s.Keys = info.Bits/8, info.Capacity, uint64(v.filter.load(v.meta))
		s.Rate = v.filter.rate()
	}
	if v.cache != nil {
		s.Cached = int(v.cache.size.Load())
	}
	return s
}
