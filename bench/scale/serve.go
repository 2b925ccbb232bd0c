package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/bench/internal/rig"
)

const (
	loadSeconds = 3
	loadLines   = 2_000_000
)

// serve starts a node without a snapshot, and then with one.
func (t trial) serve() error {
	err := t.withNode("start without a snapshot", func(node *rig.Node) error {
		// Half of the checks are for taken names, evenly spread, to fill the cache and the database's own.
		if _, _, err := t.check(node, 2, 4*loadSeconds); err != nil {
			return err
		}
		stats, err := node.Stats()
		show("filter", "%d MiB, %.2f bytes a name", stats.Filter.Bytes>>20, float64(stats.Filter.Bytes)/float64(t.count))
		show("peak resident memory under load", "%d MiB, of %d allowed, with %d answers cached",
			rig.Memory(node.Process.Pid, "VmHWM")>>20, 2*t.count>>20+100, stats.CacheEntries)
		return err
	})
	if err != nil {
		return err
	}
	if err := t.startTen(); err != nil {
		return err
	}
	return t.withNode("a new node, from the snapshot", func(node *rig.Node) error {
		var costs []time.Duration
		var share float64
		for range 3 {
			cost, settled, err := t.check(node, 0, loadSeconds)
			if err != nil {
				return err
			}
			costs, share = append(costs, cost), settled
		}
		slices.Sort(costs)
		show("free names that the filter settles", "%.2f%%", 100*share)
		show("the node's CPU for a check of a free name", "%v (of %v)", costs[1], costs)
		if !*growth {
			return nil
		}
		return t.grow(node)
	})
}

// startTen starts ten nodes at once, as a deploy does.
func (t trial) startTen() error {
	var scans atomic.Uint64
	var group errgroup.Group
	started := time.Now()
	for range 10 {
		group.Go(func() error {
			node, err := rig.Serve(t.program, "--db", t.db)
			if err != nil {
				return err
			}
			err = rig.AwaitFilter(node.Stats)
			stats, statsErr := node.Stats()
			scans.Add(stats.Filter.Rebuilds)
			return errors.Join(err, statsErr, node.Stop())
		})
	}
	err := group.Wait()
	show("ten new nodes at once", "all filters after %.2f s, %d scans", time.Since(started).Seconds(), scans.Load())
	return err
}

// grow adds names in steps of a twentieth, and reports the filter's worst moment.
func (t trial) grow(node *rig.Node) error {
	worst, step := 1.0, t.count/20
	for i := range 10 {
		if _, _, err := t.load(t.count+i*step, step); err != nil {
			return err
		}
		_, settled, err := t.check(node, 0, 1)
		if err != nil {
			return err
		}
		worst = min(worst, settled)
	}
	stats, err := node.Stats()
	show("the least that it settles as the names grow by half", "%.2f%%, with %d rebuilds", 100*worst, stats.Filter.Rebuilds)
	return err
}

// withNode starts a node, reports how soon it answers rightly and how soon its filter does, and runs fn.
func (t trial) withNode(label string, fn func(*rig.Node) error) (err error) {
	node, err := rig.Serve(t.program, "--db", t.db)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Stop()) }()
	var res dibs.Result
	if err := node.Call("/v1/check?name="+t.names.At(t.count-1), "", &res); err != nil || res.Reason != dibs.Taken {
		return errors.Join(fmt.Errorf("a taken name gave %+v", res), err)
	}
	answered := time.Since(node.Started)
	if err := rig.AwaitFilter(node.Stats); err != nil {
		return err
	}
	show(label, "answers after %.2f s, filter after %.2f s", answered.Seconds(), time.Since(node.Started).Seconds())
	return fn(node)
}

// check runs wrk, with every takenEvery-th name a taken one, or none for zero. It returns the node's processor time
// for a check, and the share that the filter settled.
func (t trial) check(node *rig.Node, takenEvery, seconds int) (cost time.Duration, settled float64, err error) {
	path := filepath.Join(t.dir, "checks.txt")
	err = rig.WriteLines(path, "", loadLines, func(dst []byte, i int) []byte {
		if takenEvery > 0 && i%takenEvery == 0 {
			return t.names.Append(dst, rand.IntN(t.count))
		}
		return append(dst, t.names.Free(rand.IntN(1e9))...)
	})
	if err != nil {
		return 0, 0, err
	}
	before, err := node.Stats()
	if err != nil {
		return 0, 0, err
	}
	cpu := rig.CPU(node.Process.Pid)
	result, err := rig.Wrk{URL: node.URL, Path: "/v1/check?name=%s", Lines: path, Connections: 64, Seconds: seconds}.Run()
	if err != nil {
		return 0, 0, err
	}
	cost = (rig.CPU(node.Process.Pid) - cpu) / time.Duration(result.Requests)
	after, err := node.Stats()
	a, b := after.Checks, before.Checks
	filtered := float64(a.Filter - b.Filter)
	return cost, filtered / (filtered + float64(a.Cache-b.Cache+a.Database-b.Database)), err
}
