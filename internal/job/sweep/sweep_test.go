package sweep

import (
	"testing"
	"time"

	"github.com/dibs/dibs/internal/ledger"
)

func TestAClockThatStepsAheadIsNotBelieved(t *testing.T) {
	const step = 40 * 24 * time.Hour
	for name, ahead := range map[string]func(minute int) bool{
		"for a minute":       func(minute int) bool { return minute == 30 },
		"as the node starts": func(minute int) bool { return minute < 5 },
		"for hours":          func(minute int) bool { return minute >= 30 && minute < 600 },
	} {
		var c Clock
		start := time.Now()
		for minute := range 2000 {
			at := start.Add(time.Duration(minute) * time.Minute)
			right, read := ledger.At(at), ledger.At(at)
			if ahead(minute) {
				read = read.Add(step)
			}
			if got := c.Earliest(read, at); got != right && (got != 0 || at.Sub(start) >= warmUp) {
				t.Fatalf("%s: at minute %d the time is taken to be %v", name, minute, got.Std())
			}
		}
	}
}

func TestAClockThatWasPutRightIsBelievedInTheEnd(t *testing.T) {
	var c Clock
	start := time.Now()
	c.Earliest(1, start)
	var got ledger.Time
	var at time.Time
	for hour := 1; hour <= 26; hour++ {
		at = start.Add(time.Duration(hour) * time.Hour)
		got = c.Earliest(ledger.At(at), at)
	}
	if got != ledger.At(at) {
		t.Errorf("the time is taken to be %v", got.Std())
	}
}
