package dibs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
)

// Stats describe the database and this process's memory of it. Counts of events are since Open.
type Stats struct {
	Names          int64         `json:"names"` // stored keys, with redirects and those that lapsed in the last hour
	Checks         CheckCounts   `json:"checks"`
	Spaces         []SpaceStats  `json:"spaces"`
	Filter         FilterStats   `json:"filter"`
	CacheEntries   int           `json:"cache_entries"`
	Queries        uint64        `json:"queries"`      // on behalf of checks and lookups; one serves many
	Polls          uint64        `json:"polls"`        // of the log
	LeaseLapses    uint64        `json:"lease_lapses"` // calls that had to wait for a poll
	LogLag         time.Duration `json:"-"`            // the age of the last poll; log_lag_seconds in JSON
	LogPosition    int64         `json:"log_position"`
	Readers        int           `json:"readers"` // the nodes that answer under a lease, and that writes wait for
	PendingTickets int64         `json:"pending_tickets"`
	OldestTicket   time.Duration `json:"-"` // the age of the oldest of those; oldest_ticket_seconds in JSON
}

// SpaceStats are one space's part of Stats.
type SpaceStats struct {
	Name   string      `json:"name"`
	Names  int64       `json:"names"`
	Checks CheckCounts `json:"checks"`
	Writes uint64      `json:"writes"` // that succeeded
}

// CheckCounts count checks by the layer that settled them.
type CheckCounts struct {
	Rules    uint64 `json:"rules"`
	Filter   uint64 `json:"filter"`
	Cache    uint64 `json:"cache"`
	Database uint64 `json:"database"`
}

// FilterStats describe the filter.
type FilterStats struct {
	Ready          bool    `json:"ready"`
	Bytes          uint64  `json:"bytes"`
	Capacity       uint64  `json:"capacity"`
	Keys           uint64  `json:"keys"`
	Fill           float64 `json:"fill"`           // Keys over Capacity; past 1 the filter is rebuilt
	PredictedRate  float64 `json:"predicted_rate"` // of false positives, from the bits that are set
	MeasuredRate   float64 `json:"measured_rate"`  // the share of checks for free names that the filter did not settle
	FalsePositives uint64  `json:"false_positives"`
	Rebuilds       uint64  `json:"rebuilds"` // by a scan of the names
	Loads          uint64  `json:"loads"`    // of a snapshot
}

type plainStats Stats

type statsSeconds struct {
	LogLag       float64 `json:"log_lag_seconds"`
	OldestTicket float64 `json:"oldest_ticket_seconds"`
}

// MarshalJSON gives the durations in seconds.
func (s Stats) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		plainStats
		statsSeconds
	}{plainStats(s), statsSeconds{s.LogLag.Seconds(), s.OldestTicket.Seconds()}})
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (s *Stats) UnmarshalJSON(text []byte) error {
	var seconds statsSeconds
	err := errors.Join(json.Unmarshal(text, (*plainStats)(s)), json.Unmarshal(text, &seconds))
	s.LogLag, s.OldestTicket = time.Duration(seconds.LogLag*float64(time.Second)), time.Duration(seconds.OldestTicket*float64(time.Second))
	return err
}

// storedStats are the figures that take a query.
type storedStats struct {
	catalog *catalog.Catalog
	rows    txn.Counts
	tickets []PendingTicket
	now     time.Time
}

// Stats returns the present figures. If the database cannot be reached it returns the last ones, with the error.
func (r *Registry) Stats(ctx context.Context) (Stats, error) {
	err := r.withView(ctx, func(v *index.View) error {
		if err := v.Down(); err != nil {
			return err
		}
		return r.view(ctx, func(t *txn.Txn) error {
			rows, err := t.Counts()
			if err != nil {
				return err
			}
			pending, err := write.List(t)
			if err == nil {
				r.lastStats.Store(&storedStats{t.Catalog, rows, pendingTickets(pending), t.Meta.Now.Std()})
			}
			return err
		})
	})
	ix, stored := r.index.Stats(), cmp.Or(r.lastStats.Load(), &storedStats{catalog: r.db.Catalog()})
	s := Stats{
		Filter: FilterStats{
			Ready: ix.Capacity > 0, Bytes: ix.FilterBytes, Capacity: ix.Capacity, Keys: ix.Keys,
			Fill: share(ix.Keys, ix.Capacity), PredictedRate: ix.Rate, Rebuilds: ix.Rebuilds, Loads: ix.Loads,
		},
		CacheEntries: ix.Cached, Queries: ix.Queries, Polls: ix.Polls, LeaseLapses: ix.Lapses,
		LogLag: ix.Age, LogPosition: ix.Meta.Head.Seq, Readers: ix.Readers, PendingTickets: int64(len(stored.tickets)),
	}
	if len(stored.tickets) > 0 {
		s.OldestTicket = max(stored.now.Sub(stored.tickets[0].Since), 0)
	}
	for _, space := range stored.catalog.Spaces {
		c := r.In(space.Name, "").counts()
		checks := CheckCounts{c.rules.Load(), c.filter.Load(), c.cache.Load(), c.database.Load()}
		s.Spaces = append(s.Spaces, SpaceStats{space.Name, stored.rows[space.ID], checks, c.writes.Load()})
		s.Names += stored.rows[space.ID]
		s.Checks = CheckCounts{
			s.Checks.Rules + checks.Rules, s.Checks.Filter + checks.Filter, s.Checks.Cache + checks.Cache, s.Checks.Database + checks.Database,
		}
		s.Filter.FalsePositives += c.falsePositives.Load()
	}
	s.Filter.MeasuredRate = share(s.Filter.FalsePositives, s.Filter.FalsePositives+s.Checks.Filter)
	return s, err
}

func share(part, whole uint64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

type counts struct {
	rules, filter, cache, database, falsePositives, writes atomic.Uint64
}

// counts must be asked only of a space that exists, or strangers could make the map grow.
func (s Space) counts() *counts {
	c, ok := s.r.counters.Load(s.name)
	if !ok {
		c, _ = s.r.counters.LoadOrStore(strings.Clone(s.name), &counts{})
	}
	return c.(*counts)
}

func (c *counts) add(source Source, n uint64) {
	switch source {
	case SourceFilter:
		c.filter.Add(n)
	case SourceRules:
		c.rules.Add(n)
	case SourceCache:
		c.cache.Add(n)
	case SourceDatabase:
		c.database.Add(n)
	}
}

func (c *counts) addAll(results []Result) {
	var filtered uint64
	for i := range results {
		if source := results[i].Source; source == SourceFilter {
			filtered++
		} else {
			c.add(source, 1)
		}
	}
	c.add(SourceFilter, filtered)
}

// confirmed counts the filter's false positives among its hits.
func (c *counts) confirmed(v *index.View, hits []hit) {
	for _, h := range hits {
		if h.free && !h.own && v.HasFilter() {
			c.falsePositives.Add(1)
		}
	}
}
