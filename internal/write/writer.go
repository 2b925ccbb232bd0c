// Package write carries out the operations on names: it gathers those that wait into one transaction, and keeps those
// with a ticket until the application's transaction has ended.
package write

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	maxWaiting = 16384
	// maxBatch keeps a crowd in several groups, so that one is stored while another waits and a third is answered.
	maxBatch = 512
	// crowd is the number of writes beside which a transaction's own cost is small.
	crowd = 128
	// Timeout runs from a write's arrival, so that its time in the queue counts.
	Timeout = 5 * time.Second
	// ticketPatience is how long a write waits for another transaction that has its name.
	ticketPatience = time.Second
)

var (
	// ErrOverloaded says that the queue is full.
	ErrOverloaded = errors.New("too many writes are waiting for the database")
	// ErrStopped ends the writes that wait when the Writer stops.
	ErrStopped = errors.New("dibs was closed meanwhile")

	errUnfed   = errors.New("a table may have been attached meanwhile")
	errOldFate = errors.New("the database may have been restored since the ticket was looked up")
)

// Options join a Writer to the rest of a node.
type Options struct {
	// Tickets is nil if the node knows of no such table.
	Tickets store.Tickets
	// CatchUp stores the rows that attached tables have committed.
	CatchUp func(context.Context) catalog.Faults
	// Settle returns once no node can answer without a commit.
	Settle func(context.Context, store.Meta) error
	// Forgot is called after a commit that may have erased an owner.
	Forgot func()
}

// Writer is one node's way to change names. It is safe for concurrent use.
type Writer struct {
	db *txn.DB
	Options
	queue   chan *request
	crowded chan struct{} // a hint that the queue has grown to a crowd
	stopped chan struct{}
}

// Result is what a write did, or will do if Pending.
type Result struct {
	ledger.Outcome
	Pending bool
	More    bool // a Forget must be repeated for the rest
}

// request is an operation, the end of a ticket, or both, on its way through the queue.
type request struct {
	op     *Op
	ticket string
	fate   store.Fate
	epoch  int64 // from before the fate was learnt, unless an operator gave it

	ctx     context.Context
	arrived time.Time
	done    chan struct{}

	plan   *plan
	forgot bool
	result Result
	err    error
}

