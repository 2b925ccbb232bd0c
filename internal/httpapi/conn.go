package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A gate turns away the connections for which there is no room, where netutil.LimitListener would leave them waiting.
type gate struct {
	net.Listener
	room int64
	open atomic.Int64
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		raw, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if g.open.Load() < g.room {
			g.open.Add(1)
			return newConn(raw, func() { g.open.Add(-1) }), nil
		}
		body, _ := json.Marshal(errOverloaded)
		_ = raw.SetWriteDeadline(time.Now().Add(time.Second)) // a new socket's buffer is empty, so this does not block
		fmt.Fprintf(raw, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"+
			"Content-Type: %s\r\nContent-Length: %d\r\n\r\n%s", problemType[0], len(body), body)
		raw.Close()
	}
}

// A conn is a net.Conn whose deadlines are cheap to move. net/http moves them eight times a request, and the runtime's
// timers behind them would cost more than the check itself.
type conn struct {
	net.Conn
	read, write deadline
	closed      func()
}

func newConn(raw net.Conn, closed func()) *conn {
	return &conn{
		Conn:   raw,
		read:   deadline{apply: raw.SetReadDeadline},
		write:  deadline{apply: raw.SetWriteDeadline},
		closed: sync.OnceFunc(closed),
	}
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.read.set(t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.write.set(t) }
func (c *conn) SetDeadline(t time.Time) error      { return errors.Join(c.read.set(t), c.write.set(t)) }

func (c *conn) Close() error {
	c.read.stop()
	c.write.stop()
	c.closed()
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

// A deadline reaches the connection only once it has passed. Until then one timer is due no later than it, so moving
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
