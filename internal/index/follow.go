package index

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// idlePoll keeps the memory of a node without checks from falling far behind.
	idlePoll = time.Second
	// retryPause keeps waiting checks from hammering a database that is down.
	retryPause = 25 * time.Millisecond
	// pastTheLog is a position from which a poll brings no entries.
	pastTheLog = math.MaxInt64 / 2
	// pollsALease lets one poll be late without a check having to wait.
	pollsALease = 4
)

// follower is the one goroutine that polls the log and publishes views.
type follower struct {
	*Index
	memory  *memory // nil before the first poll, and without a filter
	cursor  store.Cursor
	catalog *catalog.Catalog
	traffic traffic

	reportedAs int64
	reportedAt time.Time
	failing    bool
	faults     map[string]error // of the last view
}

func (f *follower) run(ctx context.Context) {
	timer := time.NewTimer(math.MaxInt64)
	defer timer.Stop()
	for {
		select {
		case <-f.kick:
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		started := time.Now()
		again, err := f.poll(ctx, started)
		if ctx.Err() != nil {
			return
		}
		f.finish(started, err)
		switch v := f.view.Load(); {
		case again:
			timer.Reset(0)
		case f.opts.NoFilter:
		case err != nil:
			_ = txn.Sleep(ctx, retryPause)
			timer.Reset(idlePoll)
		case v.lease > 0:
			timer.Reset(v.lease/pollsALease - time.Since(started))
		default:
			timer.Reset(idlePoll)
		}
	}
}

// finish wakes those who wait for this poll, and logs an outage once.
func (f *follower) finish(started time.Time, err error) {
	r := f.round.Swap(&round{done: make(chan struct{})})
	r.started, r.err = started, err
	close(r.done)
	failing := err != nil
	if failing == f.failing || f.opts.NoFilter || f.catalog == nil {
		return
	}
	f.failing = failing
	if failing {
		f.opts.Logger.Error("checks cannot be answered", "error", err)
	} else {
		f.opts.Logger.Info("checks are answered again")
	}
}

// poll reports whether another should follow at once.
func (f *follower) poll(ctx context.Context, started time.Time) (again bool, err error) {
	pollCtx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	f.polls.Add(1)
	var faults catalog.Faults
	known := f.db.Catalog()
	if known.Attached() {
		faults = f.opts.CatchUp(pollCtx)
	}
	from, sent := int64(pastTheLog), time.Now()
	if f.memory != nil {
		from = f.cursor.Seq
	}
	meta, c, entries, err := f.db.Poll(pollCtx, from)
	switch {
	case errors.Is(err, txn.ErrChanged), err == nil && c.Attached() && c.Epoch != known.Epoch:
		return true, nil
	case errors.Is(err, txn.ErrUnsealed), errors.Is(err, store.ErrDamaged):
		last := f.view.Load() // its lease would run on, over tables that are known to have changed
		f.view.Store(&View{Catalog: last.Catalog, meta: last.meta})
		return false, err
	case err != nil:
		return false, err
	}
	if sabotage.LeaseFromEnd {
		started = time.Now()
	}
	v := &View{Catalog: c, meta: meta, started: started, faults: f.noteFaults(c, faults)}
	if !f.opts.NoFilter {
		f.demand.Store(int64(f.traffic.note(f.checks.Swap(0), time.Since(sent), c.Lease)))
		// A poll that was cut short confirms the rules, and nothing of the memory.
		if again = !f.follow(ctx, meta, entries); !again {
			v.memory = f.memory
		}
		v.reader, v.lease = f.grant(meta, c)
	}
	if f.catalog != nil && f.catalog.Epoch != c.Epoch {
		// Others may still answer by the old rules, and one must not contradict this node.
		f.withdraw(v)
		if err := f.awaitOthers(ctx, meta, meta.Head.Seq, time.Now()); err != nil {
			return false, err
		}
	}
	f.catalog = c
	f.view.Store(v)
	// Nobody waits for a lone reader's report of its own write, so one report can serve many of them.
	lone := len(entries) == 2 && meta.Head.Token == f.ownWrite.Load() && len(readersOf(meta)) == 1
	if !lone || started.Sub(f.reportedAt) > v.lease/pollsALease {
		f.report(meta.Head)
	}
	return again, nil
}

// noteFaults lists the spaces that cannot be answered for, and logs each outage once.
func (f *follower) noteFaults(c *catalog.Catalog, faults catalog.Faults) map[string]error {
	last := f.faults
	f.faults = nil
	if !c.Attached() {
		return nil
	}
	f.faults = map[string]error{}
	for _, s := range c.Spaces {
		err := faults(s)
		if err != nil {
			f.faults[s.Name] = err
		}
		switch {
		case f.opts.NoFilter:
		case err != nil && last[s.Name] == nil:
			f.opts.Logger.Error("checks cannot be answered", "space", s.Name, "error", err)
		case err == nil && last[s.Name] != nil:
			f.opts.Logger.Info("checks are answered again", "space", s.Name)
		}
	}
	return f.faults
}

// follow applies entries, and reports whether the memory is now at the head.
func (f *follower) follow(ctx context.Context, meta store.Meta, entries []store.Entry) bool {
	if f.memory != nil {
		if sabotage.NoToken && len(entries) > 0 {
			f.cursor.Token = entries[0].Token
		}
		entries, void := store.Since(f.cursor, meta, entries)
		for _, e := range entries {
			f.memory.apply(e)
			f.cursor = e.Cursor
		}
		if void == nil {
			return f.cursor == meta.Head
		}
		f.opts.Logger.Info("dropping the filter", "reason", void)
		f.memory.void()
		f.settled.Store(0)
		f.db.Rewound()
	}
	f.memory, f.cursor = newMemory(ctx, meta.Head), meta.Head
	return true
}

// grant returns the lease that a poll gives: none, unless it shows this node as a reader that is not being removed.
func (f *follower) grant(meta store.Meta, c *catalog.Catalog) (int64, time.Duration) {
	if sabotage.Unregistered {
		return 0, c.Lease
	}
	id, list := f.reader.Load(), readersOf(meta)
	if i := slices.IndexFunc(list, func(r reader) bool { return r.ID == id && !r.Marked }); i >= 0 {
		return id, list[i].Lease
	}
	return 0, 0
}

// withdraw stops answering until the next view, which is as good for a writer as knowing the head.
func (f *follower) withdraw(v *View) {
	f.view.Store(&View{Catalog: v.Catalog, meta: v.meta, memory: v.memory})
	f.report(v.meta.Head)
}

// report tells writers that this node will answer nothing from a state before at.
func (f *follower) report(at store.Cursor) {
	id, last := f.reader.Load(), f.position.Load()
	if id != 0 && (id != f.reportedAs || last == nil || *last != at) {
		f.position.Store(&at)
		f.reportedAs, f.reportedAt = id, time.Now()
		signal(f.moved)
	}
}

// sendReports runs beside the follower, whose lease must not wait for a report's round trip.
func (ix *Index) sendReports(ctx context.Context) {
	for received(ctx, ix.moved) {
		id := ix.reader.Load()
		if id == 0 {
			continue
		}
		reportCtx, cancel := context.WithTimeout(ctx, ReadTimeout)
		err := ix.db.Store.Report(reportCtx, id, *ix.position.Load())
		cancel()
		if err != nil && txn.Sleep(ctx, retryPause) == nil {
			signal(ix.moved)
		}
	}
}
