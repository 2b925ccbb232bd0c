package index

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"
	"time"

	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// stallTimeout ends a scan whose connection hangs.
	stallTimeout = 15 * time.Second
	// fewRows are scanned sooner than nodes could agree on who is to do it.
	fewRows = 10_000
	// largeFilter, in bits, is worth a collection: the filter is off the heap, so it gives the collector no reason to run.
	largeFilter = 1 << 26
	// A node that waits for another's snapshot looks every lookAgain, and one with a filter that fits every restAfter.
	lookAgain = 200 * time.Millisecond
	restAfter = 10 * time.Second

	filterJob = "filter"
)

// keeper is the one goroutine that gives the memory a filter that fits, and the database a snapshot that is recent.
type keeper struct {
	*Index
	saved    manifest // as last read
	rejected int64    // the id of a snapshot that was of no use
	triedOld bool     // the snapshot of version 1
	ready    sync.Once
}

func (k *keeper) run(ctx context.Context) {
	var last *memory
	var notBefore time.Time
	for next := k.round.Load(); received(ctx, next.done); {
		next = k.round.Load()
		v := k.view.Load()
		if v.memory == nil || v.memory == last && (time.Now().Before(notBefore) || !k.due(v)) {
			continue
		}
		last = v.memory
		old, started := v.memory.filter.Load(), time.Now()
		err := k.maintain(v.memory.valid, v.memory)
		switch notBefore = time.Now(); {
		case errors.Is(err, job.ErrBusy):
			_ = txn.Sleep(ctx, lookAgain)
			signal(k.kick)
		case err != nil && v.memory.valid.Err() == nil:
			k.opts.Logger.Warn("cannot build or save the filter", "error", err)
			notBefore = notBefore.Add(time.Second + time.Since(started))
		case v.memory.filter.Load() == old:
			notBefore = notBefore.Add(restAfter)
		case old != nil && old.Info().Bits > largeFilter:
			_ = txn.Sleep(ctx, ReadTimeout) // until checks have let go of it
			runtime.GC()
		}
	}
}

func (k *keeper) fits(s size, meta store.Meta, expected int64) bool {
	return k.opts.Capacity != 0 && s.Capacity == int64(k.opts.Capacity) || k.opts.Capacity == 0 && s.fits(meta, expected)
}

func (k *keeper) due(v *View) bool {
	f := v.memory.filter.Load()
	return f == nil || !k.fits(f.size(), v.meta, 0) || v.meta.Rows() >= fewRows && k.saved.old(v.meta)
}

// survey reads the manifest, and how many rows running jobs expect to add.
func (k *keeper) survey(ctx context.Context) (meta store.Meta, expected int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	err = k.db.View(ctx, func(t *txn.Txn) error {
		jobs, err := job.Look(t)
		if meta, expected, k.saved = t.Meta, jobs.Expected, (manifest{}); err != nil {
			return err
		}
		return t.JSON(txn.SnapshotRecord, &k.saved)
	})
	return meta, expected, err
}

// maintain loads the snapshot if that will do. Otherwise one node scans the names and saves the result, and for the
// others it is job.ErrBusy.
func (k *keeper) maintain(ctx context.Context, m *memory) error {
	meta, expected, err := k.survey(ctx)
	if err != nil {
		return err
	}
	fits := func() bool {
		f := m.filter.Load()
		return f != nil && k.fits(f.size(), meta, expected)
	}
	// An import outruns any snapshot that is saved beside it.
	done := func() bool {
		return fits() && (meta.Rows() < fewRows || expected > 0 || !k.saved.old(meta) && k.saved.ID != k.rejected &&
			k.fits(k.saved.size, meta, expected))
	}
	if !fits() {
		k.load(ctx, m, meta, expected)
	}
	switch {
	case done():
		return nil
	case meta.Rows() < fewRows:
		return k.scan(ctx, m, meta, expected)
	}
	err = job.Run(ctx, k.db, filterJob, 0, func(ctx context.Context, j *job.Job) (err error) {
		seen := k.saved.ID
		if meta, expected, err = k.survey(ctx); err != nil || k.saved.ID != seen {
			return cmp.Or(err, job.ErrBusy) // another node has just finished
		}
		if !fits() {
			if err := k.scan(ctx, m, meta, expected); err != nil {
				return err
			}
		}
		return k.save(ctx, j, m)
	})
	if err != nil && !errors.Is(err, job.ErrBusy) && m.filter.Load() == nil && ctx.Err() == nil {
		// A database that takes no writes, as with a full disk, can still be read.
		err = errors.Join(err, k.scan(ctx, m, meta, expected))
	}
	return err
}

// load takes a snapshot, if there is one that is better than what the node has. A scan makes up for any failure.
func (k *keeper) load(ctx context.Context, m *memory, meta store.Meta, expected int64) {
	var s *snapshot
	var err error
	switch {
	case k.saved.ID != 0 && k.saved.ID != k.rejected && (m.filter.Load() == nil || k.fits(k.saved.size, meta, expected)):
		s, err = k.saved.read(ctx, k.db)
	case k.saved.ID == 0 && k.opts.StateDir != "" && !k.triedOld:
		k.triedOld = true
		s, err = readOldSnapshot(k.opts.StateDir)
	default:
		return
	}
	if err == nil {
		err = m.replace(s.filter, func(add func([][]byte)) error { return s.catchUp(ctx, k.db, add) })
	}
	switch {
	case err == nil:
		k.loads.Add(1)
		k.ready.Do(func() { close(k.hasFilter) })
	case ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist):
		k.opts.Logger.Info("ignoring the snapshot", "reason", err)
		k.rejected = k.saved.ID
	}
}

// scan builds a filter from every key of one state of the database. If names are missing from that, it stops all nodes.
func (k *keeper) scan(parent context.Context, m *memory, meta store.Meta, expected int64) error {
	f, err := newFilter(meta, expected, k.opts.Capacity)
	if err != nil {
		return err
	}
	started := time.Now()
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the scan of the names stalled")) })
	defer watchdog.Stop()

	err = m.replace(f, func(add func([][]byte)) error {
		return k.db.View(ctx, func(t *txn.Txn) error {
			seen, err := job.ScanKeys(t, func(keys [][]byte) {
				add(keys)
				watchdog.Reset(stallTimeout)
			})
			f.removed, f.from = t.Meta.Removed, t.Meta.Head.Seq
			if err == nil && seen < t.Meta.Rows() {
				return txn.Miscount(seen, t.Meta.Rows())
			}
			return err
		})
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, store.ErrDamaged):
		err = errors.Join(err, k.db.Unseal(parent, err))
	case err == nil:
		k.rebuilds.Add(1)
		if took := time.Since(started); took > time.Second {
			k.opts.Logger.Info("the filter is ready", "took", took.Round(time.Millisecond))
		}
	default:
		return err
	}
	k.ready.Do(func() { close(k.hasFilter) })
	return err
}