// New returns a writer, which needs Run.
func New(db *txn.DB, o Options) *Writer {
	return &Writer{
		db: db, Options: o, queue: make(chan *request, maxWaiting), crowded: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
}

// Waiting is the number of requests in the queue.
func (w *Writer) Waiting() int { return len(w.queue) }

// Do carries out an operation, and returns when no node can answer without it. With a ticket whose transaction is
// open, the operation is accepted and its keys are kept.
func (w *Writer) Do(ctx context.Context, op Op, ticket string) (Result, error) {
	epoch := w.db.Catalog().Epoch
	fate, err := w.admit(ctx, ticket)
	if err != nil {
		return Result{}, err
	}
	var deadline time.Time
	for {
		r := &request{op: &op, ticket: ticket, fate: fate, epoch: epoch}
		err := w.submit(ctx, r)
		blocked, ok := errors.AsType[blockedError](err)
		if ok && deadline.IsZero() { // time in the queue must not use up the look at a ticket that has long ended
			deadline = time.Now().Add(ticketPatience)
		}
		switch {
		case err == nil:
			return r.result, nil
		case errors.Is(err, errOldFate):
			return w.Do(ctx, op, ticket)
		case !ok:
			return Result{}, err
		case w.dropRolledBack(ctx, ticket, blocked.ticket), w.awaitEnd(ctx, blocked.ticket, deadline):
		case ctx.Err() != nil:
			return Result{}, ctx.Err()
		case blocked.taking:
			return Result{}, ledger.ErrTaken
		default:
			return Result{}, ErrPending
		}
	}
}

// submit queues requests, and waits for all of them. It returns the first one's error that has any.
func (w *Writer) submit(ctx context.Context, requests ...*request) error {
	for _, r := range requests {
		r.ctx, r.arrived, r.done = ctx, time.Now(), make(chan struct{})
		select {
		case w.queue <- r:
		default:
			return ErrOverloaded
		}
	}
	if len(w.queue) >= crowd {
		select {
		case w.crowded <- struct{}{}:
		default:
		}
	}
	for _, r := range requests {
		select {
		case <-r.done:
		case <-ctx.Done():
			return ctx.Err()
		case <-w.stopped:
			return ErrStopped
		}
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// Run commits all that waits as one transaction, again and again, until ctx ends. The next transaction starts when this
// one is stored, or as soon as a crowd waits: that is then read and decided meanwhile.
func (w *Writer) Run(ctx context.Context) {
	var batches sync.WaitGroup
	defer batches.Wait()
	defer close(w.stopped)
	var previous chan struct{}
	for {
		var batch []*request
		select {
		case r := <-w.queue:
			batch = append(make([]*request, 0, min(1+len(w.queue), maxBatch)), r)
		case <-ctx.Done():
			return
		}
		for len(batch) < cap(batch) {
			batch = append(batch, <-w.queue)
		}
		if batch = slices.DeleteFunc(batch, expire); len(batch) == 0 {
			continue
		}
		stored := make(chan struct{})
		batches.Go(func() { w.answer(ctx, batch, stored) })
		if previous != nil {
			<-previous // a third would only wait for the lock
		}
		previous = stored
		w.awaitCrowd(stored)
	}
}

// awaitCrowd returns when a crowd waits, or stored is closed.
func (w *Writer) awaitCrowd(stored <-chan struct{}) {
	for len(w.queue) < crowd {
		select {
		case <-w.crowded:
		case <-stored:
			return
		}
	}
}

// answer ends a batch's requests. It closes stored before it waits for other nodes, so that the wait costs latency and
// no throughput.
func (w *Writer) answer(ctx context.Context, batch []*request, stored chan<- struct{}) {
	meta, err := w.commit(ctx, batch)
	close(stored)
	if slices.ContainsFunc(batch, func(r *request) bool { return r.forgot }) {
		w.Forgot()
	}
	if err == nil {
		err = w.Settle(ctx, meta)
	}
	if err != nil && ctx.Err() != nil {
		err = ErrStopped
	}
	for _, r := range batch {
		if err != nil {
			r.err = err
		}
		close(r.done)
	}
}

// expire ends a request that has waited too long, or that nobody waits for.
func expire(r *request) bool {
	if r.ctx.Err() == nil && time.Since(r.arrived) < Timeout {
		return false
	}
	r.err = context.DeadlineExceeded
	close(r.done)
	return true
}

func (w *Writer) commit(ctx context.Context, batch []*request) (store.Meta, error) {
	ctx, cancel := context.WithDeadline(ctx, batch[len(batch)-1].arrived.Add(Timeout))
	defer cancel()
	for {
		var faults catalog.Faults
		known := w.db.Catalog()
		if known.Attached() {
			faults = w.CatchUp(ctx)
		}
		meta, err := w.db.Try(ctx, func(t *txn.Txn) error {
			if t.Catalog.Attached() && t.Catalog.Epoch != known.Epoch {
				return errUnfed
			}
			return decide(t, batch, faults)
		})
		if !errors.Is(err, errUnfed) {
			return meta, err
		}
	}
}

// decide applies a batch, in order. Faults may be nil. They do not hold up a ticket's end, which decides nothing.
func decide(t *txn.Txn, batch []*request, faults catalog.Faults) error {
	if err := prefetch(t, batch); err != nil {
		return err
	}
	for _, r := range batch {
		if r.plan != nil && faults != nil {
			r.err = faults(r.plan.space)
		}
		if r.err != nil {
			continue
		}
		if r.err = r.run(t); r.err != nil && !isRefusal(r.err) {
			return r.err
		}
	}
	return nil
}

// prefetch plans a batch, and reads what it needs in one round trip, or two if tickets end.
func prefetch(t *txn.Txn, batch []*request) error {
	var keys, records []string
	for _, r := range batch {
		r.plan, r.result, r.err = nil, Result{}, nil
		if r.op != nil {
			r.plan, r.err = newPlan(t.Catalog, *r.op, false)
		}
		if r.err == nil && r.plan != nil {
			keys = append(keys, r.plan.keys...)
		}
		if r.ticket != "" {
			records = append(records, txn.TicketPrefix+r.ticket)
		}
	}
	if err := t.Prefetch(keys, records); err != nil {
		return err
	}
	keys = keys[:0]
	for _, r := range batch {
		if r.ticket != "" && r.fate != store.Open {
			p, err := readPending(t, r.ticket)
			if err != nil {
				return err
			}
			keys = append(keys, p.keys()...)
		}
	}
	return t.Prefetch(keys, nil)
}

func (r *request) run(t *txn.Txn) (err error) {
	if r.ticket != "" {
		p, err := readPending(t, r.ticket)
		if err != nil {
			return err
		}
		if r.fate == store.Open {
			r.result.Outcome, err = p.add(t, r.plan)
			r.result.Pending = true
			return err
		}
		// A restore undoes the application's commits too, if its tickets are in the same database.
		if r.fate == store.Committed && r.epoch != 0 && r.epoch != t.Meta.Epoch {
			return refusal{errOldFate}
		}
		r.forgot = slices.ContainsFunc(p.Ops, forgets)
		if err := p.end(t, r.fate == store.Committed); err != nil {
			return err
		}
	}
	if r.plan != nil {
		if err := r.plan.find(t); err != nil {
			return err
		}
		r.result.Outcome, err = r.plan.carryOut(t)
		r.result.More, r.forgot = r.plan.more, r.forgot || r.plan.Kind == ledger.Forget
	}
	return err
}
