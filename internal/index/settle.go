package index

import (
	"context"
	"sync"
	"time"

	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
)

// longestCommit is far above the time from a write's lock to its commit.
const longestCommit = 10 * time.Second

// outlast returns a wait after which every lease that had begun is over, also on a node whose clock runs slow.
func outlast(lease time.Duration) time.Duration { return lease + lease/10 + time.Millisecond }

// Settle returns once no node can answer from memory that lacks a transaction which has just ended, having seen the
// state m. Nothing that the transaction did or learnt may be told before.
func (ix *Index) Settle(ctx context.Context, m store.Meta) error {
	ended := time.Now()
	ix.sightings.add(m, ended)
	if sabotage.NoWait {
		return nil
	}
	if ix.view.Load().meta.Leasing == store.OnlyThis {
		if v, err := ix.Latest(ctx); err == nil && v.meta.Leasing == store.OnlyThis {
			return nil
		}
	}
	return sleep(ctx, outlast(m.Lease)-time.Since(ended))
}

// settleRead holds back a row that is so new that another node may not know it. Otherwise a check here could say
// "taken", and a later one there "available".
func (ix *Index) settleRead(ctx context.Context, v *View, m store.Meta, seq int64) error {
	if v.meta.Leasing != store.OnlyThis {
		now := time.Now()
		ix.sightings.add(m, now)
		return sleep(ctx, ix.sightings.settlesIn(seq, m.Lease, now))
	}
	if seq <= v.meta.Head.Seq {
		return nil
	}
	return ix.Settle(ctx, m)
}

// sightings remember when this node first saw each recent log position, which is after its commit.
type sightings struct {
	mu      sync.Mutex
	settled int64 // every node knows the log up to here
	recent  []sighting
}

type sighting struct {
	seq int64
	at  time.Time
}

func (s *sightings) add(m store.Meta, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.WrittenAt.Add(longestCommit+m.Lease) < m.Now {
		s.settled = max(s.settled, m.Head.Seq)
	}
	for len(s.recent) > 0 && now.Sub(s.recent[0].at) > outlast(m.Lease) {
		s.settled, s.recent = max(s.settled, s.recent[0].seq), s.recent[1:]
	}
	if n := len(s.recent); m.Head.Seq > s.settled && (n == 0 || m.Head.Seq > s.recent[n-1].seq) {
		s.recent = append(s.recent, sighting{m.Head.Seq, now})
	}
}

func (s *sightings) settlesIn(seq int64, lease time.Duration, now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seq <= s.settled {
		return 0
	}
	for _, seen := range s.recent {
		if seq <= seen.seq {
			return outlast(lease) - now.Sub(seen.at)
		}
	}
	return outlast(lease)
}

// reset is for a log that may have gone back.
func (s *sightings) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settled, s.recent = 0, nil
}
