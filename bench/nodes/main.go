// Command nodes times writes and checks as nodes multiply, die, or lie far from PostgreSQL, and prints the rows of
// docs/benchmarks.md. It needs Linux, PostgreSQL and PgBouncer. Everything that it starts listens on loopback.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/internal/pgtest"
)

var only = flag.String("only", "", "run only the parts whose names match this `expression`")

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	program string
	pg      *pgtest.Server
	pgPID   int
	serial  atomic.Int64
}

func run() error {
	dir, err := os.MkdirTemp("", "dibs-nodes-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{}
	if b.program, err = rig.Build(dir); err != nil {
		return err
	}
	if b.pg, err = pgtest.New("shared_buffers=1GB", "max_wal_size=8GB", "max_connections=300"); err != nil {
		return err
	}
	defer b.pg.Close()
	text, _ := os.ReadFile(filepath.Join(b.pg.Data(), "postmaster.pid"))
	if _, err := fmt.Sscan(string(text), &b.pgPID); err != nil {
		return err
	}
	rig.PrintHeader("Measure", "Median", "99th percentile", "")
	for _, part := range []struct {
		name string
		run  func(db string) error
	}{
		{"readers", b.readers}, {"pooled", b.pooled}, {"death", b.death}, {"far", b.far},
		{"tickets", b.tickets}, {"attached", b.attached}, {"snapshot", b.oldSnapshot},
	} {
		if wanted, _ := regexp.MatchString(*only, part.name); !wanted {
			continue
		}
		db, err := b.pg.NewDatabase()
		if err == nil {
			err = b.command("init", "--db", db)
		}
		if err == nil {
			err = part.run(db)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

func show(label string, r rig.Result, format string, args ...any) {
	rig.PrintRow(label, rig.Brief(r.Median), rig.Brief(r.P99), fmt.Sprintf(format, args...))
}

// name returns one that is free. Digits that look like letters would make some the same.
func (b *bench) name() string { return fmt.Sprintf("name%o9", b.serial.Add(1)) }

func (b *bench) claim(node *rig.Node) func() error {
	return func() error {
		name := b.name()
		return node.Call("/v1/claim", fmt.Sprintf(`{"name":%q,"owner":%[1]q}`, name), nil)
	}
}

func (b *bench) check(node *rig.Node) func() error {
	return func() error { return node.Call("/v1/check?name="+b.name(), "", nil) }
}

// timed makes one call after another, for a while.
func timed(d time.Duration, call func() error) (latencies []time.Duration, err error) {
	for end := time.Now().Add(d); err == nil && time.Now().Before(end); {
		started := time.Now()
		err = call()
		latencies = append(latencies, time.Since(started))
	}
	return latencies, err
}

// serving runs fn beside nodes that each answer a check at every period, or none for zero.
func (b *bench) serving(db string, count int, period time.Duration, fn func([]*rig.Node) error) (err error) {
	nodes := make([]*rig.Node, count)
	var starting errgroup.Group
	for i := range nodes {
		starting.Go(func() (err error) {
			nodes[i], err = rig.Serve(b.program, "--db", db)
			return err
		})
	}
	err = starting.Wait()
	stop := make(chan struct{})
	var checking sync.WaitGroup
	defer func() {
		close(stop)
		for _, node := range nodes {
			if node != nil {
				checking.Go(func() { _ = node.Stop() }) // one may have been killed
			}
		}
		checking.Wait()
	}()
	if err != nil {
		return err
	}
	for i := 0; i < count && period > 0; i++ {
		checking.Go(func() {
			time.Sleep(period * time.Duration(i) / time.Duration(count))
			for tick := time.Tick(period); ; {
				select {
				case <-tick:
					_ = b.check(nodes[i])()
				case <-stop:
					return
				}
			}
		})
	}
	return fn(nodes)
}

// awaitReaders returns once all nodes answer under a lease, which is when writes have to wait for them.
func awaitReaders(nodes []*rig.Node) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if s, err := nodes[0].Stats(); err == nil && s.Readers == len(nodes) {
			return nil
		}
	}
	return errors.New("the nodes never all became readers")
}
