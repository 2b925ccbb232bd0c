package main

import (
	"strings"
	"testing"
	"time"
)

func TestSecondRequestAdmissionSavesWritesAndGainsHits(t *testing.T) {
	var out strings.Builder
	plain, guarded, err := run(&out, workload{requests: 300_000, objects: 5_000_000, slots: 3000, skew: 1.01})
	if err != nil {
		t.Fatal(err)
	}
	if guarded.writes > plain.writes/5 || guarded.hits <= plain.hits || !strings.Contains(out.String(), "saved") {
		t.Errorf("without the filter %+v, with it %+v:\n%s", plain, guarded, &out)
	}
}

func TestDoorkeeperRemembersOneWindowAndForgetsAfterTwo(t *testing.T) {
	const window = 1000
	door, err := newDoorkeeper(window)
	if err != nil {
		t.Fatal(err)
	}
	var now time.Time
	admitted := func(from, to uint64) (n int) {
		for object := from; object < to; object++ {
			now = now.Add(requestEvery)
			if door.admit(object, now) {
				n++
			}
		}
		return n
	}
	if first, second := admitted(0, window), admitted(0, window); first > 30 || second != window {
		t.Errorf("admitted %d at the first request and %d at the second, of %d", first, second, window)
	}
	admitted(window, 4*window)
	if late := admitted(0, window); late > 60 {
		t.Errorf("still knows %d of %d old objects", late, window)
	}
}
