//go:build linux

package faulttest

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	operations = flag.Int64("operations", 0, "go on, with the faults in random order, until so many operations are checked")
	seed       = flag.Uint64("seed", 1, "picks the operations, the victims and the order of the faults")
	sabotage   = flag.Bool("sabotage", false, "show that the test catches a build without a safeguard")
)

func TestFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("takes half a minute")
	}
	l := startLoad(newCluster(t, build(t, "")), *seed)
	random, order := rand.New(rand.NewPCG(*seed, 1)), slices.Clone(faults)
	injected := 0
	for ; injected == 0 || l.operations.Load() < *operations; injected += len(order) {
		since := len(l.history.all())
		for _, f := range order {
			l.suffer(f, oneOf(random, l.nodes...))
			l.audit(l.history.all()[since:])
		}
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	wrong := l.verdict()
	for _, account := range wrong[:min(len(wrong), 3)] {
		t.Errorf("no order of the operations explains the answer marked > for %s", account)
	}

	t.Logf("%d operations on %d keys, %d rounds of faults, %d holds that lapsed: %d pairs of keys with a wrong answer",
		l.operations.Load(), 2*len(l.history.pairs), injected/len(order), l.lapses.Load(), len(wrong))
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
	for _, v := range []verb{check, claim, hold, release, evict, rename} {
		if !succeeded[v] {
			t.Errorf("no %s ever succeeded", v)
		}
	}
}

func TestSabotageIsCaught(t *testing.T) {
	if !*sabotage {
		t.Skip("run with -sabotage")
	}
	program := build(t, "sabotage")
	for name, inject := range map[string]func(*node){
		"no-wait":        awaitWritesElsewhere, // needs no fault at all
		"lease-from-end": delayReplies,
		"no-token":       restoreBackup,
	} {
		t.Run(name, func(t *testing.T) {
			l := startLoad(newCluster(t, program, "SABOTAGE="+name), *seed)
			for _, victim := range l.nodes {
				l.suffer(fault{name, inject}, victim)
				l.audit(l.history.all())
			}
			wrong := l.verdict()
			if len(wrong) == 0 {
				t.Fatalf("no wrong answer among %d operations", l.operations.Load())
			}
			t.Logf("wrong answers for %d of %d pairs of keys, such as %s", len(wrong), len(l.history.pairs), wrong[0])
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

func (l *load) verdict() []string {
	l.finish()
	wrong, err := l.history.judge()
	l.must(err)
	return wrong
}
