//go:build linux

package faulttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	lease = 40 * time.Millisecond // the default
	// patience bounds each wait for something that must happen. Only a failing test uses it up.
	patience = 2 * time.Minute
	// snapshotFrom names are enough for the nodes to share a snapshot, where they would each scan fewer.
	snapshotFrom = 10_000
	// landmark is claimed from the start, and tells by which rules the default space goes.
	landmark = "land.mark"
)

// cluster is the system under test. Only the test's own goroutine changes it.
type cluster struct {
	t        *testing.T
	program  string
	sabotage string
	db       database
	nodes    []*node
	links    []*link // to the database
	history  history
	load     *load
}

// build compiles the command.
func build(t *testing.T, tags string) string {
	program := filepath.Join(t.TempDir(), "dibs")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-tags", tags, "-o", program, "../../cmd/dibs").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// newCluster starts three nodes at once on a new database, each behind a link of its own.
func newCluster(t *testing.T, s server, program, sabotage string) *cluster {
	c := &cluster{t: t, program: program, sabotage: sabotage, history: history{start: time.Now()}}
	c.db = s(c)
	c.dibs("", "init")
	c.dibs("", "space", "add", slugs.space)
	c.dibs("", "space", "add", redTeam.space, "--scoped")
	c.dibs("", "claim", landmark, "--owner", "nobody")
	c.fill(usernames, snapshotFrom) // which also gives a change of rules some work
	c.exec(createUsers)

	dir := t.TempDir()
	t.Cleanup(c.close)
	for i := range 3 {
		name := fmt.Sprint("node", i+1)
		n := &node{cluster: c, name: name, link: c.newLink(), front: newLink(t, 0), logPath: filepath.Join(dir, name+".log")}
		c.nodes = append(c.nodes, n)
		n.launch()
	}
	for _, n := range c.nodes {
		n.awaitReady()
		n.awaitFilter()
	}
	return c
}

func (c *cluster) newLink() *link {
	l := newLink(c.t, c.db.port())
	c.links = append(c.links, l)
	return l
}

// redirect sends new connections to the present primary.
func (c *cluster) redirect() {
	for _, l := range c.links {
		l.target.Store(int64(c.db.port()))
	}
}

// fill imports names that no client asks about.
func (c *cluster) fill(in place, count uint64) {
	var names strings.Builder
	batch := c.history.now() / int64(time.Millisecond)
	for i := range count {
		fmt.Fprintf(&names, "filler%d-%d\n", batch, i)
	}
	c.dibs(names.String(), "import", "--space", in.space, "-")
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
			<-n.exited
		}
	}
}

// command prepares a program that dies with the test, and has none of the user's DIBS_ settings.
func (c *cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"TMPDIR=" + os.TempDir(), "SABOTAGE=" + c.sabotage}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// dibs runs a command on the database as an operator would, who repeats it after a time-out.
func (c *cluster) dibs(input string, args ...string) {
	c.t.Helper()
	c.retry("dibs "+args[0], func() error {
		cmd := c.command(c.program, append(args, "--db", c.db.url(c.db.port()))...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	})
}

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

// retry waits for something to succeed, and logs each new way in which it fails.
func (c *cluster) retry(what string, try func() error) {
	c.t.Helper()
	var last string
	c.await(what, func() bool {
		err := try()
		if err != nil && err.Error() != last {
			last = err.Error()
			c.t.Logf("%s, to be repeated: %s", what, last)
		}
		return err == nil
	})
}

func (c *cluster) awaitMore(what string, counter *atomic.Int64, count int64) {
	c.t.Helper()
	goal := counter.Load() + count
	c.await(what, func() bool { return counter.Load() >= goal })
}

// awaitHealth waits until every node is a reader, writes, and answers from its filter and its cache.
func (c *cluster) awaitHealth() {
	for _, n := range c.nodes {
		n.awaitMore(n.name+"'s filter to answer", &n.fromFilter, 5)
		n.awaitMore(n.name+"'s cache to answer", &n.fromCache, 5)
		n.awaitWrites(5)
	}
	c.awaitReaders(len(c.nodes))
}
