//go:build linux

package faulttest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/dibs/dibs"
)

const (
	lanes         = 10
	writesPerPair = 10
	doubtsPerPair = 3
	// clockSlack covers the database's rounding of a hold's end.
	clockSlack = 2 * time.Millisecond
)

// A lane is a writer and a reader at each node, who all work on one pair and then move on to a fresh one. They stay
// with their node, so that a node that hangs does not collect all clients.
type lane struct {
	current atomic.Pointer[pair]
	brief   bool // its writes are holds of one second, which lapse while they are watched
}

// load is the clients.
type load struct {
	*cluster
	seeds      *rand.Rand
	app        *application
	operations atomic.Int64 // that got an answer, or may have taken effect
	lapses     atomic.Int64
	stopped    atomic.Bool
	workers    sync.WaitGroup
}

func startLoad(c *cluster, seed uint64) *load {
	l := &load{cluster: c, seeds: rand.New(rand.NewPCG(seed, 0)), app: newApplication(c)}
	c.load = l
	c.t.Cleanup(l.stop)
	l.start()
	return l
}

func (l *load) start() {
	l.stopped.Store(false)
	for i := range lanes {
		ln := &lane{brief: i == 0}
		ln.current.Store(l.history.newPair())
		for _, n := range l.nodes {
			l.repeat(func(random *rand.Rand) { l.write(ln, n, random) })
			l.repeat(func(random *rand.Rand) { l.read(ln, n, random) })
		}
	}
	for range appProcesses {
		l.repeat(l.app.runProcess)
	}
}

func (l *load) repeat(step func(*rand.Rand)) {
	random := rand.New(rand.NewPCG(l.seeds.Uint64(), 0))
	l.workers.Go(func() {
		for !l.stopped.Load() {
			step(random)
		}
	})
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.workers.Wait()
}

