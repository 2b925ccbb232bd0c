package main

import (
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/internal/pgtest"
)

// busy is the time between a busy node's checks.
const busy = 4 * time.Millisecond

func (b *bench) command(args ...string) error {
	_, _, err := rig.Run(exec.Command(b.program, args...))
	return err
}

func (b *bench) claimsBeside(label, db string, counts ...int) error {
	for _, count := range counts {
		err := b.serving(db, count, busy, func(nodes []*rig.Node) error {
			if err := awaitReaders(nodes); err != nil {
				return err
			}
			latencies, err := timed(3*time.Second, b.claim(nodes[0]))
			show(fmt.Sprintf("a claim, with %d nodes answering checks%s", count, label), rig.Summarize(latencies), "")
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) readers(db string) error { return b.claimsBeside("", db, 1, 3, 10) }

func (b *bench) pooled(db string) error {
	pooled, stop, err := b.pg.StartPgBouncer(db)
	if err != nil {
		return err
	}
	defer stop()
	return b.claimsBeside(", behind PgBouncer", pooled, 3, 10)
}

// death claims on one of three nodes while another is killed, or stopped.
func (b *bench) death(db string) error {
	for label, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "stopped": syscall.SIGSTOP} {
		err := b.serving(db, 3, busy, func(nodes []*rig.Node) error {
			if err := awaitReaders(nodes); err != nil {
				return err
			}
			if err := nodes[2].Process.Signal(signal); err != nil {
				return err
			}
			defer nodes[2].Process.Signal(syscall.SIGCONT) //nolint:errcheck // it may be dead
			latencies, err := timed(4*time.Second, b.claim(nodes[0]))
			var slow []time.Duration
			var elapsed, lastSlow time.Duration
			for _, d := range latencies {
				if elapsed += d; d > 40*time.Millisecond {
					slow, lastSlow = append(slow, d), elapsed
				}
			}
			if len(slow) > 0 {
				show("a claim that waits for a node which was "+label, rig.Summarize(slow), "the last after %v", rig.Brief(lastSlow))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// far puts 20 nodes 60 ms from the database.
func (b *bench) far(db string) error {
	const trip = 60 * time.Millisecond
	address, err := url.Parse(db)
	if err != nil {
		return err
	}
	port, err := pgtest.FreePort()
	if err != nil {
		return err
	}
	target := address.Host
	address.Host = fmt.Sprint("127.0.0.1:", port)
	stop, err := delay(address.Host, target, trip/2)
	if err != nil {
		return err
	}
	defer stop()
	return b.serving(address.String(), 20, 200*time.Millisecond, func(nodes []*rig.Node) error {
		if err := awaitReaders(nodes); err != nil {
			return err
		}
		var checks []time.Duration
		for range 100 {
			time.Sleep(20 * time.Millisecond)
			one, err := timed(time.Nanosecond*1000, b.check(nodes[0]))
			if checks = append(checks, one...); err != nil {
				return err
			}
		}
		show("a check of a free name, 60 ms from the database", rig.Summarize(checks), "")

		var mu sync.Mutex
		var claims []time.Duration
		var failed int
		var claimers sync.WaitGroup
		for _, node := range slices.Repeat(nodes, 4) {
			claimers.Go(func() {
				latencies, err := timed(10*time.Second, b.claim(node))
				mu.Lock()
				defer mu.Unlock()
				if claims = append(claims, latencies...); err != nil {
					failed++
				}
			})
		}
		claimers.Wait()
		r := rig.Summarize(claims)
		show("a claim, with 20 nodes 60 ms away and 4 claimers each", r, "%.1f round trips; %d of %d failed",
			float64(r.Median)/float64(trip), failed, len(claims))
		return nil
	})
}

// attached has 20 nodes answer 100 checks a second in all.
func (b *bench) attached(db string) error {
	if err := pgtest.Exec(db, "CREATE TABLE users (id bigint PRIMARY KEY, name text)"); err != nil {
		return err
	}
	if err := b.command("attach", "--db", db, "--table", "users", "--column", "name", "--id-column", "id"); err != nil {
		return err
	}
	return b.serving(db, 20, 200*time.Millisecond, func([]*rig.Node) error {
		const span = 5 * time.Second
		time.Sleep(2 * time.Second)
		before := rig.FamilyCPU(b.pgPID)
		time.Sleep(span)
		rig.PrintRow("20 nodes at 100 checks a second in all, with a table attached", "", "",
			fmt.Sprintf("%.0f%% of a core of the database", 100*float64(rig.FamilyCPU(b.pgPID)-before)/float64(span)))
		return nil
	})
}
