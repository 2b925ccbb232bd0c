//go:build linux

package faulttest

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"
)

var (
	operations = flag.Int64("operations", 0, "go on, with the faults in random order, until so many operations are checked")
	seed       = flag.Uint64("seed", 1, "picks the operations, the victims and the order of the faults")
	only       = flag.String("faults", "", "inject only the faults whose names match this `regexp`")
	sabotage   = flag.Bool("sabotage", false, "show that the test catches a build without a safeguard")
)

func testFaults(t *testing.T, s server) {
	if testing.Short() {
		t.Skip("takes over a minute")
	}
	l := startLoad(newCluster(t, s, build(t, ""), ""), *seed)
	// The filler makes every later fault slower.
	order := slices.Concat(faults, l.db.faults(), []fault{{"overfull filter", overfill}})
	pattern := regexp.MustCompile(*only)
	if order = slices.DeleteFunc(order, func(f fault) bool { return !pattern.MatchString(f.name) }); len(order) == 0 {
		t.Fatalf("no fault matches %q", *only)
	}
	random, rounds := rand.New(rand.NewPCG(*seed, 1)), 0
	for ; rounds == 0 || l.operations.Load() < *operations; rounds++ {
		since := len(l.history.all())
		for _, f := range order {
			l.suffer(f, oneOf(random, l.nodes...))
			l.audit(l.history.all()[since:])
		}
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	l.await("the application to have done everything, and been killed at every step", l.app.covered)
	wrong := l.verdict()
	for _, account := range wrong[:min(len(wrong), 3)] {
		t.Error(account)
	}
	l.dibs("", "verify")

	t.Logf("%d operations on %d keys, %d rounds of faults, %d holds that lapsed: %d wrong",
		l.operations.Load(), 2*len(l.history.pairs), rounds, l.lapses.Load(), len(wrong))
	t.Logf("the application: %v", l.app.seen)
	for _, n := range l.nodes {
		t.Logf("%s: %d writes answered and %d in doubt; checks from the filter %d, the cache %d, the database %d", n.name,
			n.acknowledged.Load(), n.inDoubt.Load(), n.fromFilter.Load(), n.fromCache.Load(), n.fromDatabase.Load())
	}
	succeeded := map[verb]bool{}
	for _, p := range l.history.pairs {
		for _, op := range p.ops {
			if op.Output.(answer).yes {
				succeeded[op.Input.(request).verb] = true
			}
		}
	}
	for _, v := range []verb{check, claim, hold, release, evict, rename, transfer} {
		if !succeeded[v] {
			t.Errorf("no %s ever succeeded", v)
		}
	}
}

// sabotages are named after their switches, each with a fault that lays it bare.
var sabotages = []fault{
	{"no-wait", delayReplies},
	{"lease-from-end", delayReplies},
	{"no-token", restoreDump},
	{"no-constraint", delayReplies},
	{"no-void", func(n *node) { n.awaitMore("the application to commit", &n.load.app.commits, 20) }},
	{"unregistered", delayReplies},
	{"one-step", loseReports},
}

func testSabotages(t *testing.T, s server) {
	if !*sabotage {
		t.Skip("run with -sabotage")
	}
	program := build(t, "sabotage")
	for _, f := range sabotages {
		t.Run(f.name, func(t *testing.T) {
			l := startLoad(newCluster(t, s, program, f.name), *seed)
			// One try nearly always does, but whether a race is lost is chance.
			const tries = 10
			for try := range tries {
				l.suffer(f, l.nodes[try%len(l.nodes)])
				if wrong := l.verdict(); len(wrong) > 0 {
					t.Logf("%d wrong at try %d, such as: %s", len(wrong), try+1, wrong[0])
					return
				}
				l.start()
			}
			t.Fatalf("nothing wrong among %d operations", l.operations.Load())
		})
	}
}

// suffer injects a fault into a cluster that is well, and waits until it is well again.
func (l *load) suffer(f fault, victim *node) {
	l.awaitHealth()
	started := time.Now()
	f.inject(victim)
	l.awaitHealth()
	l.t.Logf("%6.1f s: %s (%s), over in %.1f s",
		started.Sub(l.history.start).Seconds(), f.name, victim.name, time.Since(started).Seconds())
}

// verdict stops the load, and returns an account of each wrong answer, and of each disagreement with the application.
func (l *load) verdict() []string {
	l.finish()
	wrong, unknown := l.history.judge()
	if unknown > 0 {
		l.t.Logf("unknown: the checker gave up on %d of %d pairs of keys", unknown, len(l.history.pairs))
	}
	return append(wrong, l.app.disagreements()...)
}
