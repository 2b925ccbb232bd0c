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
	// maxBatchWrites keeps a crowd in several groups, so that one is stored while another waits and a third is answered.
	maxBatchWrites = 512
	// writeTimeout runs from a write's arrival, so that its time in the queue counts.
	writeTimeout = 5 * time.Second
	// forgetAtOnce keeps an owner of very many names from making a transaction that can never end in time.
	forgetAtOnce = 8192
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
	broken   *names.Violation // by the new name, which leaves only a repeat to succeed

	out  ledger.Outcome
	more bool // a Forget has names left
	err  error
}

// prepare works out the keys and the spelling. It returns the rule that the new name breaks, unless the write may be
// the repeat of one that older rules allowed.
func (w *write) prepare(v *index.View) error {
	rules := v.Rules
	w.epoch, w.keys, w.cooldown, w.ready = v.Identity().Epoch, w.keys[:0], rules.Cooldown(), w.op
	w.ready.For = cmp.Or(w.op.For, rules.HoldPeriod())
	kind := w.op.Kind
	if kind == ledger.Release || kind == ledger.Rename {
		w.keys = append(w.keys, string(rules.AppendKey(nil, w.leave)))
	}
	if kind == ledger.Claim || kind == ledger.Hold || kind == ledger.Rename {
		name, key, violation := checkNew(rules, w.take, w.op.Force)
		if violation != nil && (key == "" || v.Absent([]byte(key))) {
			return violation
		}
		w.ready.Name, w.keys, w.broken = name, append(w.keys, key), violation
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
		if err := w.prepare(v); err != nil {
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
	if w.broken != nil && (w.err != nil || w.out.Changed || w.out.Name != w.ready.Name) {
		w.out, w.err = ledger.Outcome{}, w.broken
		return
	}
	e.Put(changed...)
}

// forget erases the owner from some of its names, and saves them, so that the rest of the batch starts from stored rows.
func forget(e *store.Edit, w *write) error {
	all, err := e.Links(store.Live.Owners, []string{w.op.Owner})
	if err != nil {
		return err
	}
	w.err = nil
	for links := range slices.Chunk(all, forgetAtOnce) {
		w.keys, w.more = w.keys[:0], len(links) == forgetAtOnce
		for _, link := range links {
			w.keys = append(w.keys, link.To)
		}
		if err := e.Load(w.keys); err != nil {
			return err
		}
		if w.apply(e); w.err != nil {
			return nil
		}
		// A link without a name was left by a killed import, or else a running one counts on it.
		if !e.State.InBulk() {
			return errors.Join(e.Flush(), e.Unlink(store.Live.Owners, links))
		} else if w.out.Changed {
			return e.Flush()
		}
	}
	w.more = false
	return nil
}
