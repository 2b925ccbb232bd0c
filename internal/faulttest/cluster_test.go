//go:build linux

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs/internal/pgtest"
)

const (
	lease    = 40 * time.Millisecond // the default
	database = "names"
	// patience bounds each wait for something that must happen. Only a failing test uses it up.
	patience = 90 * time.Second
)

// The server's default is to lose the last commits in a crash, which dibs must override. A crash of PostgreSQL alone
// loses nothing that the kernel has, so fsync would only slow the test.
var settings = []string{"synchronous_commit=off", "fsync=off", "wal_keep_size=256MB", "shared_buffers=32MB"}

// cluster is the system under test. Only the test's own goroutine changes it.
type cluster struct {
	t       *testing.T
	program string
	env     []string
	pg      *pgtest.Server
	nodes   []*node
	history history
}

// build compiles the command, once PostgreSQL is known to be there.
func build(t *testing.T, tags string) string {
	if _, err := pgtest.BinDir(); err != nil {
		pgtest.Missing(t, err)
	}
	program := filepath.Join(t.TempDir(), "dibs")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-tags", tags, "-o", program, "../../cmd/dibs").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// newCluster starts three nodes at once on an empty database, each behind a link of its own.
func newCluster(t *testing.T, program string, env ...string) *cluster {
	c := &cluster{t: t, program: program, env: env, history: history{start: time.Now()}}
	var err error
	c.pg, err = pgtest.New(settings...)
	c.must(err)
	t.Cleanup(c.pg.Close)
	c.must(c.pg.Admin("CREATE DATABASE " + database + " OWNER " + pgtest.Role))

	dir := t.TempDir()
	t.Cleanup(c.close)
	var waits []func()
	for i := range 3 {
		name := fmt.Sprint("node", i+1)
		n := &node{
			cluster: c, name: name, link: newLink(t, c.pg.Port),
			stateDir: filepath.Join(dir, name), logPath: filepath.Join(dir, name+".log"),
		}
		c.nodes, waits = append(c.nodes, n), append(waits, n.launch())
	}
	runAll(waits)
	return c
}

func runAll(funcs []func()) {
	for _, f := range funcs {
		f()
	}
}

func (c *cluster) close() {
	for _, n := range c.nodes {
		if c.t.Failed() {
			log := n.log()
			c.t.Logf("the end of %s's log:\n%s", n.name, log[max(0, len(log)-3000):])
		}
		if n.process != nil {
			_ = n.process.Process.Kill()
			_ = n.process.Wait()
		}
	}
}

func databaseURL(port int) string { return (&pgtest.Server{Port: port}).URL(pgtest.Role, database) }

func (c *cluster) command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.program, args...)
	cmd.Env = append([]string{"TMPDIR=" + os.TempDir()}, c.env...) // none of the user's DIBS_ settings
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// dibs runs a command on the database, as an operator would.
func (c *cluster) dibs(input string, args ...string) {
	cmd := c.command(append(args, "--db", databaseURL(c.pg.Port))...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("dibs %s: %v\n%s", args[0], err, out)
	}
}

// number returns the one result of a query by the superuser, or 0 if it has none.
func (c *cluster) number(query string) (n int64) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, c.pg.URL("postgres", database))
	c.must(err)
	defer conn.Close(ctx)
	if err := conn.QueryRow(ctx, query).Scan(&n); !errors.Is(err, pgx.ErrNoRows) {
		c.must(err)
	}
	return n
}

func (c *cluster) head() int64 { return c.number("SELECT head_seq FROM dibs_meta") }

func (c *cluster) others(n *node) (others []*node) {
	for _, other := range c.nodes {
		if other != n {
			others = append(others, other)
		}
	}
	return others
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// await lets the test go by what has happened, and not by the clock, so a slow machine makes it slower and no weaker.
func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func (c *cluster) awaitMore(what string, counter *atomic.Int64, count int64) {
	c.t.Helper()
	goal := counter.Load() + count
	c.await(what, func() bool { return counter.Load() >= goal })
}

// awaitHealth waits until every node writes, and answers from its filter and its cache.
func (c *cluster) awaitHealth() {
	for _, n := range c.nodes {
		n.awaitMore(n.name+"'s filter to answer", &n.fromFilter, 5)
		n.awaitMore(n.name+"'s cache to answer", &n.fromCache, 5)
		n.awaitWrites(5)
	}
}
