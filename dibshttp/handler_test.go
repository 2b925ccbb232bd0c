package dibshttp

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func record(h http.Handler, line string, headers ...string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, newRequest(line, headers...))
	return w
}

func TestZeroOptionsServeOnlyLimitedChecksAndTheScript(t *testing.T) {
	h := New(newFixture(t, Options{}).registry, Options{})
	for _, row := range access {
		request := strings.ReplaceAll(row.request, "SPACE", "")
		open := row.guests || request == "GET /dibs-field.js"
		if got := record(h, request).Code; (got == http.StatusOK) != open {
			t.Errorf("%s = %d", request, got)
		}
		if got := record(h, request, withToken).Code; got < 400 && !open {
			t.Errorf("%s with a token = %d", request, got)
		}
	}
	for range 100 * DefaultCheckBurst {
		if record(h, checkAlice).Code == http.StatusTooManyRequests {
			return
		}
	}
	t.Error("checks are not limited")
}

func TestMountsUnderAnyPrefix(t *testing.T) {
	f, mux := newFixture(t, Options{}), http.NewServeMux()
	mux.Handle("/plain/api/", f)
	mux.Handle("/v1/", f)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", f))
	mux.Handle("/slash/", http.StripPrefix("/slash/", f))
	mux.Handle("/teams/{team}/dibs/", f)
	mux.Handle("GET /rest/{path...}", f)
	for target, want := range map[string]int{
		"/plain/api/v1/check?name=bob": 200, "/v1/check?name=bob": 200, "/stripped/v1/check?name=bob": 200,
		"/slash/v1/check?name=bob": 200, "/plain/api/dibs-field.js": 200, "/plain/api/more/v1/check?name=bob": 404,
		"/teams/acme/dibs/v1/check?name=bob": 200, "/rest/dibs-field.js": 200,
	} {
		if got := record(mux, "GET "+target).Code; got != want {
			t.Errorf("%s = %d, want %d", target, got, want)
		}
	}
}

func TestWithoutARegistryItIsAliveAndNotReady(t *testing.T) {
	h := New(nil, Options{Tokens: new(Tokens)})
	for _, row := range access {
		want := http.StatusServiceUnavailable
		if row.needs == "" && row.request != "GET /readyz" {
			want = http.StatusOK
		}
		if got := record(h, row.request, withToken).Code; got != want {
			t.Errorf("%s = %d, want %d", row.request, got, want)
		}
	}
	if got := record(NewCollector(nil).Handler(), "GET /metrics").Body.String(); !strings.Contains(got, "\ndibs_database_up 0") {
		t.Errorf("metrics = %s", got)
	}
}

func TestRepliesAndLogLinesCarryTheRequestID(t *testing.T) {
	f := newFixture(t, Options{})
	var log bytes.Buffer
	f.handler.log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	for _, request := range []string{checkAlice, claimAlice, "GET /healthz", "GET /nothing"} {
		f.call(request, "X-Request-Id: req-1").wantHeader(requestIDHeader, "req-1")
	}
	for _, bad := range []string{strings.Repeat("x", maxRequestIDBytes+1), "a\x1b[2J", "a\u202eb"} {
		f.call(checkAlice, "X-Request-Id: "+bad).want(200, `{}`).wantHeader(requestIDHeader, "")
	}
	if got := log.String(); strings.Count(got, "request_id=") != 3 || strings.Contains(got, "alice") {
		t.Errorf("log = %s, want req-1 for each endpoint, and no name", got)
	}

	f.registry.Close()
	f.call(claimAlice, withToken, "X-Request-Id: req-2").want(503, `{"reason":"unavailable"}`)
	_, failure, _ := strings.Cut(log.String(), "requests are failing")
	if line, _, _ := strings.Cut(failure, "\n"); !strings.HasSuffix(line, "request_id=req-2") {
		t.Errorf("log = %s, want the failure with its id", &log)
	}
}

func TestAClientThatHalfClosesGetsItsAnswer(t *testing.T) {
	f := newFixture(t, Options{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		<-r.Context().Done() // net/http has seen the end of the stream
		f.ServeHTTP(w, r)
	}))
	defer server.Close()
	const body = `{"name":"alice","owner":"1"}`
	for _, request := range []string{"POST /v1/claim", checkAlice + "&owner=1", "GET /v1/lookup?name=alice", "GET /readyz"} {
		conn := must(net.Dial("tcp", server.Listener.Addr().String()))
		defer conn.Close()
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\n%s\r\nContent-Length: %d\r\n\r\n%s", request, withToken, len(body), body)
		if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
			t.Fatal(err)
		}
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil || reply.StatusCode >= 300 {
			t.Fatalf("%s = %v, %v", request, reply, err)
		}
		reply.Body.Close()
	}
}
