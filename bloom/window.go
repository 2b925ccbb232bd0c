package bloom

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Window is a filter of recent keys. It passes a key for at least one span after
// its last Add was called, and forgets it within two. It needs no goroutine: the
// first call in each span clears a table, and calls that come meanwhile wait.
//
// It is safe for concurrent use. Make one with [NewWindow]: the zero value is only
// a target for unmarshalling.
type Window[K Key] struct{ window *window }

// NewWindow returns an empty filter whose false-positive rate is at most rate while
// at most capacity distinct keys are added in any one span. Past that the rate
// rises, but no key is forgotten early.
func NewWindow[K Key](capacity uint64, rate float64, span time.Duration, opts ...Option) (*Window[K], error) {
	c, err := configure(KindWindow, opts)
	if err != nil {
		return nil, err
	}
	if span <= 0 {
		return nil, fmt.Errorf("bloom: span must be above 0, not %v", span)
	}
	s, err := planWindow(capacity, rate, c.seed)
	if err != nil {
		return nil, err
	}
	w := &window{span: span, rate: rate, clock: c.clock}
	for i := range w.tables {
		if w.tables[i], err = newTable(s, true); err != nil {
			return nil, err
		}
	}
	w.present.Store(&period{start: w.now()})
	return &Window[K]{w}, nil
}

// WithClock makes a [Window] take the time from now, which must be safe for
// concurrent use: for tests, or for events that bring their own time. While the
// clock stands or goes back, nothing is forgotten.
func WithClock(now func() time.Time) Option {
	return Option{name: "WithClock", kinds: []Kind{KindWindow}, apply: func(c *config) { c.clock = now }}
}

// PlanWindow is [PlanBlocked] for [NewWindow]. Bits is of both its tables.
func PlanWindow(capacity uint64, rate float64) (Plan, error) {
	s, err := planWindow(capacity, rate, 0)
	if err != nil {
		return Plan{}, err
	}
	p := s.plan(capacity)
	p.Bits, p.Rate = 2*p.Bits, either(p.Rate, p.Rate)
	return p, nil
}

// planWindow returns the shape of each table.
func planWindow(capacity uint64, rate float64, seed uint64) (shape, error) {
	if err := checkRequest(capacity, rate); err != nil {
		return shape{}, err
	}
	s, err := planShape(capacity, rate/2, seed)
	if err != nil {
		return shape{}, fmt.Errorf("%w (in each of a window's two tables, which has half the rate)", err)
	}
	return s, nil
}

// Add records key, or renews it.
func (w *Window[K]) Add(key K) {
	newer, _ := w.window.live()
	newer.setShared(hashKey(newer.hasher, key))
}

// AddAll is Add for each key, and faster. It reads the clock once.
func (w *Window[K]) AddAll(keys []K) {
	newer, _ := w.window.live()
	newer.setAllShared(batchOf(keys))
}

// MayContain is false only if key was not added within the last span.
func (w *Window[K]) MayContain(key K) bool {
	w.window.live()
	return anyHas(w.window.tables[:], hashKey(w.window.tables[0].hasher, key))
}

// MayContainAll sets out[i] to MayContain(keys[i]), and is faster. It panics if
// out is shorter than keys.
func (w *Window[K]) MayContainAll(keys []K, out []bool) {
	w.window.live()
	anyHasAll(w.window.tables[:], batchOf(keys), out)
}

// TestAndAdd is like [Concurrent.TestAndAdd]. It renews a key that it finds.
func (w *Window[K]) TestAndAdd(key K) bool {
	newer, older := w.window.live()
	hash := hashKey(newer.hasher, key)
	inOlder := hasHash(older, hash)
	return newer.setShared(hash) || inOlder
}

// Reset is like [Concurrent.Reset].
func (w *Window[K]) Reset() {
	w.window.tables[0].reset()
	w.window.tables[1].reset()
}

// Clone is like [Concurrent.Clone].
func (w *Window[K]) Clone() (_ *Window[K], err error) {
	from := w.window
	copied := &window{span: from.span, rate: from.rate, clock: from.clock}
	copied.present.Store(from.present.Load())
	for i := range copied.tables {
		if copied.tables[i], err = from.tables[i].clone(); err != nil {
			return nil, err
		}
	}
	return &Window[K]{copied}, nil
}

// Info describes the filter. Its Bits is of both tables.
func (w *Window[K]) Info() Info { return w.window.info() }

// EstimatedKeys estimates the number of distinct keys in the fuller of its two
// tables, each of which takes the keys of one span.
func (w *Window[K]) EstimatedKeys() uint64 {
	keys, _ := w.window.census()
	return keys
}

// EstimatedRate is like [Filter.EstimatedRate].
func (w *Window[K]) EstimatedRate() float64 {
	_, rate := w.window.census()
	return rate
}

// A window cuts time into periods of one span. One table has the keys of the
// present period, and the other those of the period before.
type window struct {
	span   time.Duration
	rate   float64
	clock  func() time.Time // nil for the system's
	tables [2]table

	present atomic.Pointer[period]
	turning sync.Mutex // held while a period ends
}

type period struct {
	start time.Time
	table int
}

func (w *window) now() time.Time {
	if w.clock == nil {
		return time.Now()
	}
	return w.clock()
}

// age returns how many periods have begun since p did.
func (w *window) age(p *period) int64 {
	var elapsed time.Duration
	if w.clock == nil {
		elapsed = time.Since(p.start) // reads one clock, where Now reads two
	} else {
		elapsed = w.clock().Sub(p.start)
	}
	if elapsed < w.span {
		return 0
	}
	return int64(elapsed / w.span)
}

// live forgets what is due, and returns the tables. A caller that stalls with them
// does no harm: by the time that one is cleared, its keys are a span old.
func (w *window) live() (newer, older *table) {
	p := w.present.Load()
	if w.age(p) > 0 {
		p = w.turn()
	}
	return &w.tables[p.table], &w.tables[1-p.table]
}

func (w *window) turn() *period {
	w.turning.Lock()
	defer w.turning.Unlock()
	p, now := w.present.Load(), w.now()
	elapsed := now.Sub(p.start)
	if elapsed < w.span {
		return p
	}
	w.tables[1-p.table].reset()
	if elapsed/w.span > 1 {
		w.tables[p.table].reset()
	}
	p = &period{start: now.Add(-(elapsed % w.span)), table: 1 - p.table}
	w.present.Store(p)
	return p
}

// resume readies a window that was read from a file for writing. Its start gets a
// reading of the monotonic clock, and if it lies ahead the period starts now.
func (w *window) resume(clock func() time.Time) *window {
	w.clock = clock
	w.tables[0].shared, w.tables[1].shared = true, true
	p, now := *w.present.Load(), w.now()
	p.start = now.Add(min(p.start.Sub(now), 0))
	w.present.Store(&p)
	return w
}

// unexpired is live for a View, which cannot clear a table. A file has the older first.
func (w *window) unexpired() []table { return w.tables[min(w.age(w.present.Load()), 2):] }

func (w *window) info() Info {
	info := w.tables[0].info(KindWindow)
	info.Rate, info.Bits, info.Span = w.rate, 2*info.Bits, w.span
	return info
}

func (w *window) census() (keys uint64, rate float64) {
	newer, older := w.live()
	newerKeys, newerRate := newer.census()
	olderKeys, olderRate := older.census()
	return max(newerKeys, olderKeys), either(newerRate, olderRate)
}
