//go:build linux

package faulttest

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// link is a TCP proxy on loopback, in front of a server, that can be made to misbehave.
type link struct {
	listener net.Listener
	target   atomic.Int64 // the server's port, or zero while it has none
	delay    atomic.Int64 // of what the server sends, in nanoseconds
	delayed  atomic.Int64 // how many pieces were held back

	mu      sync.Mutex
	wires   map[*wire]bool
	hangNew bool
}

// wire is one connection through a link.
type wire struct {
	client, server net.Conn
	hanging        atomic.Bool // nothing passes, not even the news that one end has closed
	severed        atomic.Bool
	listening      atomic.Bool // for notifications
}

func newLink(t *testing.T, target int) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &link{listener: listener, wires: map[*wire]bool{}}
	l.target.Store(int64(target))
	t.Cleanup(l.close)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(client)
		}
	}()
	return l
}

func (l *link) port() int { return l.listener.Addr().(*net.TCPAddr).Port }

func (l *link) close() {
	l.listener.Close()
	l.cut()
}

func (l *link) carry(client net.Conn) {
	target := l.target.Load()
	if target == 0 {
		client.Close()
		return
	}
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", target))
	if err != nil {
		client.Close()
		return
	}
	w := &wire{client: client, server: server}
	l.mu.Lock()
	l.wires[w] = true
	w.hanging.Store(l.hangNew)
	l.mu.Unlock()

	go l.pump(w, server, client, new(atomic.Int64))
	l.pump(w, client, server, &l.delay)
	l.mu.Lock()
	delete(l.wires, w)
	l.mu.Unlock()
}

// pump copies one way, and delays each piece from its own arrival, as a long cable would.
func (l *link) pump(w *wire, to, from net.Conn, delay *atomic.Int64) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			pieces <- piece{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(delay.Load()))}
			if err != nil {
				return
			}
		}
	}()
	for p := range pieces {
		if from == w.client && bytes.Contains(p.data, []byte("LISTEN ")) {
			w.listening.Store(true)
		}
		if wait := time.Until(p.due); wait > 0 && !w.severed.Load() {
			l.delayed.Add(1)
			time.Sleep(wait)
		}
		for w.hanging.Load() && !w.severed.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if _, err := to.Write(p.data); err != nil {
			w.sever()
		}
	}
	w.sever()
}

func (w *wire) sever() {
	w.severed.Store(true)
	w.client.Close()
	w.server.Close()
}

// each calls fn with every open connection, and counts them.
func (l *link) each(fn func(*wire)) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w := range l.wires {
		fn(w)
	}
	return len(l.wires)
}

// cut closes every connection, and loses what is on its way.
func (l *link) cut() int { return l.each((*wire).sever) }

// hang stops the open connections, or lets them go on with what they had held back.
func (l *link) hang(on bool) int { return l.each(func(w *wire) { w.hanging.Store(on) }) }

// hangListeners stops the connections that wait for notifications, and counts them.
func (l *link) hangListeners() (count int) {
	l.each(func(w *wire) {
		if w.listening.Load() {
			w.hanging.Store(true)
			count++
		}
	})
	return count
}

// hangNewcomers says whether new connections hang from their start.
func (l *link) hangNewcomers(on bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangNew = on
}

// carries reports whether the database knows one of the link's connections by this client port.
func (l *link) carries(port int) (found bool) {
	l.each(func(w *wire) { found = found || w.server.LocalAddr().(*net.TCPAddr).Port == port })
	return found
}
