// Package dibs checks and claims usernames.
//
// A Bloom filter in memory settles most checks, the database confirms each "maybe", and its unique constraint decides
// who wins a name. Any number of processes may open one database. Once a write has returned, every check that starts
// later reflects it, in every one of them.
//
// Open gives a [Registry], whose operations on names are those of its default [Space]. [Registry.In] gives any other.
// With a ticket from [Registry.Join], a write takes effect if and only if the application's own transaction commits.
package dibs

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/job/mirror"
	"github.com/dibs/dibs/internal/job/sweep"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
)

const (
	// maxScans calls of Export, Verify and ApplyRules run at once. More would take the connections that checks need.
	maxScans = 2
	// maxTries bounds the repeats of a call under which things keep changing.
	maxTries = 8
	// resolvePeriod is how soon a ticket that nobody asks about is resolved.
	resolvePeriod = 250 * time.Millisecond
	// scrubPause lets one scrub serve many forgets.
	scrubPause = 2 * time.Second
)

// Registry is an open database of names. It is safe for concurrent use.
type Registry struct {
	Space // the default one

	db      *txn.DB
	tickets store.Tickets // may be nil
	index   *index.Index
	writer  *write.Writer
	mirror  *mirror.Mirror
	config  Config
	created bool

	scans     *semaphore.Weighted
	counters  sync.Map // of *counts, by space
	lastStats atomic.Pointer[storedStats]
	forgot    atomic.Bool // the store may still have copies of an owner

	closed atomic.Bool
	close  func() error
}

func start(c Config, s store.Store, tickets store.Tickets, opts index.Options) *Registry {
	r := &Registry{db: txn.New(s), tickets: tickets, config: c, scans: semaphore.NewWeighted(maxScans)}
	r.Space = r.In("", "")
	r.mirror = mirror.New(r.db, c.Logger)
	opts.CatchUp = r.mirror.CatchUp
	r.index = index.Open(r.db, opts)
	r.writer = write.New(r.db, write.Options{
		Tickets: tickets, CatchUp: r.mirror.CatchUp, Settle: r.index.Settle, Forgot: func() { r.forgot.Store(true) },
	})

	ctx, stop := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	workers.Go(func() { r.writer.Run(ctx) })
	workers.Go(func() { r.db.Watch(ctx, c.Logger) })
	workers.Go(func() { r.every(ctx, scrubPause, "erase the last copies of a forgotten owner", r.scrub) })
	if !c.NoFilter {
		workers.Go(func() { r.every(ctx, resolvePeriod, "resolve tickets", r.resolveTickets) })
		workers.Go(func() { r.every(ctx, sweep.Period, "sweep", (&sweep.Sweeper{DB: r.db}).Sweep) })
		workers.Go(func() { r.every(ctx, sweep.Period, "clear old tickets away", r.writer.Purge) })
	}
	r.close = sync.OnceValue(func() error {
		r.closed.Store(true)
		stop()
		workers.Wait()
		r.index.Close()
		r.mirror.Close()
		ctx, cancel := context.WithTimeout(context.Background(), write.Timeout)
		defer cancel()
		if err := r.scrub(ctx); err != nil {
			c.Logger.Warn("cannot erase the last copies of a forgotten owner", "error", err)
		}
		var err error
		if tickets != nil {
			err = tickets.Close()
		}
		return errors.Join(err, s.Close())
	})
	return r
}

// every does background work, and logs the first of each run of failures.
func (r *Registry) every(ctx context.Context, period time.Duration, what string, work func(context.Context) error) {
	for failing := false; txn.Sleep(ctx, period) == nil; {
		err := work(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			r.config.Logger.Warn("cannot "+what, "error", err)
		}
		failing = err != nil
	}
}

func (r *Registry) resolveTickets(ctx context.Context) error {
	if r.db.Latest().Pending == 0 {
		return nil
	}
	_, err := r.writer.ResolveAll(ctx)
	return err
}

func (r *Registry) scrub(ctx context.Context) error {
	s, ok := r.db.Store.(store.Scrubber)
	if !ok || !r.forgot.Swap(false) {
		return nil
	}
	err := s.Scrub(ctx)
	if err != nil {
		r.forgot.Store(true)
	}
	return err
}

// Close releases the database. Checks and writes that are still waiting end with ErrUnavailable, and later ones with
// ErrClosed. It waits for a scan by Export, Verify or ApplyRules, which only its context can cut short.
func (r *Registry) Close() error { return r.close() }

// Created reports whether Open made the database.
func (r *Registry) Created() bool { return r.created }

// String says where the database is, without any password.
func (r *Registry) String() string { return r.db.Store.String() }

// Ready returns nil if checks can be answered rightly now, and otherwise the reason why not. One space is enough: an
// attached table's fault is the same on every node, and must not take them all out of service.
func (r *Registry) Ready(ctx context.Context) error { return r.withView(ctx, (*index.View).Down) }

// withView runs fn under the lease, and again if the catalogue changes under it, or its attached table is caught up with.
func (r *Registry) withView(ctx context.Context, fn func(*index.View) error) error {
	if r.closed.Load() {
		return ErrClosed
	}
	v, err := r.index.Fresh(ctx)
	for try := 1; err == nil; try++ {
		if err = fn(v); err == nil || try == maxTries {
			break
		}
		if errors.Is(err, txn.ErrChanged) {
			v, err = r.index.Fresh(ctx)
		} else if err = r.mirror.Await(ctx, err); err == nil {
			v, err = r.index.Latest(ctx)
		}
	}
	return public(ctx, err)
}

// whenFed runs fn, and again if it failed for an attached table that is soon caught up with.
func (r *Registry) whenFed(ctx context.Context, fn func() error) error {
	for try := 1; ; try++ {
		err := fn()
		if err == nil || try == maxTries {
			return err
		}
		if err := r.mirror.Await(ctx, err); err != nil {
			return err
		}
	}
}

// run runs an operation that does not answer from memory.
func (r *Registry) run(ctx context.Context, fn func() error) error {
	if r.closed.Load() {
		return ErrClosed
	}
	return public(ctx, fn())
}

// scan is run, for an operation that reads all names.
func (r *Registry) scan(ctx context.Context, fn func() error) error {
	if err := r.scans.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.scans.Release(1)
	return r.run(ctx, fn)
}

// view reads one state of the database, on behalf of a request.
func (r *Registry) view(ctx context.Context, fn func(*txn.Txn) error) error {
	ctx, cancel := context.WithTimeout(ctx, write.Timeout)
	defer cancel()
	return r.db.View(ctx, fn)
}

// changeCatalog lets fn change a clone of the catalogue under the lock, and returns when every node goes by it.
func (r *Registry) changeCatalog(ctx context.Context, fn func(*txn.Txn, *catalog.Catalog) error) error {
	return r.run(ctx, func() error {
		updateCtx, cancel := context.WithTimeout(ctx, write.Timeout)
		defer cancel()
		_, err := r.db.Update(updateCtx, func(t *txn.Txn) error {
			next := t.Catalog.Clone()
			if err := fn(t, next); err != nil || string(next.Encode()) == string(t.Catalog.Encode()) {
				return err
			}
			return t.SetCatalog(next)
		})
		if err != nil {
			return err
		}
		return r.settle(ctx)
	})
}

// settle returns once every node knows all that is committed, and this one has the catalogue of that state.
func (r *Registry) settle(ctx context.Context) error {
	var meta store.Meta
	err := r.view(ctx, func(t *txn.Txn) error {
		meta = t.Meta
		return nil
	})
	if err != nil {
		return err
	}
	return r.index.Settle(ctx, meta)
}
