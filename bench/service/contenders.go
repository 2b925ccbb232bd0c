package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/bench/internal/rig"
)

// A contender is a server and its database.
type contender struct {
	name        string
	isDibs      bool
	db          string // empty for the handler that does nothing
	space       string // of its claims, if not the default
	dbPID       int    // zero if the database has no process of its own
	connections []int  // to try with claims
	*rig.Node
}

func (b *bench) dibsContenders() []*contender {
	return []*contender{
		{name: "dibs on PostgreSQL", isDibs: true, db: b.postgresURL(), dbPID: b.pgPID},
		{name: "dibs on MariaDB", isDibs: true, db: b.mysqlURL(), dbPID: b.mysqlPID},
		{name: "dibs on SQLite", isDibs: true, db: b.at("dibs.db")},
	}
}

func (b *bench) postgresContender(name string, pool int) *contender {
	url := fmt.Sprintf("%s&pool_max_conns=%d&pool_min_conns=%[2]d", b.postgresURL(), pool)
	return &contender{name: name, db: url, dbPID: b.pgPID}
}

func (b *bench) mysqlContender(name string, pool int) *contender {
	return &contender{name: name, db: fmt.Sprint(b.mysqlURL(), "#", pool), dbPID: b.mysqlPID}
}

func (b *bench) wants(name string) bool {
	matched, _ := regexp.MatchString(b.only, name)
	return matched
}

// pick drops the contenders that -only leaves out.
func (b *bench) pick(all []*contender) []*contender {
	return slices.DeleteFunc(all, func(c *contender) bool { return !b.wants(c.name) })
}

// serving runs fn while the contenders' servers run.
func (b *bench) serving(contenders []*contender, fn func() error) error {
	for _, c := range contenders {
		program, err := os.Executable()
		args := []string{"--db", c.db}
		if c.isDibs {
			program = b.dibs
		}
		if err == nil {
			c.Node, err = rig.Serve(program, args...)
		}
		if err != nil {
			return err
		}
		defer c.Stop() //nolint:errcheck // a peer dies of the signal
		if err := b.examine(c); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return fn()
}

// examine waits for the filter, and makes sure that the contender knows taken names from free ones.
func (b *bench) examine(c *contender) error {
	if c.db == "" {
		return nil
	}
	if c.isDibs {
		if err := rig.AwaitFilter(c.Stats); err != nil {
			return err
		}
	}
	for name, free := range map[string]bool{b.stored(b.size - 1): false, b.names.Free(0): true} {
		var result dibs.Result
		if err := c.Call("/v1/check?name="+name, "", &result); err != nil {
			return err
		}
		if result.Available != free {
			return fmt.Errorf("the answer for %s is wrong", name)
		}
	}
	return nil
}

// sample is one round.
type sample struct {
	rig.Result
	serviceCPU, databaseCPU time.Duration
}

// measure runs a load, and counts the CPU of the service's process and of the database's.
func measure(servicePID, dbPID int, load func() (rig.Result, error)) (sample, error) {
	service, database := rig.CPU(servicePID), rig.FamilyCPU(dbPID)
	result, err := load()
	return sample{result, rig.CPU(servicePID) - service, rig.FamilyCPU(dbPID) - database}, err
}

func (c *contender) measure(w rig.Wrk) (sample, error) {
	w.URL = c.URL
	return measure(c.Process.Pid, c.dbPID, w.Run)
}

// cost is the microseconds of CPU for one request.
func (s sample) cost() float64 {
	return float64((s.serviceCPU + s.databaseCPU).Microseconds()) / float64(s.Requests)
}

// A trial runs one round of one load.
type trial func(round int) (sample, error)

// inTurn runs the trials round after round, so that the machine's moods reach them all. Round 0 only warms up. It
// returns for each the round that is in the middle by a figure.
func (b *bench) inTurn(figure func(sample) float64, trials []trial) (medians []sample, _ error) {
	samples := make([][]sample, len(trials))
	for round := range 1 + b.rounds {
		for i, run := range trials {
			s, err := run(round)
			if err != nil {
				return nil, err
			} else if round > 0 {
				samples[i] = append(samples[i], s)
			}
		}
	}
	for _, rounds := range samples {
		slices.SortFunc(rounds, func(a, b sample) int { return cmp.Compare(figure(a), figure(b)) })
		medians = append(medians, rounds[len(rounds)/2])
	}
	return medians, nil
}

var sampleTitles = []any{"µs of CPU each", "of it the database's", "Each second", "Median", "99th percentile"}

func (s sample) cells() []any {
	share := float64(s.databaseCPU) / float64(s.databaseCPU+s.serviceCPU)
	return []any{
		fmt.Sprintf("%.2f", s.cost()), fmt.Sprintf("%.2f", s.cost()*share), fmt.Sprintf("%.0f", s.Rate()),
		rig.Brief(s.Median), rig.Brief(s.P99),
	}
}
