package index

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// reader is a node that may answer under a lease. It is added and removed by a write, so each other write knows
// whether it has to wait for it.
type reader struct {
	ID     int64 // random, and new with each registration
	Lease  time.Duration
	Marked bool // it is being removed, and its polls grant no lease
}

func readersOf(m store.Meta) []reader { return decodeReaders(m.Readers) }

const readerSize = 17

func decodeReaders(value []byte) []reader {
	list := make([]reader, len(value)/readerSize)
	for i := range list {
		raw := value[i*readerSize:]
		list[i] = reader{int64(binary.BigEndian.Uint64(raw)), time.Duration(binary.BigEndian.Uint64(raw[8:])), raw[16] != 0}
	}
	return list
}

func (ix *Index) editReaders(ctx context.Context, edit func([]reader) []reader) error {
	ctx, cancel := context.WithTimeout(ctx, 2*ReadTimeout)
	defer cancel()
	_, err := ix.db.Try(ctx, func(t *txn.Txn) error {
		value, err := t.Record(store.ReadersRecord)
		if err != nil {
			return err
		}
		list := edit(decodeReaders(value))
		if slices.Equal(list, decodeReaders(value)) {
			return txn.ErrSkip
		}
		value, _ = binary.Append(nil, binary.BigEndian, list) // of fixed size, so it cannot fail
		if len(list) == 0 {
			value = nil
		}
		t.SetRecord(store.ReadersRecord, value)
		return nil
	})
	return err
}

// A lease saves each check a round trip, and costs polls of its own and a wait in every write. A node takes one while
// its checks would spend over a hundredth of the time waiting: from some thirty a second beside the database, and from
// one every few seconds far from it.
const (
	waitWeight = 100
	// The weighed waiting drains with time. It starts a lease at leaseFrom, and holds at most a second, or one check's.
	leaseFrom = 250 * time.Millisecond
	// maxCounted checks between two polls are enough to tell.
	maxCounted = 64
	// tripsALease covers a poll's way out and back, the next one's, and one that is late.
	tripsALease = 4
)

// traffic tells whether a lease is worth having.
type traffic struct {
	trips   [8]time.Duration // of the last polls
	polls   int
	level   time.Duration
	at      time.Time
	leasing bool
}

// note takes a poll's round trip and the checks since the one before. It returns the lease to have, or zero.
func (t *traffic) note(checks int64, trip, shortest time.Duration) time.Duration {
	t.trips[t.polls%len(t.trips)] = trip
	t.polls++
	trip = slices.Min(t.trips[:min(t.polls, len(t.trips))]) // the distance, without the load
	t.level = min(max(t.level-time.Since(t.at), 0)+time.Duration(checks)*waitWeight*trip, max(time.Second, waitWeight*trip))
	t.at, t.leasing = time.Now(), t.level > leaseFrom || t.leasing && t.level > 0
	if !t.leasing {
		return 0
	}
	return min(max(shortest, tripsALease*trip), txn.MaxLease)
}

// keepRegistered joins and leaves the list of readers as the polls call for.
func (ix *Index) keepRegistered(ctx context.Context) {
	var listed []int64 // ids of this node's that may be on the list
	var since time.Time
	// register stops using the old id's lease before the list is told, and the new id has none until a poll shows it.
	register := func(ctx context.Context, next reader) error {
		ix.reader.Store(next.ID)
		listed = append(listed, next.ID)
		err := ix.editReaders(ctx, func(list []reader) []reader {
			list = slices.DeleteFunc(list, func(r reader) bool { return slices.Contains(listed, r.ID) })
			if next.ID != 0 {
				list = append(list, next)
			}
			return list
		})
		if since = time.Now(); err == nil {
			listed = []int64{next.ID}
		}
		return err
	}
	for received(ctx, ix.round.Load().done) && !sabotage.Unregistered {
		v, id, lease := ix.view.Load(), ix.reader.Load(), time.Duration(ix.demand.Load())
		var next reader
		switch {
		case lease == 0 && id == 0:
			continue
		case lease == 0:
		case id != 0 && (v.started.Before(since) || v.reader == id && v.lease >= lease*3/4):
			continue
		default:
			next = reader{ID: store.NewToken(), Lease: lease}
		}
		if err := register(ctx, next); err != nil {
			_ = txn.Sleep(ctx, idlePoll)
		}
		signal(ix.kick)
	}
	if slices.ContainsFunc(listed, func(id int64) bool { return id != 0 }) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = register(ctx, reader{}) // or else a writer removes it
	}
}

// silence is readers that did not report a position within their leases.
type silence struct {
	readers []reader
	seq     int64
}

// secondChance is how long a reader that is only slow has to report.
const secondChance = time.Second

// removeSilent takes nodes that have died or stopped off the list, so that writes no longer wait for them.
func (ix *Index) removeSilent(ctx context.Context) {
	for {
		var s silence
		select {
		case s = <-ix.unanswered:
		case <-ctx.Done():
			return
		}
		if txn.Sleep(ctx, secondChance) != nil {
			return
		}
		silent, err := ix.behind(ctx, s.readers, s.seq)
		if err != nil || len(silent) == 0 {
			continue
		}
		if ix.remove(ctx, silent) == nil {
			ix.opts.Logger.Debug("removed silent nodes from the list of readers", "nodes", len(silent))
		}
	}
}

// remove takes two steps, since a reader may be alive, with a lease that runs. One whose mark a restore has undone stays.
func (ix *Index) remove(ctx context.Context, silent []reader) error {
	isSilent := func(r reader) bool { return slices.ContainsFunc(silent, func(s reader) bool { return s.ID == r.ID }) }
	if sabotage.OneStep {
		return ix.editReaders(ctx, func(list []reader) []reader { return slices.DeleteFunc(list, isSilent) })
	}
	err := ix.editReaders(ctx, func(list []reader) []reader {
		for i, r := range list {
			list[i].Marked = r.Marked || isSilent(r)
		}
		return list
	})
	if err != nil {
		return err
	}
	if err := txn.Sleep(ctx, txn.Outlast(longest(silent))); err != nil {
		return err
	}
	return ix.editReaders(ctx, func(list []reader) []reader {
		return slices.DeleteFunc(list, func(r reader) bool { return r.Marked && isSilent(r) })
	})
}

func longest(list []reader) (lease time.Duration) {
	for _, r := range list {
		lease = max(lease, r.Lease)
	}
	return lease
}
