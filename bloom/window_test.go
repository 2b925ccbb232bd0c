package bloom

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Random adds, waits and reloads, against the time of each key's last add.
func TestWindowRemembersOneSpanAndForgetsWithinTwo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const span = time.Minute
		r := rand.New(rand.NewPCG(7, 8))
		w := made(NewWindow[uint64](100, 1e-9, span))
		added, keys, out := map[uint64]time.Time{}, sequence(0, 50), make([]bool, 50)
		for range 2000 {
			switch key := r.Uint64N(40); r.IntN(6) {
			case 0:
				w.AddAll(keys[key : key+10])
				for _, key := range keys[key : key+10] {
					added[key] = time.Now()
				}
			case 1:
				w.Add(key)
				added[key] = time.Now()
			case 2:
				if want := w.MayContain(key); w.TestAndAdd(key) != want {
					t.Fatalf("TestAndAdd is not %v", want)
				}
				added[key] = time.Now()
			case 3:
				w = made(w.Clone())
			}
			file := fileOf(w)
			time.Sleep([]time.Duration{0, 1, span / 4, span / 4, span - 1, span, 2 * span, time.Duration(r.Int64N(int64(3 * span)))}[r.IntN(8)])
			if r.IntN(4) == 0 {
				w = made(Read[uint64](bytes.NewReader(file))).(*Window[uint64])
			}
			view := made(NewView[uint64](file))
			for _, f := range []Querier[uint64]{w, &view} {
				f.MayContainAll(keys, out)
				for _, key := range keys {
					if age := time.Since(added[key]); f.MayContain(key) != out[key] || age <= span && !out[key] || age >= 2*span && out[key] {
						t.Fatalf("%T says %v of a key added %v ago", f, out[key], age)
					}
				}
			}
		}
	})
}

func TestWindowKeepsItsRateSpanAfterSpan(t *testing.T) {
	var now time.Time
	w := made(NewWindow[uint64](10_000, 0.01, 10*time.Second, WithClock(func() time.Time { return now })))
	others := sequence(1<<30, 20_000)
	for second := range 60 {
		w.AddAll(sequence(1000*second, 1000))
		if got := float64(passed(w, others)); w.EstimatedRate() > 0.01 || got > 200+samplingError(200) {
			t.Fatalf("after %d s: %.0f false positives, and an estimated rate of %g", second, got, w.EstimatedRate())
		}
		now = now.Add(time.Second)
	}
}

func TestWindowLosesNoKeyWhileItTurns(t *testing.T) {
	const span = 200
	var ticks atomic.Int64
	w := made(NewWindow[uint64](1000, 0.01, span, WithClock(func() time.Time { return time.Unix(0, ticks.Load()) })))
	var users sync.WaitGroup
	for user := range uint64(4) {
		users.Go(func() {
			for i := range uint64(5000) {
				key, before := user<<32|i, ticks.Add(1)
				w.Add(key)
				if !w.MayContain(key) && ticks.Load()-before <= span {
					t.Errorf("key %#x was lost", key)
				}
			}
		})
	}
	users.Wait()
}

func TestWindowFromTheFutureAgesFromNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ahead := made(NewWindow[string](10, 1e-6, time.Hour, WithClock(func() time.Time { return time.Now().AddDate(1, 0, 0) })))
		ahead.Add("key")
		w := made(Read[string](bytes.NewReader(fileOf(ahead))))
		time.Sleep(time.Hour)
		kept := w.MayContain("key")
		time.Sleep(time.Hour)
		if !kept || w.MayContain("key") {
			t.Errorf("after one span %v, after two %v", kept, w.MayContain("key"))
		}
	})
}

func TestWindowRefusesNoSpan(t *testing.T) {
	if _, err := NewWindow[string](10, 0.01, 0); err == nil || !strings.Contains(err.Error(), "span") {
		t.Error(err)
	}
}
