// Package attach keeps the names in step with a PostgreSQL table that the application writes itself.
//
// Triggers put the ids of changed rows in an inbox. Whoever holds the write lock drains it: reads the marked rows
// again, and stores what they say. Every poll and every batch of claims drains first, so nothing is decided without
// the rows that were committed before. What triggers cannot see shows in the catalogue, and calls for a pass over the
// whole table. While a name could be missing, there are errors and no answers.
package attach

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
	"github.com/dibs/dibs/names"
)

const (
	// patience is how long after the start of background work polls wait for it. Later ones fail at once.
	patience = index.ReadTimeout * 3 / 4
	// courtesy is the same for work that answers do not depend on, so that a small table is right at the first poll.
	courtesy = 250 * time.Millisecond
	// restAfterFailure keeps failing work from running all the time.
	restAfterFailure = time.Second
)

var (
	errBackfill = errors.New("the attached table is being read anew; a running `dibs serve`, `dibs attach` or `dibs verify` will finish that")
	errBehind   = errors.New("dibs is catching up with many changes to the attached table")
	errIdle     = errors.New("the inbox is empty")
)

// Follower is a store whose polls account for the attached table, if there is one. Any goroutines may use it.
type Follower struct {
	store.Store
	pg     *postgres.Store // nil on SQLite
	logger *slog.Logger

	attached       atomic.Bool // as of the last poll
	rules          atomic.Pointer[compiled]
	passes, drains chore

	background context.Context
	stop       context.CancelFunc
	workers    sync.WaitGroup
}

type compiled struct {
	*names.Rules
	identity store.Identity
}

// New returns a follower that polls s. If the database is PostgreSQL, pg is that store without any wrapper.
func New(s store.Store, pg *postgres.Store, logger *slog.Logger) *Follower {
	ctx, stop := context.WithCancel(context.Background())
	return &Follower{Store: s, pg: pg, logger: logger, background: ctx, stop: stop}
}

// Close ends the background work, and closes the store.
func (f *Follower) Close() error {
	f.stop()
	f.workers.Wait()
	return f.Store.Close()
}

// Poll drains the inbox first, so that the log holds every row that was committed before the call. It may take the
// write lock, so the caller must not hold it.
func (f *Follower) Poll(ctx context.Context, seq int64) (store.Meta, []store.Entry, error) {
	for {
		var behind error
		expected := f.attached.Load()
		if expected {
			behind = f.keepUp(ctx)
		}
		meta, entries, err := f.Store.Poll(ctx, seq)
		if err != nil {
			return meta, nil, err
		}
		if f.attached.Store(meta.Attached); !meta.Attached {
			return meta, entries, nil
		} else if expected {
			return meta, entries, behind
		}
	}
}

// keepUp does the work that is quick, and leaves the rest to the background, where no caller's deadline can end it.
func (f *Follower) keepUp(ctx context.Context) error {
	for {
		a, err := f.pg.Attachment(ctx)
		if err != nil {
			return err
		}
		err = ready(a)
		if err == nil && a.Due() == postgres.Reconcile {
			_ = f.await(ctx, &f.passes, courtesy, f.passInBackground, errBackfill) // which logs its failure
		}
		if err == nil && a.Pending > 0 {
			err = f.drainOnce(ctx)
		}
		switch {
		case errors.Is(err, errBackfill):
			err = f.await(ctx, &f.passes, patience, f.passInBackground, err)
		case errors.Is(err, errBehind):
			err = f.await(ctx, &f.drains, patience, f.drainAll, err)
		default:
			return err
		}
		if err != nil {
			return err
		}
	}
}

// ready returns nil if one drain would bring the names up to date.
func ready(a postgres.Attachment) error {
	switch {
	case a.Broken != nil:
		return a.Broken
	case a.Due() > postgres.Reconcile:
		return errBackfill
	case a.Pending == postgres.MaxPending:
		return errBehind
	}
	return nil
}

