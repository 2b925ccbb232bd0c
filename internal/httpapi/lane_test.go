package httpapi

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const (
	checkLine = "GET /v1/check?name=ann HTTP/1.1\r\n"
	checkHead = checkLine + "Host: x\r\n"
	oneCheck  = checkHead + "\r\n"
	claimHead = "POST /v1/claim HTTP/1.1\r\nHost: x\r\n"
	oneClaim  = claimHead + "Content-Length: 2\r\n\r\n{}"
)

// echo replies with all that a handler can learn of a request.
func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	switch r.URL.RawQuery {
	case "panic":
		panic("on request")
	case "slow":
		time.Sleep(time.Second)
	case "long":
		body = make([]byte, 2*unchunkedBytes)
	}
	send(w, http.StatusTeapot, jsonType,
		fmt.Appendln(nil, r.Method, r.RequestURI, r.URL, r.URL.RawQuery, r.Proto, r.Host, r.RemoteAddr, r.Header, body, err))
}

func serveLanes(t *testing.T, h http.HandlerFunc) (l pipeListener, stop func()) {
	l = make(pipeListener)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- Serve(ctx, l, h, slog.New(slog.DiscardHandler)) }()
	return l, func() {
		if cancel(); <-done != nil {
			t.Error("Serve failed")
		}
	}
}

// converse sends each piece once the server has dealt with the last, and returns the replies.
func converse(l pipeListener, pieces ...string) (replies []string) {
	client, server := net.Pipe()
	l <- server
	done := make(chan struct{})
	go func() {
		defer close(done)
		for reader := bufio.NewReader(client); ; {
			r, err := http.ReadResponse(reader, nil)
			if err != nil {
				return
			}
			body, err := io.ReadAll(r.Body)
			r.Body.Close()
			replies = append(replies, fmt.Sprintln(r.Proto, r.Status, r.Header, r.Close, string(body), err))
		}
	}()
	for _, piece := range pieces {
		go fmt.Fprint(client, piece)
		synctest.Wait()
	}
	client.Close()
	<-done
	return replies
}

// FuzzLanesAnswerAsNetHTTP sends the same bytes to both. The check before them gives the lane a request to reuse.
func FuzzLanesAnswerAsNetHTTP(f *testing.F) {
	for _, text := range []string{
		oneCheck, oneCheck + oneCheck, oneCheck + "GET", checkHead, halfPost + "}", "\r\n" + oneCheck,
		checkLine + "\r\n", checkLine + "Host: a b\r\n\r\n", checkHead + "Host: y\r\n\r\n", checkLine + "Host: x\n\n",
		checkHead + "Authorization: Bearer a\r\nauthorization:b\r\n\r\n", checkHead + "A: b\r\n c\r\n\r\n",
		checkHead + "Connection: close\r\n\r\n", checkHead + "Expect: more\r\n\r\n", checkHead + "A: \x00\r\n\r\n",
		checkHead + fmt.Sprintf("Content-Length: %d\r\n\r\n", len(oneCheck)), checkHead + "Content-Length : 5\r\n\r\n",
		checkHead + "Content-Length: 0\r\n\r\n", checkHead + "Transfer-Encoding: chunked\r\n\r\n",
		checkHead + "A: " + strings.Repeat("x", laneBytes) + "\r\n\r\n",
		checkHead + "Content-Length: 2\r\n\r\n{}", oneClaim, oneClaim + oneCheck, oneClaim + "\r\n", oneClaim[:len(oneClaim)-1],
		claimHead + "\r\n", claimHead + "Content-Length: 1\r\n" + oneClaim[len(claimHead):],
		claimHead + "Expect: 100-continue\r\n" + oneClaim[len(claimHead):],
		claimHead + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
		strings.Replace(oneCheck, "1.1", "1.0", 1), strings.Replace(oneCheck, "GET", "HEAD", 1),
	} {
		f.Add(text)
	}
	for _, query := range []string{"", "?", "name=bob#x", "name=%zz", "a b", "a\tb", "a\r\nb", "a\x7f", "é\xff", "long", "panic"} {
		f.Add(strings.Replace(oneCheck, "name=ann", query, 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "slow") {
			t.Skip()
		}
		synctest.Test(t, func(t *testing.T) {
			plain := make(pipeListener)
			server := &http.Server{Handler: http.HandlerFunc(echo), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}
			go func() { _ = server.Serve(plain) }()
			l, stop := serveLanes(t, echo)
			pieces := []string{oneCheck, text, text, oneCheck}
			got, want := converse(l, pieces...), converse(plain, pieces...)
			if len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%q:\n got %q\nwant %q", text, got, want)
			}
			stop()
			server.Close()
			time.Sleep(time.Minute) // net/http lingers after a refusal
		})
	})
}

func TestALaneLastsUntilAnotherRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []bool
		l, stop := serveLanes(t, func(w http.ResponseWriter, _ *http.Request) {
			_, inLane := w.(*laneWriter)
			got = append(got, inLane)
		})
		converse(l, oneCheck, oneClaim, oneCheck, checkHead+"Origin: y\r\n\r\n", halfPost+"}", oneCheck)
		if stop(); !slices.Equal(got, []bool{true, true, true, true, false, false}) {
			t.Errorf("in a lane: %v", got)
		}
	})
}

func TestLanesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, stop := serveLanes(t, echo)
		closesAfter := func(what string, conn net.Conn, status int, want time.Duration) {
			start, got := time.Now(), statusOn(conn)
			if _, _ = io.Copy(io.Discard, conn); got != status || time.Since(start) != want {
				t.Errorf("%s: status %d and closed after %v, want %d and %v", what, got, time.Since(start), status, want)
			}
		}
		closesAfter("idle", l.dial(t, oneCheck), http.StatusTeapot, idleTimeout)

		deaf := l.dial(t, oneCheck)
		time.Sleep(writeTimeout + time.Second)
		closesAfter("a client that does not read", deaf, 0, 0)

		idle, busy := l.dial(t, oneCheck), l.dial(t, strings.Replace(oneCheck, "name=ann", "slow", 1))
		statusOn(idle)
		synctest.Wait()
		go stop()
		closesAfter("idle at the shutdown", idle, 0, 0)
		closesAfter("in hand at the shutdown", busy, http.StatusTeapot, time.Second)
	})
}
