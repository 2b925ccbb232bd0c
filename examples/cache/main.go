// Command cache shows a filter keeping one-hit wonders out of a cache, as content delivery networks do.
//
// Most objects on the web are asked for once. Storing them costs a disk write and evicts something useful. A Bloom
// filter remembers, in a few bytes each, which objects were asked for before, and the cache stores only those.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"text/tabwriter"
	"time"

	"github.com/dibs/dibs/bloom"
)

// The trace has one request a millisecond. A server would leave out WithClock.
const requestEvery = time.Millisecond

// A doorkeeper remembers recent requests. It forgets old ones, so memory and the false-positive rate stay bounded on
// an endless trace.
type doorkeeper struct {
	recent *bloom.Window[uint64]
	now    time.Time
}

// newDoorkeeper remembers an object for at least the given number of requests.
func newDoorkeeper(requests int) (d *doorkeeper, err error) {
	d = new(doorkeeper)
	span, clock := time.Duration(requests)*requestEvery, func() time.Time { return d.now }
	d.recent, err = bloom.NewWindow[uint64](uint64(requests), 0.01, span, bloom.WithClock(clock))
	return d, err
}

// admit reports whether the object was asked for recently, and remembers it. A false positive only stores an object
// one request early.
func (d *doorkeeper) admit(object uint64, at time.Time) bool {
	d.now = at
	return d.recent.TestAndAdd(object)
}

func admitAll(uint64, time.Time) bool { return true }

type workload struct {
	requests, slots int
	objects         uint64
	skew            float64
}

type outcome struct{ hits, writes int }

// replay runs the workload's trace, which is the same at every call, through an empty cache.
func (w workload) replay(admit func(object uint64, at time.Time) bool) outcome {
	trace := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), w.skew, 1, w.objects-1)
	cache := newLRU(w.slots)
	var o outcome
	for i := range w.requests {
		object := trace.Uint64()
		if cache.touch(object) {
			o.hits++
			continue
		}
		if admit(object, time.Time{}.Add(time.Duration(i)*requestEvery)) {
			cache.insert(object)
			o.writes++
		}
	}
	return o
}

func run(out io.Writer, w workload) (plain, guarded outcome, err error) {
	if w.requests < 1 || w.slots < 1 || w.objects < 1 || !(w.skew > 1) {
		return plain, guarded, fmt.Errorf("requests, slots and objects must be positive, and skew above 1: got %+v", w)
	}
	door, err := newDoorkeeper(2 * w.slots)
	if err != nil {
		return plain, guarded, err
	}
	plain, guarded = w.replay(admitAll), w.replay(door.admit)

	percent := func(part, whole int) float64 { return 100 * float64(part) / float64(whole) }
	fmt.Fprintf(out, "%d requests for %d objects (Zipf, s = %g), an LRU cache of %d\n\n", w.requests, w.objects, w.skew, w.slots)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "stored at\thit rate\twrites")
	fmt.Fprintf(table, "the first request\t%.1f%%\t%d\n", percent(plain.hits, w.requests), plain.writes)
	fmt.Fprintf(table, "the second request\t%.1f%%\t%d\n", percent(guarded.hits, w.requests), guarded.writes)
	if err := table.Flush(); err != nil {
		return plain, guarded, err
	}
	_, err = fmt.Fprintf(out, "\n%d bytes of filters saved %.0f%% of the writes.\n",
		door.recent.Info().Bits/8, percent(plain.writes-guarded.writes, plain.writes))
	return plain, guarded, err
}

func main() {
	var w workload
	flag.IntVar(&w.requests, "requests", 5_000_000, "length of the trace")
	flag.Uint64Var(&w.objects, "objects", 50_000_000, "objects that can be asked for")
	flag.IntVar(&w.slots, "slots", 50_000, "objects that the cache holds")
	flag.Float64Var(&w.skew, "skew", 1.01, "exponent of the Zipf distribution, above 1")
	flag.Parse()
	if _, _, err := run(os.Stdout, w); err != nil {
		log.Fatal(err)
	}
}
