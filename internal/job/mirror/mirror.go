// Package mirror keeps the names in step with tables that the application writes itself.
//
// The store's triggers put a mark for each change in an inbox. Whoever holds the write lock drains it: replays the marks
// in order, and asks the table about the names that have left. Every poll and every batch of writes drains first, so
// nothing is decided without the rows that were committed before. What triggers cannot see shows in the store's stamps,
// and calls for a pass over the whole table. While a name could be missing, its space has errors and no answers.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// patience is how long after the start of background work callers wait for it. Later ones fail at once.
	patience = 1500 * time.Millisecond
	// briefWait is the same for work that answers do not depend on, so that a small table is right at the first poll.
	briefWait = 250 * time.Millisecond
	// restAfterFailure keeps failing work from running all the time.
	restAfterFailure = time.Second
)

var (
	// ErrNoFeed says that the database cannot follow tables.
	ErrNoFeed = store.TargetError("attach needs PostgreSQL, with dibs's tables in the application's database. With another, " +
		"bring the names in with `dibs import --from`, and claim new ones with tickets")

	errBackfill = errors.New("an attached table is being read anew; a running `dibs serve`, `dibs attach` or `dibs verify` will finish that")
	errBehind   = errors.New("dibs is catching up with many changes to an attached table")
)

// Mirror is one node's part in the following. It is safe for concurrent use.
type Mirror struct {
	db     *txn.DB
	feed   store.Feed // nil if the store is none
	logger *slog.Logger
	warned time.Time // by retryDeferred

	passes, drains, retries task
	background              context.Context
	stop                    context.CancelFunc
	mu                      sync.Mutex // guards the tasks, and orders their starts before Close
	workers                 sync.WaitGroup
}

// New starts nothing yet.
func New(db *txn.DB, logger *slog.Logger) *Mirror {
	m := &Mirror{db: db, logger: logger}
	m.feed, _ = db.Store.(store.Feed)
	m.background, m.stop = context.WithCancel(context.Background())
	m.passes.work, m.drains.work, m.retries.work = m.passInBackground, m.drainInBackground, m.retryDeferred
	return m
}

// Close ends the background work.
func (m *Mirror) Close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.workers.Wait()
}

// CatchUp does the work that is quick, and leaves the rest to the background, where no caller's deadline can end it. Its
// result gives nil for a space in which the name of every row that was committed before the call is taken. It may take
// the write lock. With nothing to do, it is one round trip.
func (m *Mirror) CatchUp(ctx context.Context) catalog.Faults {
	s, err := m.keepUp(ctx)
	return func(space *catalog.Space) error {
		switch {
		case !space.Attached && !s.feeds(space.Name):
			return nil
		case len(s.Tables) == 0 && err != nil:
			return err
		}
		return cmp.Or(s.fault(space), err)
	}
}

// keepUp returns an error that concerns all tables, since they share the inbox.
func (m *Mirror) keepUp(ctx context.Context) (s state, err error) {
	if m.feed == nil {
		return s, ErrNoFeed
	}
	if s, err = m.look(ctx); err != nil {
		return state{}, err
	}
	switch {
	case s.backfillDue():
		m.start(&m.passes)
	case s.passDue():
		_ = m.await(ctx, &m.passes, briefWait, nil) // which logs its failure
	}
	switch {
	case !s.worthDraining():
	case s.Waiting == store.MaxMarks:
		err = errBehind
	case s.Waiting > 0:
		s, _, err = m.drainOnce(ctx)
	case s.Deferred:
		m.start(&m.retries)
	}
	if errors.Is(err, errBehind) || ctx.Err() != nil { // a scan for ids without an index may outlast every caller
		m.start(&m.drains)
	}
	return s, err
}

// Await takes the failure of a call. If background work will put it right, and soon has, it returns nil: try again.
func (m *Mirror) Await(ctx context.Context, cause error) error {
	switch {
	case errors.Is(cause, errBackfill):
		return m.await(ctx, &m.passes, patience, cause)
	case errors.Is(cause, errBehind):
		return m.await(ctx, &m.drains, patience, cause)
	}
	return cause
}

func (m *Mirror) look(ctx context.Context) (state, error) {
	c := m.db.Catalog()
	s, err := m.feed.Look(ctx)
	return state{s, c}, err
}

// task is work that runs in the background, once at a time.
type task struct {
	work func(context.Context) error
	last *attempt
}

// attempt's ended and err may be read once done is closed.
type attempt struct {
	started, ended time.Time
	done           chan struct{}
	err            error
}

func (a *attempt) spent() bool {
	select {
	case <-a.done:
		return a.err == nil || time.Since(a.ended) > restAfterFailure
	default:
		return false
	}
}

// start returns the attempt that runs, or has just failed. It is nil after Close.
func (m *Mirror) start(t *task) *attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.background.Err() != nil {
		return nil
	}
	if t.last == nil || t.last.spent() {
		a := &attempt{started: time.Now(), done: make(chan struct{})}
		t.last = a
		m.workers.Go(func() {
			a.err = t.work(m.background)
			a.ended = time.Now()
			close(a.done)
		})
	}
	return t.last
}

// await starts a task unless it runs, and returns its result, or late once it has run for too long.
func (m *Mirror) await(ctx context.Context, t *task, limit time.Duration, late error) error {
	a := m.start(t)
	if a == nil {
		return late
	}
	select {
	case <-a.done:
	case <-time.After(limit - time.Since(a.started)):
	case <-ctx.Done():
	}
	select {
	case <-a.done:
		return a.err
	default:
		return late
	}
}

func (m *Mirror) passInBackground(ctx context.Context) error {
	started := time.Now()
	p, err := m.finishPasses(ctx, job.Options{})
	if err != nil && ctx.Err() == nil {
		m.logger.Warn("cannot read an attached table", "error", err)
	}
	for table, sum := range p.read {
		m.logger.Info("read an attached table anew", "table", table.Table, "rows", sum.Rows, "added", sum.Added, "removed", sum.Removed,
			"took", time.Since(started).Round(time.Millisecond))
	}
	return err
}

func (m *Mirror) drainInBackground(ctx context.Context) error {
	for {
		if _, _, err := m.drainOnce(ctx); !errors.Is(err, errBehind) {
			return err
		}
	}
}

// retryDeferred fails while a table still cannot be read, so that it rests before the next try.
func (m *Mirror) retryDeferred(ctx context.Context) error {
	s, unread, err := m.drainOnce(ctx)
	if unread != nil && time.Since(m.warned) > time.Minute {
		m.warned = time.Now()
		m.logger.Warn("names that have left an attached table stay taken until it can be read", "error", unread)
	}
	if errors.Is(err, errBehind) {
		return m.drainInBackground(ctx)
	}
	if slices.ContainsFunc(s.Tables, func(a store.Attachment) bool { return !current(a) }) {
		unread = store.ErrUntrusted
	}
	return errors.Join(unread, err)
}
