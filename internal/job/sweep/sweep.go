// Package sweep removes what a database no longer needs. No answer depends on it.
package sweep

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/job/rekey"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

const (
	// Period is the time between two sweeps.
	Period = time.Minute
	// trimPeriod is long, since each trim is itself an entry in the log.
	trimPeriod = time.Hour
	batch      = 2000
)

// Sweeper sweeps for one node.
type Sweeper struct {
	DB      *txn.DB
	clock   Clock
	trimmed time.Time
}

// Sweep does all that is due.
func (s *Sweeper) Sweep(ctx context.Context) error {
	meta, _, _, err := s.DB.Read(ctx, nil, nil)
	if err != nil {
		return err
	}
	now := s.clock.Earliest(meta.Now, time.Now())
	if err := Before(ctx, s.DB, now); err != nil || now == 0 || time.Since(s.trimmed) < trimPeriod {
		return err
	}
	s.trimmed = time.Now()
	return s.DB.Trim(ctx)
}

// Before removes the rows and the history that had lapsed at the given time, and what killed jobs have left.
func Before(ctx context.Context, db *txn.DB, now ledger.Time) error {
	step := func(t *txn.Txn) (bool, error) {
		for _, part := range []func(*txn.Txn, ledger.Time) (bool, error){deadJobs, lapsedRows, oldEvents} {
			if found, err := part(t, now); found || err != nil {
				return found, err
			}
		}
		return false, nil
	}
	// Looking first keeps an idle database's log from growing.
	var due bool
	err := db.View(ctx, func(t *txn.Txn) (err error) {
		due, err = step(t)
		return err
	})
	if due { // a view fails at some of what it finds to do
		err = job.Run(ctx, db, "sweep", 0, func(ctx context.Context, j *job.Job) error { return j.Repeat(ctx, step) })
	}
	if err == nil {
		err = db.View(ctx, func(t *txn.Txn) error {
			due = len(t.Catalog.Retired) > 0
			return nil
		})
	}
	if err == nil && due {
		err = rekey.Tidy(ctx, db, 0)
	}
	if errors.Is(err, job.ErrBusy) {
		return nil
	}
	return err
}

func deadJobs(t *txn.Txn, _ ledger.Time) (found bool, err error) {
	jobs, err := job.Look(t)
	if err != nil {
		return false, err
	}
	t.DropRecords(jobs.Dead...)
	c := t.Catalog.Clone()
	for _, s := range c.Spaces {
		if !jobs.Running[rekey.JobName(s.Name)] {
			c.Abandon(s)
		}
	}
	if len(c.Retired) > len(t.Catalog.Retired) {
		return true, t.SetCatalog(c)
	}
	return len(jobs.Dead) > 0, nil
}

func lapsedRows(t *txn.Txn, now ledger.Time) (found bool, err error) {
	r, err := t.Reader()
	if err != nil || now == 0 {
		return false, err
	}
	rows, err := r.Lapsed(now.Add(-ledger.RepeatWindow), batch)
	if err != nil {
		return false, err
	}
	changes := make([]txn.Change, len(rows))
	for i, row := range rows {
		if row, err = t.Complete(row); err != nil {
			return false, err
		}
		changes[i] = txn.Change{Old: row, New: ledger.Sweep(row)}
	}
	return len(rows) > 0, t.Save(changes)
}

func oldEvents(t *txn.Txn, now ledger.Time) (found bool, err error) {
	r, err := t.Reader()
	for _, s := range t.Catalog.Spaces {
		var events []store.Event
		if keep := s.Rules.History(); err == nil && keep != names.Forever && now != 0 {
			events, err = r.Expired(s.ID, now.Add(-keep), batch)
		}
		t.DeleteEvents(events...)
		found = found || len(events) > 0
	}
	return found, err
}

// A clock that steps ahead for a while must not erase holds and cooldowns for good.
const (
	// warmUp is how long a node watches the clock before it believes it.
	warmUp = 10 * time.Minute
	// memory is how long a step has to last before it counts.
	memory = 24 * time.Hour
)

// Clock compares the database's clock with this process's own, which does not step.
type Clock struct{ readings []reading }

type reading struct {
	database ledger.Time
	at       time.Time
}

// Earliest takes a reading, and returns the earliest time that any recent one allows it to be, or zero while it has
// too few.
func (c *Clock) Earliest(database ledger.Time, at time.Time) ledger.Time {
	c.readings = slices.DeleteFunc(append(c.readings, reading{database, at}), func(r reading) bool { return at.Sub(r.at) > memory })
	if at.Sub(c.readings[0].at) < warmUp {
		return 0
	}
	earliest := ledger.Time(math.MaxInt64)
	for _, r := range c.readings {
		earliest = min(earliest, r.database.Add(at.Sub(r.at)))
	}
	return earliest
}
