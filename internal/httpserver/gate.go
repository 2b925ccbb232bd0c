package httpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dibs/dibs/internal/wire"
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
			return &conn{Conn: raw, gate: g}, nil
		}
		turnAway(raw)
	}
}

func turnAway(raw net.Conn) {
	body, _ := json.Marshal(wire.ErrOverloaded)
	_ = raw.SetWriteDeadline(time.Now().Add(time.Second)) // never reached by a new socket, whose buffer is empty
	fmt.Fprintf(raw, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"+
		"Content-Type: %s\r\nContent-Length: %d\r\n\r\n%s", wire.ProblemType, len(body), body)
	raw.Close()
}

// A conn is a connection that a gate let in. net/http never overlaps a Read with another, or with a change of state.
type conn struct {
	net.Conn
	gate *gate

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
		c.gate.connections.Release(1)
	}
}

// Read weighs headers before net/http parses them.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.pastHeaders {
		return n, err
	}
	head, _, _ := bytes.Cut(p[:n], []byte("\r\n\r\n"))
	c.weight += int64(len(head) + headerLineBytes*bytes.Count(head, []byte("\n")))
	if more := c.weight - ownHeaderBytes - c.borrowed; more > 0 {
		if !c.gate.headers.TryAcquire(more) {
			turnAway(c.Conn)
			return 0, net.ErrClosed
		}
		c.borrowed += more
	}
	return n, err
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
