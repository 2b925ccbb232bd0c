package faulttest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	// never is the return of a write without a reply.
	never           = math.MaxInt64
	checkerPatience = 20 * time.Second
)

// place is a space, or a scope of one.
type place struct{ space, scope string }

var (
	usernames = place{space: "default"}
	slugs     = place{space: "slugs"}
	redTeam   = place{"teams", "red"}
	places    = []place{usernames, slugs, redTeam, {"teams", "blue"}}
)

// query asks about a name in the place.
func (p place) query(v verb, name string) string {
	path := "/v1/" + string(v) + "?name=" + name + "&space=" + p.space
	if p.scope != "" {
		path += "&scope=" + p.scope
	}
	return path
}

// body adds the place to the fields of a request.
func (p place) body(fields map[string]any) map[string]any {
	if fields["space"] = p.space; p.scope != "" {
		fields["scope"] = p.scope
	}
	return fields
}

// pair is two keys and their history.
type pair struct {
	id int
	// Each write without a reply doubles the checker's work, so a pair that has had a few is left alone.
	writes, doubts atomic.Int64

	mu  sync.Mutex
	ops []porcupine.Operation
}

// name has a dot, so that a change of rules can move its key. Each place has the same names at about the same time.
func (p *pair) name(key int) string { return fmt.Sprintf("pair%d.%c", p.id/len(places), 'a'+key) }

func (p *pair) place() place { return places[p.id%len(places)] }

func (p *pair) record(op porcupine.Operation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ops = append(p.ops, op)
}

// history is all that happened in one run.
type history struct {
	start time.Time

	mu     sync.Mutex
	pairs  []*pair
	events []porcupine.Operation // backups and restores, which touch every pair
}

func (h *history) now() int64 { return h.at(time.Now()) }

func (h *history) at(t time.Time) int64 { return int64(t.Sub(h.start)) }

func (h *history) newPair() *pair {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pairs = append(h.pairs, &pair{id: len(h.pairs)})
	return h.pairs[len(h.pairs)-1]
}

func (h *history) all() []*pair {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pairs
}

// backUp records that the database was saved while run ran.
func (h *history) backUp(run func()) { h.event(backup, run, 0) }

// restore records that the last backup came back while run ran. It has the longest lease to reach every node.
func (h *history) restore(run func()) { h.event(restore, run, time.Second) }

func (h *history) event(v verb, run func(), slack time.Duration) {
	call := h.now()
	run()
	h.events = append(h.events, porcupine.Operation{
		Input: request{verb: v}, Output: answer{}, Call: call, Return: h.now() + int64(slack), Metadata: "",
	})
}

// judge returns an account of each pair whose history is illegal, and counts those that the checker gave up on. No
// request may be on its way.
func (h *history) judge() (wrong []string, unknown int) {
	for _, p := range h.pairs {
		ops := slices.Concat(p.ops, h.events)
		switch porcupine.CheckOperationsTimeout(model, ops, checkerPatience) {
		case porcupine.Illegal:
			wrong = append(wrong, fmt.Sprintf("no order of the operations explains the answer marked > for %s and %s in %v:\n%s",
				p.name(0), p.name(1), p.place(), explain(ops)))
		case porcupine.Unknown:
			unknown++
		}
	}
	return wrong, unknown
}

// explain lists the writes up to the first answer that no order accounts for, and the last few reads.
func explain(ops []porcupine.Operation) string {
	slices.SortFunc(ops, func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) })
	_, info := porcupine.CheckOperationsVerbose(model, ops, checkerPatience)
	longest := slices.MaxFunc(append(info.PartialLinearizations()[0], nil), func(a, b []int) int { return len(a) - len(b) })
	culprit := 0
	for slices.Contains(longest, culprit) {
		culprit++
	}
	var text strings.Builder
	for i, op := range ops {
		r := op.Input.(request)
		if op.Call > ops[culprit].Return || (r.verb == check || r.verb == lookup) && (i < culprit-4 || i > culprit) {
			continue
		}
		mark, end := " ", "never"
		if i == culprit {
			mark = ">"
		}
		if op.Return != never {
			end = fmt.Sprintf("%.4f", time.Duration(op.Return).Seconds())
		}
		fmt.Fprintf(&text, "%s %.4f to %s: %v gave %v %s\n", mark, time.Duration(op.Call).Seconds(), end, r, op.Output, op.Metadata)
	}
	return text.String()
}
