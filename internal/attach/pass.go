package attach

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
	"github.com/dibs/dibs/names"
)

const (
	// term is how long after its last sign of life a worker counts as dead, and another takes its pass over.
	term = 4 * time.Second
	// pause is the time between two looks at something that another process has to finish.
	pause = 50 * time.Millisecond
)

var errSuperseded = errors.New("another process has taken the backfill over")

// Options control the long jobs.
type Options struct {
	TempDir  string
	Progress func(stage string, done, total int64) // may be nil; a total of zero is unknown
}

func (o Options) progress(stage string, done, total int64) {
	if o.Progress != nil {
		o.Progress(stage, done, total)
	}
}

// Summary counts what a pass over the table found.
type Summary struct {
	Rows       int64
	Skipped    int64 // rows without a name
	Added      int64
	Removed    int64
	Collisions int64 // keys that a row shares with another owner
}

// pass is one process's reading of the whole table.
type pass struct {
	*Follower
	Options
	worker int64

	// Set by begin.
	state postgres.Attachment
	due   postgres.Due
	rules *names.Rules
	job   bulk.Job

	sum Summary
}

func (f *Follower) newPass(o Options) *pass {
	return &pass{Follower: f, Options: o, worker: store.NewToken()}
}

func (f *Follower) passInBackground(ctx context.Context) error {
	p, started := f.newPass(Options{}), time.Now()
	err := p.catchUp(ctx)
	if err != nil && ctx.Err() == nil {
		f.logger.Warn("cannot read the attached table", "error", err)
	} else if err == nil && p.sum != (Summary{}) {
		f.logger.Info("read the attached table anew", "rows", p.sum.Rows, "added", p.sum.Added, "removed", p.sum.Removed,
			"took", time.Since(started).Round(time.Millisecond))
	}
	return err
}

// catchUp returns once no pass is due and the inbox has been drained, by this process or another.
func (p *pass) catchUp(ctx context.Context) error {
	for drained := false; ; {
		a, err := p.pg.Attachment(ctx)
		switch {
		case err != nil:
		case a.Broken != nil:
			err = a.Broken
		case a.Due() == postgres.Nothing && drained:
			return nil
		case a.Due() == postgres.Nothing:
			drained, err = true, p.drainAll(ctx)
		case a.Worker != 0 && a.Worker != p.worker:
			drained, err = false, sleep(ctx, pause)
		default:
			drained, err = false, p.run(ctx)
		}
		if errors.Is(err, errSuperseded) || errors.Is(err, bulk.ErrChanged) || errors.Is(err, store.ErrLocked) {
			drained, err = false, sleep(ctx, 10*pause)
		}
		if err != nil {
			return err
		}
	}
}

func (p *pass) run(ctx context.Context) (err error) {
	if _, err := bulk.Update(ctx, p.pg, p.begin); err != nil {
		return err
	}
	ctx, stop := p.stayAlive(ctx)
	defer func() { err = stop(err) }()

	stamp := p.state.Current
	switch p.due {
	case postgres.Backfill:
		err = p.backfill(ctx)
	case postgres.Partitions:
		if stamp, err = p.pg.MarkPartitions(ctx, p.state); err != nil && ctx.Err() == nil {
			stamp, err = postgres.Stamp{}, nil // a partition may be closed to dibs, and open through its table
		}
	case postgres.Reconcile:
		err = p.reconcile(ctx)
	}
	if err != nil {
		return err
	}
	return p.job.Update(ctx, func(e *store.Edit) error {
		if err := p.check(e); err != nil {
			return err
		}
		postgres.In(e).Confirm(stamp)
		return nil
	})
}

// begin takes the work, and notes the stamp that will hold when it is done.
func (p *pass) begin(e *store.Edit) (err error) {
	if !e.State.Attached {
		return errSuperseded
	}
	in := postgres.In(e)
	a, err := in.Attachment()
	if err != nil {
		return err
	}
	if a.Broken != nil || a.Worker != 0 && a.Worker != p.worker {
		return errSuperseded
	}
	if err := in.Repair(a); err != nil {
		return err
	}
	if p.state, err = in.Attachment(); err != nil {
		return err
	}
	if p.due = p.state.Due(); p.due == postgres.Backfill {
		p.state.Confirmed = postgres.Stamp{}
		in.Confirm(p.state.Confirmed)
	}
	in.Appoint(p.worker, term)
	p.job = bulk.Job{Store: p.pg, Identity: e.State.Identity}
	p.rules, err = p.rulesOf(e)
	return err
}

// check fails unless the pass is still this worker's, and nobody has called for another.
func (p *pass) check(e *store.Edit) error {
	if !e.State.Attached {
		return errSuperseded
	}
	a, err := postgres.In(e).Attachment()
	if err == nil && (a.Worker != p.worker || !reflect.DeepEqual(a.Confirmed, p.state.Confirmed)) {
		return errSuperseded
	}
	return err
}

// stayAlive extends the worker's term until stop, which gives the work up at once, and explains an error that came of
// losing it.
func (p *pass) stayAlive(parent context.Context) (_ context.Context, stop func(error) error) {
	ctx, cancel := context.WithCancelCause(parent)
	done := make(chan struct{})
	extend := func(d time.Duration) (bool, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), term/2)
		defer cancel()
		return p.pg.Extend(ctx, p.worker, d)
	}
	go func() {
		defer close(done)
		for sleep(ctx, term/8) == nil {
			if still, err := extend(term); err == nil && !still {
				cancel(errSuperseded)
			}
		}
		_, _ = extend(0) // or else the term runs out
	}()
	return ctx, func(err error) error {
		cancel(nil)
		<-done
		if err != nil && errors.Is(context.Cause(ctx), errSuperseded) {
			return errSuperseded
		}
		return err
	}
}