// chore is work that runs in the background, once at a time.
type chore struct {
	mu   sync.Mutex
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

// await starts work unless it runs, and returns its result, or late once it has run for too long.
func (f *Follower) await(ctx context.Context, c *chore, limit time.Duration, work func(context.Context) error, late error) error {
	c.mu.Lock()
	if c.last == nil || c.last.spent() {
		a := &attempt{started: time.Now(), done: make(chan struct{})}
		c.last = a
		f.workers.Go(func() {
			a.err = work(f.background)
			a.ended = time.Now()
			close(a.done)
		})
	}
	a := c.last
	c.mu.Unlock()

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

// Drain brings an edit up to date with the attached table, or says why nothing may be decided now.
func (f *Follower) Drain(e *store.Edit) error {
	if err := f.drain(e); !errors.Is(err, errIdle) {
		return err
	}
	return nil
}

// drain takes one batch of marks. After errBehind and errBackfill the edit may still be committed.
func (f *Follower) drain(e *store.Edit) error {
	if !e.State.Attached {
		return errIdle
	}
	in := postgres.In(e)
	a, err := in.Attachment()
	if err != nil {
		return err
	}
	if err := ready(a); err != nil && !errors.Is(err, errBehind) {
		return err
	}
	if a.Pending == 0 {
		return errIdle
	}
	rules, err := f.rulesOf(e)
	if err != nil {
		return err
	}
	marked, err := in.Take(a.Source)
	if err != nil {
		return err
	}
	if marked.Truncated {
		in.Confirm(postgres.Stamp{})
		return errBackfill
	}
	if err := resync(e, rules, marked.Names); err != nil || !marked.More {
		return err
	}
	return errBehind
}

// drainOnce drains in a transaction of its own. Nodes that find the work done leave no entry in the log.
func (f *Follower) drainOnce(ctx context.Context) error {
	var unfinished error
	_, err := store.Update(ctx, f.pg, func(e *store.Edit) error {
		err := f.drain(e)
		if errors.Is(err, errBehind) || errors.Is(err, errBackfill) {
			unfinished, err = err, nil
		}
		return err
	})
	if err == nil || errors.Is(err, errIdle) {
		return unfinished
	}
	return err
}

// drainAll ends early, and well, if it finds that a backfill is due.
func (f *Follower) drainAll(ctx context.Context) error {
	for {
		turn, cancel := context.WithTimeout(ctx, time.Minute)
		err := f.drainOnce(turn)
		cancel()
		if errors.Is(err, errBackfill) {
			return nil
		} else if !errors.Is(err, errBehind) {
			return err
		}
	}
}

// rulesOf returns the rules under which an edit's keys are made.
func (f *Follower) rulesOf(e *store.Edit) (*names.Rules, error) {
	if c := f.rules.Load(); c != nil && c.identity == e.State.Identity {
		return c.Rules, nil
	}
	stored, err := e.Rules()
	if err != nil {
		return nil, err
	}
	rules, err := index.CompileRules(stored)
	if err == nil {
		f.rules.Store(&compiled{rules, e.State.Identity})
	}
	return rules, err
}

// resync gives each owner exactly these attached names.
func resync(e *store.Edit, rules *names.Rules, current map[string][]string) error {
	owners := make([]string, 0, len(current))
	wanted := map[string][]ledger.Entry{}
	var key []byte
	for owner, spellings := range current {
		owners = append(owners, owner)
		for _, name := range spellings {
			if key = rules.AppendKey(key[:0], name); len(key) > 0 {
				wanted[string(key)] = append(wanted[string(key)], entryOf(owner, name))
			}
		}
	}
	links, err := e.Links(store.Live.Owners, owners)
	if err != nil {
		return err
	}
	keys := make([]string, 0, len(wanted)+len(links))
	for key := range wanted {
		keys = append(keys, key)
	}
	for _, link := range links {
		if _, known := wanted[link.To]; !known {
			wanted[link.To], keys = nil, append(keys, link.To)
		}
	}
	if err := e.Load(keys); err != nil {
		return err
	}
	marked := func(m ledger.Member) bool { _, ok := current[m.Owner]; return ok }
	for key, entries := range wanted {
		e.Put(mirror(e.Row(key), entries, marked, e.State.Now, rules.Cooldown()))
	}
	return e.Flush()
}