// chase claims new names on the other nodes, and checks each on n as soon as it is acknowledged, which finds a filter
// that is stale for a moment. It keeps its pace however slow the replies are.
func (l *load) chase(n *node) (stop func()) {
	var stopped atomic.Bool
	others := l.others(n)
	l.workers.Go(func() {
		for i := 0; !stopped.Load() && !l.stopped.Load(); i++ {
			time.Sleep(lease / 4)
			l.workers.Go(func() {
				if p := l.history.newPair(); l.send(others[i%len(others)], p, request{verb: claim, owner: "ann"}) {
					l.send(n, p, request{verb: check})
				}
			})
		}
	})
	return func() { stopped.Store(true) }
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var owners = []string{"ann", "ann", "bob"}

func (l *load) write(ln *lane, n *node, random *rand.Rand) {
	// A key must rest for caches to keep it, and only then can they be stale.
	time.Sleep(time.Duration(random.Int64N(int64(2 * lease))))
	r := request{key: random.IntN(2), owner: oneOf(random, owners...)}
	r.verb = oneOf(random, claim, claim, claim, hold, hold, rename, rename, rename, release, release, evict, transfer)
	limit := int64(writesPerPair)
	switch {
	case ln.brief:
		r.verb, r.owner, r.seconds, limit = hold, fmt.Sprint("visitor", random.Uint64()), 1, 10*writesPerPair
	case r.verb == claim && random.IntN(3) == 0:
		r.heldBy = oneOf(random, owners...)
	case r.verb == evict && random.IntN(3) == 0:
		r.owner = ""
	case r.verb == transfer:
		r.toOwner = oneOf(random, "ann", "bob", "bob")
	}
	p := ln.current.Load()
	if p.writes.Add(1) > limit || p.doubts.Load() >= doubtsPerPair {
		ln.current.Store(l.history.newPair())
		return
	}
	l.send(n, p, r)
}

func (l *load) read(ln *lane, n *node, random *rand.Rand) {
	time.Sleep(time.Duration(random.Int64N(int64(3 * time.Millisecond))))
	if n.spared.Load() {
		return
	}
	p, r := ln.current.Load(), request{verb: check, key: random.IntN(2)}
	if random.IntN(4) == 0 { // one that the node may have missed while it was away
		pairs := l.history.all()
		p = oneOf(random, pairs[max(0, len(pairs)-30*lanes):]...)
	}
	switch random.IntN(20) {
	case 0:
		r.verb = lookup
	case 1:
		r.owner = oneOf(random, owners...)
	}
	l.send(n, p, r)
}

func (r request) encode(p *pair) (path string, body any) {
	name := p.name(r.key)
	fields := map[string]any{"name": name, "owner": r.owner}
	switch {
	case r.verb == lookup, r.verb == check && r.owner == "":
		return p.place().query(r.verb, name), nil
	case r.verb == check:
		return p.place().query(check, name) + "&owner=" + r.owner, nil
	case r.verb == evict:
		fields["force"] = true
		return "/v1/release", p.place().body(fields)
	case r.verb == transfer:
		fields["to_owner"] = r.toOwner
	case r.verb == rename:
		fields = map[string]any{"from": name, "to": p.name(1 - r.key), "owner": r.owner}
	case r.verb == hold && r.seconds == 0:
		fields["seconds"] = 7 * 24 * 3600
	case r.verb == hold:
		fields["seconds"] = r.seconds
	case r.heldBy != "":
		fields["held_by"] = r.heldBy
	}
	return "/v1/" + string(r.verb), p.place().body(fields)
}

// reply has the fields of all replies.
type reply struct {
	Available, Changed, Pending bool
	State, Owner                string
	Source                      dibs.Source
	Until                       time.Time
}

// send makes one request and records it. It reports whether there was an answer.
func (l *load) send(n *node, p *pair, r request) bool {
	path, body := r.encode(p)
	var got reply
	op := porcupine.Operation{Input: r, Call: l.history.now()}
	status, err := n.call(path, body, &got)
	op.Return, op.Metadata = l.history.now(), n.name+" "+string(got.Source)
	answered := err == nil && status != http.StatusServiceUnavailable
	if status == http.StatusServiceUnavailable {
		n.unavailable.Add(1)
	}
	if !answered {
		defer time.Sleep(lease)
	}

	out := answer{status: status, yes: got.Available || got.Changed}
	switch {
	case !answered && (body == nil || errors.Is(err, errNotSent)):
		return false
	case !answered:
		op.Return, out = never, answer{}
		p.doubts.Add(1)
		n.inDoubt.Add(1)
	case body != nil:
		n.acknowledged.Add(1)
	case r.verb == lookup:
		out.state, out.owner = got.State, got.Owner
	case got.Source == dibs.SourceFilter:
		n.fromFilter.Add(1)
	case got.Source == dibs.SourceCache:
		n.fromCache.Add(1)
	case got.Source == dibs.SourceDatabase:
		n.fromDatabase.Add(1)
	}
	op.Output = out
	p.record(op)
	l.operations.Add(1)
	if r.seconds > 0 && out != refused {
		l.recordLapse(p, op, got.Until)
	}
	return answered
}

// recordLapse adds the end of a brief hold to the history: at the promised moment, if the reply came.
func (l *load) recordLapse(p *pair, held porcupine.Operation, until time.Time) {
	r := held.Input.(request)
	r.verb = lapse
	op := porcupine.Operation{Input: r, Output: answer{}, Metadata: ""}
	op.Call, op.Return = held.Call+int64(time.Duration(r.seconds)*time.Second-clockSlack), never
	if held.Return != never {
		op.Call, op.Return = l.history.at(until.Add(-clockSlack)), l.history.at(until.Add(clockSlack))
		l.lapses.Add(1)
	}
	p.record(op)
}

// audit has every node check both keys of the pairs, which finds any key that a filter has missed.
func (l *load) audit(pairs []*pair) {
	for _, in := range places {
		l.auditPlace(in, slices.DeleteFunc(slices.Clone(pairs), func(p *pair) bool { return p.place() != in }))
	}
}

func (l *load) auditPlace(in place, pairs []*pair) {
	for chunk := range slices.Chunk(pairs, 500) {
		var names []string
		for _, p := range chunk {
			names = append(names, p.name(0), p.name(1))
		}
		for _, n := range l.nodes {
			var got struct{ Results []reply }
			var call int64
			l.await(n.name+" to check a batch", func() bool {
				call = l.history.now()
				status, err := n.call("/v1/check", in.body(map[string]any{"names": names}), &got)
				return err == nil && status == http.StatusOK && len(got.Results) == len(names)
			})
			end := l.history.now()
			for i, result := range got.Results {
				chunk[i/2].record(porcupine.Operation{
					Input: request{verb: check, key: i % 2}, Output: answer{status: http.StatusOK, yes: result.Available},
					Call: call, Return: end, Metadata: n.name + " " + string(result.Source),
				})
			}
		}
	}
}

// finish stops the clients, and reads back the owner of every key, which finds any write that was lost.
func (l *load) finish() {
	l.stop()
	pairs := l.history.all()
	l.audit(pairs)
	for i, p := range pairs {
		for key := range 2 {
			l.await("a lookup", func() bool { return l.send(l.nodes[i%len(l.nodes)], p, request{verb: lookup, key: key}) })
		}
	}
}
