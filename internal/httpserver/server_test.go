package httpserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A pipeListener connects in memory, so that the server's timeouts run on synctest's clock.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// dial connects, and sends text in the background.
func (l pipeListener) dial(t *testing.T, text string) net.Conn {
	client, server := net.Pipe()
	t.Cleanup(func() { client.Close() })
	l <- server
	go fmt.Fprint(client, text)
	return client
}

// servePipes serves a handler that reads a body, until stop, which returns what Serve did.
func servePipes(t *testing.T) (l pipeListener, stop func() error) {
	l = make(pipeListener)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		done <- Serve(ctx, l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.ReadAll(r.Body); err != nil {
				w.WriteHeader(http.StatusRequestTimeout)
			}
		}), Options{Logger: slog.New(slog.DiscardHandler)})
	}()
	return l, func() error { cancel(); return <-done }
}

// statusOn returns the status of the next reply, or 0 if the connection ends without one.
func statusOn(conn net.Conn) int {
	r, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer r.Body.Close()
	return r.StatusCode
}

const (
	postHead = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n"
	halfPost = postHead + "\r\n{"
)

func TestSlowClientsAreCutOff(t *testing.T) {
	for name, c := range map[string]struct {
		sent   string
		status int
		after  time.Duration
	}{
		"silent":       {"", 0, readTimeout},
		"slow headers": {postHead, 0, readTimeout},
		"slow body":    {halfPost, 408, readTimeout},
		"idle":         {halfPost + "}", 200, DefaultIdleTimeout},
		"huge headers": {postHead + "X: " + strings.Repeat("x", 2*maxHeaderBytes), 431, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, stop := servePipes(t)
				start, conn := time.Now(), l.dial(t, c.sent)
				status := statusOn(conn)
				_, _ = io.Copy(io.Discard, conn)
				if took := time.Since(start); status != c.status || (took-c.after).Abs() > time.Second {
					t.Errorf("status %d and closed after %v, want %d and %v", status, took, c.status, c.after)
				}
				if err := stop(); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestAClientThatDoesNotReadIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, stop := servePipes(t)
		conn := l.dial(t, halfPost+"}")
		time.Sleep(writeTimeout + time.Second)
		if status := statusOn(conn); status != 0 {
			t.Errorf("the reply, %d, was still waiting", status)
		}
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
}

func TestTheGateRefusesWhatItHasNoRoomFor(t *testing.T) {
	const heavy = 2 * ownHeaderBytes // the gate below has room for one such request
	for name, c := range map[string]struct {
		connections int64
		head        string
	}{
		"connections":  {1, postHead},
		"long headers": {10, postHead + "X: " + strings.Repeat("x", heavy) + "\r\n"},
		"many headers": {10, postHead + strings.Repeat("X:\r\n", heavy/headerLineBytes)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := make(pipeListener)
				server := &http.Server{Handler: http.NotFoundHandler(), ConnState: trackConn}
				defer server.Close()
				go func() { _ = server.Serve(newGate(l, c.connections, heavy)) }()
				whole := c.head + "\r\n{}"

				first := l.dial(t, c.head)
				synctest.Wait()
				if status := statusOn(l.dial(t, whole)); status != 503 {
					t.Errorf("the second client got %d, want 503", status)
				}
				first.Close()
				synctest.Wait()
				third := l.dial(t, whole+whole)
				for range 2 {
					if status := statusOn(third); status != 404 {
						t.Errorf("with room again, a client got %d, want the handler's 404", status)
					}
				}
			})
		})
	}
}
