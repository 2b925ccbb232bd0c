//go:build linux

package faulttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const appProcesses = 2

// application starts the processes that change the table of users, and compares that with dibs.
type application struct {
	*cluster
	orders  orders
	commits atomic.Int64
	running sync.RWMutex // shared by the processes

	mu   sync.Mutex
	seen map[string]int // the lines that processes have printed
}

func newApplication(c *cluster) *application {
	a := &application{cluster: c, seen: map[string]int{}}
	a.orders.Driver, a.orders.Source = c.db.source(c.newLink().port())
	a.orders.Start = c.history.start
	for _, n := range c.nodes {
		a.orders.Nodes = append(a.orders.Nodes, fmt.Sprint("http://127.0.0.1:", n.front.port()))
	}
	return a
}

// runProcess sees one process through to its death.
func (a *application) runProcess(random *rand.Rand) {
	a.running.RLock()
	defer a.running.RUnlock()
	o := a.orders
	o.Seed, o.Step = random.Uint64(), oneOf(random, steps...)
	text, _ := json.Marshal(o) // strings and numbers cannot fail
	cmd := a.command(os.Args[0])
	cmd.Env = append(cmd.Env, ordersVariable+"="+string(text))
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		a.t.Errorf("the application failed: %v\n%s", err, exit.Stderr)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	for line := range strings.Lines(string(out)) {
		a.seen[strings.TrimSpace(line)]++
		if strings.HasPrefix(line, saysCommitted) {
			a.commits.Add(1)
		}
	}
}

// pause waits for the processes to end, and starts no others.
func (a *application) pause() (resume func()) {
	a.running.Lock()
	return a.running.Unlock
}

// covered reports whether each kind of transaction has committed, and a process has been killed at each step.
func (a *application) covered() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !slices.ContainsFunc(userVerbs, func(v verb) bool { return a.seen[saysCommitted+string(v)] == 0 }) &&
		!slices.ContainsFunc(steps, func(step string) bool { return a.seen[saysKilled+step] == 0 })
}

// disagreements compares every name that a process may have wanted. None may be running.
func (a *application) disagreements() (wrong []string) {
	// A commit may still have been on its way when its process died.
	a.await("every ticket to be resolved", func() bool { return a.nodes[0].stats().PendingTickets == 0 })
	table := map[string][]string{}
	var id, name string
	var gone bool
	a.each("SELECT id, name, gone FROM users", func() {
		if gone {
			table[name] = append(table[name], "cooling")
		} else {
			table[name] = append(table[name], "claimed by "+id)
		}
	}, &id, &name, &gone)

	for i := range firstName(a.orders.Start) + namesAtOnce {
		for _, in := range userPlaces {
			n, name := a.nodes[i%len(a.nodes)], userName(i)
			if got := n.describe(in, name); !slices.Equal(got, table[name]) {
				wrong = append(wrong, fmt.Sprintf("%s in %v is %q to %s, and %q in the table of users", name, in, got, n.name, table[name]))
			}
		}
	}
	for line := range a.seen {
		if strings.HasPrefix(line, saysWrong) {
			wrong = append(wrong, line)
		}
	}
	return wrong
}

// describe says what the table of users should have for a name.
func (n *node) describe(in place, name string) []string {
	var got reply
	n.await(name+"'s ticket to be resolved", func() bool {
		got = reply{}
		n.get(in.query(lookup, name), &got)
		return !got.Pending
	})
	switch got.State {
	case "":
		return nil
	case "claimed":
		return []string{"claimed by " + got.Owner}
	}
	return []string{got.State}
}
