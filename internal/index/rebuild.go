package index

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/dibs/dibs/internal/store"
)

const (
	// stallTimeout ends a scan whose connection hangs.
	stallTimeout = 15 * time.Second
	saveEvery    = 10 * time.Minute
	// largeFilter, in bits, is worth a collection: the filter is off the heap, so it gives the collector no reason to run.
	largeFilter = 1 << 26
)

// build is the result of a scan.
type build struct {
	memory
	took time.Duration
	err  error
}

// upkeep starts the background work that a complete view calls for.
func (f *follower) upkeep(ctx context.Context, v *View) {
	fit := v.filter != nil && (f.opts.Capacity != 0 || v.filter.fits(v.meta))
	if !fit && f.cancelBuild == nil && v.started.After(f.nextBuild) {
		ctx, cancel := context.WithCancel(ctx)
		f.cancelBuild = cancel
		f.workers.Go(func() {
			defer cancel()
			started := time.Now()
			m, err := f.scan(ctx)
			f.built <- build{m, time.Since(started), err}
		})
	}
	if v.filter != nil && v.started.Sub(f.lastSave) > saveEvery {
		f.lastSave = v.started
		f.workers.Go(func() {
			if err := f.saveSnapshot(v); err != nil {
				f.opts.Logger.Error("the next start will be slower", "error", err)
			}
			if v.filter.Info().Bits > largeFilter {
				_ = sleep(ctx, ReadTimeout) // until checks have let go of the last filter
				runtime.GC()
			}
		})
	}
}

// finishBuild takes the new filter. Like any memory, it answers only once a poll has found its cursor and caught up.
func (f *follower) finishBuild(b build) {
	f.cancelBuild = nil
	switch {
	case b.err == nil:
		f.memory, f.damage, f.lastSave = b.memory, nil, time.Time{}
		f.rebuilds.Add(1)
		info := b.filter.Info()
		f.opts.Logger.Debug("built the filter", "capacity", info.Capacity, "bytes", info.Bits/8, "took", b.took)
		if b.took > time.Second {
			f.opts.Logger.Info("the filter is ready", "took", b.took.Round(time.Millisecond))
		}
	case errors.Is(b.err, context.Canceled):
	case errors.Is(b.err, store.ErrDamaged):
		f.damage, f.nextBuild = b.err, time.Now().Add(time.Second+4*b.took)
	default:
		f.opts.Logger.Warn("cannot build the filter", "error", b.err)
		f.nextBuild = time.Now().Add(time.Second + b.took)
	}
}

// scan reads every key from one state of the database, and so knows the filter's place in the log.
func (ix *Index) scan(ctx context.Context) (m memory, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the scan of the names stalled")) })
	defer watchdog.Stop()

	err = ix.store.View(ctx, func(v store.View) error {
		meta := v.Meta()
		f, err := newFilter(meta, ix.opts.Capacity)
		if err != nil {
			return err
		}
		var seen int64
		var keys store.KeyList
		err = v.Keys(func(key []byte) error {
			keys = keys.Append(string(key))
			if seen++; seen%1024 == 0 {
				f.addAll(keys.All())
				keys = keys[:0]
				watchdog.Reset(stallTimeout)
			}
			return nil
		})
		f.addAll(keys.All())
		if err == nil && seen < meta.Rows {
			err = fmt.Errorf("%w: it has %d names and should have %d; restore it whole, or accept the loss with "+
				"`dibs verify --recount`", store.ErrDamaged, seen, meta.Rows)
		}
		m = memory{cursor: meta.Head, layout: meta.Layout, filter: f, cache: newCache(meta.Head.Seq)}
		return err
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return m, err
}
