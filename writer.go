package dibs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

const (
	maxWaitingWrites = 16384
	maxBatchWrites   = 2048
	// writeTimeout runs from a write's arrival, so that its time in the queue counts.
	writeTimeout = 5 * time.Second
)

// write is one operation on its way through the queue.
type write struct {
	op          ledger.Op
	leave, take string // the texts of the name to give up and the name to get

	ctx     context.Context
	arrived time.Time
	done    chan struct{}

	// Set by prepare, and true only under those rules.
	epoch    int64
	keys     []string
	cooldown time.Duration
	ready    ledger.Op

	out ledger.Outcome
	err error
}

// prepare works out the keys and the spelling. It returns the rule that the new name breaks, if any.
func (w *write) prepare(rules *names.Rules, epoch int64) error {
	w.epoch, w.keys, w.cooldown, w.ready = epoch, w.keys[:0], rules.Cooldown(), w.op
	w.ready.For = cmp.Or(w.op.For, rules.HoldPeriod())
	kind := w.op.Kind
	if kind == ledger.Release || kind == ledger.Rename {
		w.keys = append(w.keys, string(rules.AppendKey(nil, w.leave)))
	}
	if kind == ledger.Claim || kind == ledger.Hold || kind == ledger.Rename {
		name, key, violation := checkNew(rules, w.take, w.op.Force)
		if violation != nil {
			return violation
		}
		w.ready.Name, w.keys = name, append(w.keys, key)
	}
	return nil
}

// submit queues a write, and waits until it is committed and no node can answer without it.
func (r *Registry) submit(ctx context.Context, w *write) (ledger.Outcome, error) {
	w.ctx, w.arrived = ctx, time.Now()
	for {
		v, err := r.index.Fresh(ctx)
		if err != nil {
			return ledger.Outcome{}, unavailable(ctx, err)
		}
		if err := w.prepare(v.Rules, v.Identity().Epoch); err != nil {
			return ledger.Outcome{}, err
		}
		w.done = make(chan struct{})
		select {
		case r.writes <- w:
		default:
			return ledger.Outcome{}, unavailable(ctx, index.ErrOverloaded)
		}
		select {
		case <-w.done:
		case <-ctx.Done():
			return ledger.Outcome{}, ctx.Err()
		case <-r.closed:
			return ledger.Outcome{}, unavailable(ctx, index.ErrClosed)
		}
		if !errors.Is(w.err, index.ErrChanged) {
			return w.out, w.err
		}
	}
}

// sendWrites commits all that waits as one transaction, again and again. The wait for the lease is off this loop, so
// that it costs latency and no throughput.
func (r *Registry) sendWrites(ctx context.Context) {
	for {
		var batch []*write
		select {
		case w := <-r.writes:
			batch = append(make([]*write, 0, min(1+len(r.writes), maxBatchWrites)), w)
		case <-ctx.Done():
			return
		}
		for len(batch) < cap(batch) {
			batch = append(batch, <-r.writes)
		}
		if batch = slices.DeleteFunc(batch, expire); len(batch) == 0 {
			continue
		}

		meta, err := r.commit(ctx, batch)
		r.workers.Go(func() {
			if err == nil {
				err = r.index.Settle(ctx, meta)
			}
			for _, w := range batch {
				if err != nil {
					w.out, w.err = ledger.Outcome{}, unavailable(w.ctx, err)
				}
				close(w.done)
			}
		})
	}
}

// expire ends a write that has waited too long, or that nobody waits for.
func expire(w *write) bool {
	if w.ctx.Err() == nil && time.Since(w.arrived) < writeTimeout {
		return false
	}
	w.out, w.err = ledger.Outcome{}, unavailable(w.ctx, context.DeadlineExceeded)
	close(w.done)
	return true
}

func (r *Registry) commit(ctx context.Context, batch []*write) (store.Meta, error) {
	ctx, cancel := context.WithDeadline(ctx, batch[len(batch)-1].arrived.Add(writeTimeout))
	defer cancel()
	return store.Update(ctx, r.store, func(e *store.Edit) error {
		if err := r.follower.Drain(e); err != nil {
			return err
		}
		return decide(e, batch)
	})
}

// decide applies a batch in one transaction. A refusal is that write's answer, and does not disturb the others.
func decide(e *store.Edit, batch []*write) error {
	var forgets, others []*write
	for _, w := range batch {
		switch {
		case w.epoch != e.State.Epoch:
			w.err = index.ErrChanged
		case w.op.Kind == ledger.Forget:
			forgets = append(forgets, w)
		default:
			others = append(others, w)
		}
	}
	// Forgets go first: they find their keys in the database, which knows nothing of this batch yet.
	for _, w := range forgets {
		if err := forget(e, w); err != nil {
			return err
		}
	}
	keys := make([]string, 0, len(others))
	for _, w := range others {
		keys = append(keys, w.keys...)
	}
	if err := e.Load(keys); err != nil {
		return err
	}
	for _, w := range others {
		w.apply(e)
	}
	return nil
}

func (w *write) apply(e *store.Edit) {
	rows := make([]ledger.Row, 0, 2)
	for _, key := range w.keys {
		rows = append(rows, e.Row(key))
	}
	var changed []ledger.Row
	w.out, changed, w.err = ledger.Apply(w.ready, rows, e.State.Now, w.cooldown)
	e.Put(changed...)
}

func forget(e *store.Edit, w *write) error {
	links, err := e.Links(store.Live.Owners, []string{w.op.Owner})
	if err != nil {
		return err
	}
	w.keys = w.keys[:0]
	for _, link := range links {
		w.keys = append(w.keys, link.To)
	}
	if err := e.Load(w.keys); err != nil {
		return err
	}
	if w.apply(e); w.err != nil || e.State.InBulk() {
		return nil
	}
	return e.Unlink(store.Live.Owners, links) // those too that a killed import left without a name
}
