package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

// A gate bounds the memory that clients can take before any handler has seen them. It turns away those for whom there
// is no room, where netutil.LimitListener would leave them waiting.
type gate struct {
	net.Listener
	connections, largeHeaders *semaphore.Weighted
}

func newGate(l net.Listener, connections, largeHeaders int64) *gate {
	return &gate{l, semaphore.NewWeighted(connections), semaphore.NewWeighted(largeHeaders)}
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		raw, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if g.connections.TryAcquire(1) {
			read, write := raw.SetReadDeadline, raw.SetWriteDeadline
			return &conn{Conn: raw, gate: g, read: deadline{apply: read}, write: deadline{apply: write}}, nil
		}
		turnAway(raw)
	}
}

func turnAway(raw net.Conn) {
	body, _ := json.Marshal(errOverloaded)
	_ = raw.SetWriteDeadline(time.Now().Add(time.Second)) // never reached by a new socket, whose buffer is empty
	fmt.Fprintf(raw, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"+
		"Content-Type: %s\r\nContent-Length: %d\r\n\r\n%s", problemType[0], len(body), body)
	raw.Close()
}

// A conn is a connection that a gate let in. net/http never overlaps a Read with another, or with a change of state.
type conn struct {
	net.Conn
	gate        *gate
	read, write deadline

	pastHeaders bool
	headerBytes int
	large       bool // the request holds one of the gate's largeHeaders
}

// trackConn is the server's ConnState.
func trackConn(nc net.Conn, state http.ConnState) {
	c := nc.(*conn)
	if c.pastHeaders = state == http.StateActive; c.pastHeaders {
		return
	}
	if c.large {
		c.gate.largeHeaders.Release(1)
	}
	c.headerBytes, c.large = 0, false
	if state == http.StateClosed {
		c.read.stop()
		c.write.stop()
		c.gate.connections.Release(1)
	}
}

func (c *conn) Read(p []byte) (int, error) {
	if c.pastHeaders {
		return c.Conn.Read(p)
	}
	if c.headerBytes >= largeHeaderBytes && !c.large {
		if c.large = c.gate.largeHeaders.TryAcquire(1); !c.large {
			turnAway(c.Conn)
		}
	}
	n, err := c.Conn.Read(p)
	c.headerBytes += n
	return n, err
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.read.set(t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.write.set(t) }
func (c *conn) SetDeadline(t time.Time) error      { return errors.Join(c.read.set(t), c.write.set(t)) }

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
