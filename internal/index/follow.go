package index

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

const (
	// A node renews its lease for idleAfter after the last check, and then polls only every idlePoll.
	idleAfter = 250 * time.Millisecond
	idlePoll  = time.Second
	// retryPause keeps waiting checks from hammering a database that is down.
	retryPause = 25 * time.Millisecond
	// pastTheLog is a position from which a poll brings no entries.
	pastTheLog = math.MaxInt64 / 2
)

// memory is a filter and a cache that are complete up to a cursor. The zero value has no place in the log yet.
type memory struct {
	cursor store.Cursor
	layout string // of the tables; empty if not known
	filter *filter
	cache  *cache
}

// apply follows the log, and returns why the memory is void if it is.
func (m *memory) apply(meta store.Meta, entries []store.Entry) error {
	if m.layout != "" && m.layout != meta.Layout {
		return errors.New("the tables were replaced")
	}
	m.layout = meta.Layout
	if sabotage.NoToken && len(entries) > 0 {
		m.cursor.Token = entries[0].Token
	}
	entries, err := store.Since(m.cursor, meta, entries)
	for _, e := range entries {
		if m.filter != nil {
			m.filter.addAll(e.Keys.All())
		}
		m.cache.evict(e)
		m.cursor = e.Cursor
	}
	return err
}

// follower is the one goroutine that polls the log and publishes views.
type follower struct {
	*Index
	memory

	identity store.Identity // under which rules were read
	rules    *names.Rules
	failing  bool

	built       chan build
	cancelBuild context.CancelFunc // nil unless a build runs
	nextBuild   time.Time
	damage      error // found by the last build
	lastSave    time.Time
}

func (f *follower) run(ctx context.Context) {
	timer := time.NewTimer(math.MaxInt64)
	defer timer.Stop()
	f.lastSave = time.Now()
	var lastCheck time.Time
	for {
		select {
		case <-f.kick:
		case <-timer.C:
		case b := <-f.built:
			f.finishBuild(b)
		case <-ctx.Done():
			return
		}
		started := time.Now()
		caughtUp, err := f.poll(ctx, started)
		if ctx.Err() != nil {
			return
		}
		f.report(started, err)
		if f.opts.NoFilter {
			continue
		}

		if f.wanted.Swap(false) {
			lastCheck = started
		}
		switch v := f.view.Load(); {
		case err != nil:
			_ = sleep(ctx, retryPause)
			timer.Reset(idlePoll)
		case !caughtUp:
			timer.Reset(0)
		case v.lease > 0 && started.Sub(lastCheck) < idleAfter:
			timer.Reset(v.lease/3 - time.Since(started))
		default:
			timer.Reset(idlePoll)
		}
	}
}

// report wakes those who wait for this poll, and logs an outage once.
func (f *follower) report(started time.Time, err error) {
	r := f.round.Swap(&round{done: make(chan struct{})})
	r.started, r.err = started, err
	close(r.done)
	if failing := err != nil; failing != f.failing && !f.opts.NoFilter && f.view.Load().Rules != nil {
		if f.failing = failing; failing {
			f.opts.Logger.Error("checks cannot be answered", "error", err)
		} else {
			f.opts.Logger.Info("checks are answered again")
		}
	}
}

func (f *follower) poll(ctx context.Context, started time.Time) (caughtUp bool, err error) {
	pollCtx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	f.polls.Add(1)
	from, placed := int64(pastTheLog), f.cache != nil
	if placed {
		from = f.cursor.Seq
	}
	meta, entries, err := f.store.Poll(pollCtx, from)
	if err != nil {
		return false, err
	}
	if meta.Identity != f.identity {
		if err := f.readRules(ctx, meta); errors.Is(err, ErrChanged) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}

	if sabotage.LeaseFromEnd {
		started = time.Now()
	}
	v := &View{Rules: f.rules, meta: meta, started: started}
	if meta.Leasing != store.OnlyOthers {
		v.lease = meta.Lease
	}
	if !f.opts.NoFilter {
		if !placed {
			f.restart(meta)
		} else if void := f.apply(meta, entries); void != nil {
			f.opts.Logger.Info("dropping the filter", "reason", void)
			f.restart(meta)
		}
		// A poll that was cut short confirms the rules, and nothing of the memory.
		if caughtUp = f.cursor == meta.Head; caughtUp {
			v.filter, v.cache = f.filter, f.cache
			f.upkeep(ctx, v)
		}
	}
	if f.damage != nil {
		return false, f.damage
	}
	f.sightings.add(meta, time.Now())
	f.view.Store(v)
	return caughtUp, nil
}

// restart forgets all, and follows the log from its head.
func (f *follower) restart(meta store.Meta) {
	f.memory = memory{cursor: meta.Head, layout: meta.Layout, cache: newCache(meta.Head.Seq)}
	f.sightings.reset()
	f.nextBuild = time.Time{}
	if f.cancelBuild != nil {
		f.cancelBuild()
	}
}

func (f *follower) readRules(ctx context.Context, meta store.Meta) error {
	viewCtx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	var stored store.Rules
	err := f.store.View(viewCtx, func(v store.View) (err error) {
		if v.Meta().Identity != meta.Identity {
			return ErrChanged
		}
		stored, err = v.Rules()
		return err
	})
	if err != nil {
		return err
	}
	// Under a timeout, a very long reserved list would fail at every try.
	rules, err := CompileRules(stored)
	if err == nil && f.rules != nil {
		// Other nodes may answer under the old rules for one more lease.
		err = sleep(ctx, outlast(meta.Lease))
	}
	if err == nil {
		f.identity, f.rules = meta.Identity, rules
	}
	return err
}

// ErrStaleKeys says that this program would give names other keys than those stored.
var ErrStaleKeys = errors.New("the stored keys were made with other Unicode tables than this program has: " +
	"save the output of `dibs rules show` to a file, and run `dibs rules apply` with it")

// CompileRules turns stored rules into ones that give the stored keys. With ErrStaleKeys it returns the rules too.
func CompileRules(stored store.Rules) (*names.Rules, error) {
	rules, err := names.Parse([]byte(stored.TOML))
	if err != nil {
		return nil, fmt.Errorf("the database's rules: %w", err)
	}
	if rules.KeyVersion() != stored.KeyVersion {
		return rules, ErrStaleKeys
	}
	return rules, nil
}
