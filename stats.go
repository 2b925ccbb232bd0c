package dibs

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/dibs/dibs/internal/index"
)

// Stats describe the database and this process's memory of it. Counts of events are since Open.
type Stats struct {
	Names        int64         `json:"names"` // stored keys, with those that lapsed in the last hour
	Checks       CheckCounts   `json:"checks"`
	Filter       FilterStats   `json:"filter"`
	CacheEntries int           `json:"cache_entries"`
	Queries      uint64        `json:"queries"`      // on behalf of checks and lookups; one serves many
	Polls        uint64        `json:"polls"`        // of the log
	LeaseLapses  uint64        `json:"lease_lapses"` // calls that had to wait for a poll
	LogLag       time.Duration `json:"-"`            // the age of the last poll; log_lag_seconds in JSON
	LogPosition  int64         `json:"log_position"`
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
	Rebuilds       uint64  `json:"rebuilds"`
}

// MarshalJSON gives the lag in seconds.
func (s Stats) MarshalJSON() ([]byte, error) {
	type plain Stats
	return json.Marshal(struct {
		plain
		LogLag float64 `json:"log_lag_seconds"`
	}{plain(s), s.LogLag.Seconds()})
}

// Stats returns the present figures. If the database cannot be reached it returns the last ones, with the error.
func (r *Registry) Stats(ctx context.Context) (Stats, error) {
	err := r.Ready(ctx)
	ix, c := r.index.Stats(), &r.counts
	s := Stats{
		Names:  ix.Meta.Rows,
		Checks: CheckCounts{c.rules.Load(), c.filter.Load(), c.cache.Load(), c.database.Load()},
		Filter: FilterStats{
			Ready: ix.Capacity > 0, Bytes: ix.FilterBytes, Capacity: ix.Capacity, Keys: ix.Keys,
			PredictedRate: ix.Rate, FalsePositives: c.falsePositives.Load(), Rebuilds: ix.Rebuilds,
		},
		CacheEntries: ix.Cached, Queries: ix.Queries, Polls: ix.Polls, LeaseLapses: ix.Lapses,
		LogLag: ix.Age, LogPosition: ix.Meta.Head.Seq,
	}
	s.Filter.Fill = share(ix.Keys, ix.Capacity)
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
	rules, filter, cache, database, falsePositives atomic.Uint64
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

// confirmed counts the filter's false positives among the doubts that it left.
func (c *counts) confirmed(v *index.View, doubts []doubt) {
	for _, d := range doubts {
		if d.free && !d.own && v.HasFilter() {
			c.falsePositives.Add(1)
		}
	}
}
