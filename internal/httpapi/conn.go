package httpapi

import (
	"bytes"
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
	connections, headers *semaphore.Weighted
}

func newGate(l net.Listener, connections, headers int64) *gate {
	return &gate{l, semaphore.NewWeighted(connections), semaphore.NewWeighted(headers)}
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
	unread      []byte // what a lane took and could not answer

	pastHeaders bool
	weight      int64 // of this request's headers so far
	borrowed    int64 // from the gate's headers
}

// trackConn is the server's ConnState.
func trackConn(nc net.Conn, state http.ConnState) {
	c := nc.(*conn)
	if c.pastHeaders = state == http.StateActive; c.pastHeaders {
		return
	}
	if c.borrowed > 0 {
		c.gate.headers.Release(c.borrowed)
	}
	c.weight, c.borrowed = 0, 0
	if state == http.StateClosed {
		c.read.stop()
		c.write.stop()
		c.gate.connections.Release(1)
	}
}

// Read weighs headers before net/http parses them.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.next(p)
	if c.pastHeaders {
		return n, err
	}
	head, _, _ := bytes.Cut(p[:n], []byte("\r\n\r\n"))
	c.weight += weigh(head)
	if more := c.weight - ownHeaderBytes - c.borrowed; more > 0 {
		if !c.gate.headers.TryAcquire(more) {
			turnAway(c.Conn)
			return 0, net.ErrClosed
		}
		c.borrowed += more
	}
	return n, err
}

func weigh(headers []byte) int64 {
	return int64(len(headers) + headerLineBytes*bytes.Count(headers, []byte("\n")))
}

func (c *conn) next(p []byte) (int, error) {
	if c.unread == nil {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		c.unread = nil
	}
	return n, nil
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
