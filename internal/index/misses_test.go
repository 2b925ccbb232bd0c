package index

import (
	"testing"
	"testing/synctest"
	"time"
)

// send takes queries as an Index does, until the function that it returns is called, which counts them.
func send(m *misses, roundTrip time.Duration) (stop func() int) {
	m.wake = make(chan struct{}, 1)
	count := make(chan int)
	go func() {
		for queries := 0; ; queries++ {
			select {
			case <-m.wake:
				q := m.take()
				time.Sleep(roundTrip)
				close(q.done)
			case count <- queries:
				return
			}
		}
	}()
	return func() int { return <-count }
}

func TestMissesArePaced(t *testing.T) {
	const checks, roundTrip = 2000, 100 * time.Microsecond
	for name, c := range map[string]struct {
		pause       time.Duration // between two checks
		inTurn      bool          // each check waits for the one before
		mostQueries int
		meanWait    time.Duration
	}{
		"a stream shares queries":    {3 * roundTrip, false, checks / 6, queryGap},
		"a flood does not wait long": {roundTrip / 10, false, checks/enoughKeys + 2, 4 * roundTrip},
		"rare checks do not wait":    {2 * queryGap, false, checks, roundTrip},
		"a loop hardly waits":        {0, true, checks, roundTrip + roundTrip/10},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var m misses
				stop, waits := send(&m, roundTrip), make(chan time.Duration, checks)
				for range checks {
					time.Sleep(c.pause)
					start := time.Now()
					q, err := m.join([]string{"key"})
					if err != nil {
						t.Fatal(err)
					}
					go func() { <-q.done; waits <- time.Since(start) }()
					if c.inTurn {
						<-q.done
					}
				}
				var total time.Duration
				for range checks {
					total += <-waits
				}
				if queries := stop(); queries > c.mostQueries || total/checks > c.meanWait {
					t.Errorf("%d queries and a mean wait of %v, want at most %d and %v", queries, total/checks, c.mostQueries, c.meanWait)
				}
			})
		})
	}
}
