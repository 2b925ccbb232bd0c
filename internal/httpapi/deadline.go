package httpapi

import (
	"sync"
	"time"
)

// A deadline is cheap to move: net/http does so eight times a request, and the runtime's timers would cost more than
// the check. It reaches the connection only once it has passed. Until then one timer is due no later than it, so moving
// it later, or clearing it, is only an assignment.
type deadline struct {
	apply func(time.Time) error

	mu      sync.Mutex
	at      time.Time // zero for none
	applied bool
	timer   *time.Timer
	due     time.Time // of the timer; zero if it is not running
}

func (d *deadline) set(t time.Time) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.applied {
		d.applied, err = false, d.apply(time.Time{})
	}
	d.at = t
	if err == nil && !t.IsZero() && (d.due.IsZero() || t.Before(d.due)) {
		err = d.enforce()
	}
	return err
}

// enforce applies the deadline if it has passed, and otherwise sets the timer for it.
func (d *deadline) enforce() error {
	wait := time.Until(d.at)
	if wait <= 0 {
		d.applied = true
		return d.apply(d.at)
	}
	if d.due = d.at; d.timer == nil {
		d.timer = time.AfterFunc(wait, d.wake)
	} else {
		d.timer.Reset(wait)
	}
	return nil
}

func (d *deadline) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.due = (time.Time{}); !d.at.IsZero() {
		_ = d.enforce() // it fails only on a closed connection
	}
}

func (d *deadline) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.at = (time.Time{}); d.timer != nil {
		d.timer.Stop()
	}
}
