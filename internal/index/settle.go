package index

import (
	"context"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// A writer asks for reports soon, and then less and less often.
const (
	firstLook = 250 * time.Microsecond
	lastLook  = 2 * time.Millisecond
)

// Settle returns once no node can answer from memory that lacks a transaction which has just ended, having seen the
// state m. Nothing that the transaction did or learnt may be told before.
func (ix *Index) Settle(ctx context.Context, m store.Meta) error {
	if sabotage.NoWait {
		return nil
	}
	ix.ownWrite.Store(m.Head.Token)
	if len(ix.others(m)) > 0 {
		signal(ix.notify)
	}
	if err := ix.awaitReaders(ctx, m, m.Head.Seq, time.Now()); err != nil {
		return err
	}
	return txn.Sleep(ctx, ix.db.Unlisted(max(ix.db.Catalog().Lease, longest(readersOf(m)))))
}

// settleRead holds back a row that is so new that a reader may not know it. Otherwise a check here could say "taken",
// and a later one there "available".
func (ix *Index) settleRead(ctx context.Context, m store.Meta, seq int64) error {
	if len(m.Readers) == 0 || seq <= ix.settled.Load() {
		return nil
	}
	if err := ix.awaitReaders(ctx, m, seq, time.Now()); err != nil {
		return err
	}
	ix.settled.Store(seq) // a lower one, from a slower call, costs only another look
	return nil
}

// awaitReaders returns once each reader on m's list knows entry seq, or has had no lease from before since.
func (ix *Index) awaitReaders(ctx context.Context, m store.Meta, seq int64, since time.Time) error {
	id, list := ix.reader.Load(), readersOf(m)
	// An id that this node has given up has no lease, and a newer one gets its first from a later poll.
	if i := slices.IndexFunc(list, func(r reader) bool { return r.ID == id }); i >= 0 {
		ownCtx, cancel := context.WithDeadline(ctx, since.Add(txn.Outlast(list[i].Lease)))
		_, err := ix.await(ownCtx, since, func(v *View) bool { return v.meta.Head.Seq >= seq || v.started.After(since) })
		if err != nil {
			<-ownCtx.Done()
		}
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return ix.awaitOthers(ctx, m, seq, since)
}

func (ix *Index) others(m store.Meta) []reader {
	id := ix.reader.Load()
	return slices.DeleteFunc(readersOf(m), func(r reader) bool { return r.ID == id })
}

func (ix *Index) awaitOthers(ctx context.Context, m store.Meta, seq int64, since time.Time) error {
	for waiting := ix.others(m); len(waiting) > 0; {
		deadline := since.Add(txn.Outlast(longest(waiting)))
		if !time.Now().Before(deadline) {
			select {
			case ix.unanswered <- silence{waiting, seq}:
			default:
			}
			return nil
		}
		lookCtx, cancel := context.WithDeadline(ctx, deadline)
		_ = txn.Sleep(lookCtx, min(max(firstLook, time.Since(since)/4), lastLook))
		waiting, _ = ix.behind(lookCtx, waiting, seq) // without reports, the leases run out
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// behind returns the readers that are not known to have reported seq. Calls that overlap share a query: a report stays
// true, whenever it was read.
func (ix *Index) behind(ctx context.Context, list []reader, seq int64) ([]reader, error) {
	if ctx.Err() != nil {
		return list, ctx.Err()
	}
	query := ix.reports.DoChan("", func() (any, error) {
		var ids []int64
		for _, r := range slices.Concat(list, readersOf(ix.db.Latest())) {
			ids = append(ids, r.ID)
		}
		slices.Sort(ids)
		ctx, cancel := context.WithTimeout(ix.running, ReadTimeout)
		defer cancel()
		return ix.db.Store.Reports(ctx, slices.Compact(ids))
	})
	select {
	case result := <-query:
		positions, _ := result.Val.(map[int64]int64)
		return slices.DeleteFunc(slices.Clone(list), func(r reader) bool { return result.Err == nil && positions[r.ID] >= seq }), result.Err
	case <-ctx.Done():
		return list, ctx.Err()
	}
}

// sendHints wakes the other readers after a commit, so that it need not wait for their next polls.
func (ix *Index) sendHints(ctx context.Context, n store.Notifier) {
	for received(ctx, ix.notify) {
		hintCtx, cancel := context.WithTimeout(ctx, ReadTimeout)
		_ = n.Notify(hintCtx) // a hint is safe to lose
		cancel()
	}
}