// differences compares the table with the names, and calls fn with each row to add, and each to remove as Left.
func (p *pass) differences(ctx context.Context, fn func(key []byte, m ledger.Member) error) error {
	c := comparison{sorted: bulk.NewNames(p.TempDir)}
	defer c.sorted.Close()
	err := p.pg.ViewWith(ctx, p.state.Source, func(v store.View, in postgres.Following) error {
		if v.Meta().Identity != p.job.Identity {
			return bulk.ErrChanged
		}
		return c.read(v, in, p.state.Source, p.rules, p.Options)
	})
	if err != nil {
		return err
	}
	p.sum = Summary{Rows: c.rows, Skipped: c.skipped}
	var key []byte
	return c.each(func(t *tally) error {
		key = append(key[:0], t.key...)
		if sharers, _ := t.sharers(); sharers != nil {
			p.sum.Collisions++
		}
		for _, m := range t.extra() {
			p.sum.Removed++
			m.Role = ledger.Left
			if err := fn(key, m); err != nil {
				return err
			}
		}
		for _, m := range t.absent() {
			p.sum.Added++
			if err := fn(key, m); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// backfill makes the names those of one state of the table, in the order of their keys, which is what makes it fast.
// Nobody drains meanwhile, so the marks of all later changes wait for it.
func (p *pass) backfill(ctx context.Context) error {
	if err := p.awaitMissers(ctx); err != nil {
		return err
	}
	if err := p.pg.ClearInbox(ctx, p.worker); err != nil {
		return err
	}
	changes, links := bulk.NewNames(p.TempDir), bulk.NewLinks(p.TempDir)
	defer changes.Close()
	defer links.Close()
	err := p.differences(ctx, func(key []byte, m ledger.Member) error {
		if m.Role == ledger.Attached {
			if err := links.Add(m.Owner, key); err != nil {
				return err
			}
		}
		return changes.Add(key, ledger.Entry{Member: m}, bulk.Origin{})
	})
	if err != nil {
		return err
	}

	// The links come first: one without a name is harmless, while a drain would miss a name without one.
	err = each(ctx, p, "storing owners", p.sum.Added, links.Chunks(), func(e *store.Edit, c []store.Link) (int, error) {
		return len(c), e.Link(store.Live.Owners, c)
	})
	if err != nil {
		return err
	}
	links.Close()
	left := p.sum.Added
	return each(ctx, p, "storing names", p.sum.Added+p.sum.Removed, changes.Chunks(true), func(e *store.Edit, c bulk.Chunk) (int, error) {
		err := p.save(e, c)
		left -= int64(len(c.Entries))
		e.State.Expected = e.State.Rows + max(left, 0)
		return len(c.Entries), err
	})
}

// awaitMissers returns once every change that went unrecorded before the call is committed or undone.
func (p *pass) awaitMissers(ctx context.Context) error {
	first, err := p.pg.Missers(ctx)
	for open := first; err == nil && slices.ContainsFunc(open, func(t string) bool { return slices.Contains(first, t) }); {
		if err = sleep(ctx, pause); err == nil {
			open, err = p.pg.Missers(ctx)
		}
	}
	return err
}

func (p *pass) save(e *store.Edit, c bulk.Chunk) error {
	rows, err := bulk.RowsOf(e, c)
	if err != nil {
		return err
	}
	stored := store.ByKey(rows)
	changes := make([]store.Change, len(c.Groups))
	for i, g := range c.Groups {
		entries := c.Entries[g.From:g.To]
		var gone map[ledger.Member]bool
		for ; len(entries) > 0 && entries[0].Role == ledger.Left; entries = entries[1:] {
			if gone == nil {
				gone = map[ledger.Member]bool{}
			}
			gone[entryOf(entries[0].Owner, entries[0].Name).Member] = true
		}
		old := stored.Row(g.Key)
		changes[i] = store.Change{Old: old, New: mirror(old, entries, func(m ledger.Member) bool { return gone[m] }, e.State.Now, p.rules.Cooldown())}
	}
	// A crowd is the one owner whose link was not made ahead.
	crowded := slices.ContainsFunc(changes, func(c store.Change) bool { return len(c.New.Members) > maxSharers })
	return e.Save(changes, !p.job.Interrupted && !crowded)
}

// reconcile runs beside the drains, so it stores nothing of its own state of the table: it has the rows that differed
// read again.
func (p *pass) reconcile(ctx context.Context) error {
	const batch = postgres.MaxPending / 5
	var owners []string
	flush := func() error {
		err := p.job.Update(ctx, func(e *store.Edit) error {
			if err := p.check(e); err != nil {
				return err
			}
			postgres.In(e).Mark(owners)
			return nil
		})
		if owners = owners[:0]; err != nil {
			return err
		}
		return p.drainAll(ctx)
	}
	err := p.differences(ctx, func(_ []byte, m ledger.Member) error {
		if owners = append(owners, m.Owner); len(owners) < batch {
			return nil
		}
		return flush()
	})
	if err != nil || len(owners) == 0 {
		return err
	}
	return flush()
}

// each is bulk.Each for as long as the pass is this worker's. Save returns how much of total it did.
func each[T any](ctx context.Context, p *pass, stage string, total int64, chunks iter.Seq2[T, error], save func(*store.Edit, T) (int, error)) error {
	var done int64
	return bulk.Each(ctx, &p.job, chunks, func(e *store.Edit, chunk T) error {
		if err := p.check(e); err != nil {
			return err
		}
		n, err := save(e, chunk)
		done += int64(n)
		return err
	}, func() error {
		p.progress(stage, done, total)
		return nil
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
