package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"
)

// lanes is a listener that answers checks, holds and claims itself, for as long as a connection sends nothing else. What
// http.Server does around each request costs many times a check. The handler, and so every guard, is the same. At the
// first read that is not one whole, plain request, the connection goes to http.Server for good, with those bytes unread.
//
// A lane does not notice a client that leaves while it waits. It takes only requests that time out in seconds.
type lanes struct {
	*gate
	handler  http.Handler
	log      *slog.Logger
	handover chan accepted
	closing  context.Context
	close    context.CancelFunc
	running  sync.WaitGroup
}

type accepted struct {
	conn net.Conn
	err  error
}

func newLanes(g *gate, h http.Handler, log *slog.Logger) *lanes {
	l := &lanes{gate: g, handler: h, log: log, handover: make(chan accepted)}
	l.closing, l.close = context.WithCancel(context.Background())
	l.running.Go(func() {
		for {
			c, err := g.Accept()
			if err == nil {
				l.running.Go(func() { l.serve(c.(*conn)) })
			} else if !l.pass(accepted{err: err}) { // http.Server knows which errors pass, and how long to wait
				return
			}
		}
	})
	return l
}

func (l *lanes) pass(a accepted) bool {
	select {
	case l.handover <- a:
		return true
	case <-l.closing.Done():
		return false
	}
}

func (l *lanes) Accept() (net.Conn, error) {
	select {
	case a := <-l.handover:
		return a.conn, a.err
	case <-l.closing.Done():
		return nil, net.ErrClosed
	}
}

// Close also ends each lane, once it has answered the request in hand.
func (l *lanes) Close() error {
	l.close()
	return l.gate.Close()
}

func (l *lanes) serve(c *conn) {
	if c.unread = l.answer(c); len(c.unread) == 0 || !l.pass(accepted{conn: c}) {
		c.Close()
		trackConn(c, http.StateClosed)
	}
}

// answer returns the bytes that it could not answer, or none if the connection is over.
func (l *lanes) answer(c *conn) []byte {
	defer func() {
		if cause := recover(); cause != nil {
			l.log.Error("panic in a handler", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	defer context.AfterFunc(l.closing, func() { _ = c.SetReadDeadline(time.Unix(1, 0)) })()

	requests := laneReader{peer: c.RemoteAddr().String()}
	w := laneWriter{header: http.Header{}}
	room := make([]byte, laneBytes)
	_ = c.SetReadDeadline(time.Now().Add(readTimeout))
	for l.closing.Err() == nil { // after the deadline is set, which could undo the one above
		n, _ := io.ReadAtLeast(c.Conn, room, 1)
		r := requests.read(room[:n])
		if r == nil {
			return room[:n]
		}
		w.begin()
		l.handler.ServeHTTP(&w, r)
		now := time.Now()
		_ = c.SetWriteDeadline(now.Add(writeTimeout))
		if w.finish(c, now) != nil {
			break
		}
		_ = c.SetReadDeadline(now.Add(idleTimeout))
	}
	return nil
}

// A laneReader leaves the parsing to net/http, and skips it while a client changes nothing but a check's query.
type laneReader struct {
	peer  string
	check *http.Request // the last one
	rest  []byte        // of check, after its query
}

// read returns nil unless text is a request for a lane. The request is valid until the next call.
func (l *laneReader) read(text []byte) *http.Request {
	if bytes.HasPrefix(text, []byte("POST /v1/claim ")) || bytes.HasPrefix(text, []byte("POST /v1/hold ")) {
		return l.parse(text)
	}
	target, isCheck := bytes.CutPrefix(text, []byte("GET "+checkPath+"?"))
	query, rest, _ := bytes.Cut(target, []byte(" "))
	if !isCheck || len(query) == 0 || bytes.ContainsFunc(query, func(c rune) bool { return c < ' ' || c > '~' }) {
		return nil
	}
	if l.check == nil || l.check.ContentLength > 0 || !bytes.Equal(rest, l.rest) {
		l.check, l.rest = l.parse(text), append(l.rest[:0], rest...)
		return l.check
	}
	l.check.RequestURI = string(text[len("GET ") : len(text)-len(rest)-1])
	l.check.URL.RawQuery = l.check.RequestURI[len(checkPath+"?"):]
	return l.check
}

var laneBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, laneBytes) }}

// parse returns nil unless text is exactly one request, and for all that http.Server would refuse or treat specially.
func (l *laneReader) parse(text []byte) *http.Request {
	if weigh(text) > ownHeaderBytes {
		return nil
	}
	buffer := laneBuffers.Get().(*bufio.Reader)
	defer laneBuffers.Put(buffer)
	buffer.Reset(bytes.NewReader(text))
	r, err := http.ReadRequest(buffer)
	if err != nil || r.ContentLength != int64(buffer.Buffered()) || r.Proto != "HTTP/1.1" || r.Close {
		return nil
	}
	const hostBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]"
	if r.Host == "" || strings.Trim(r.Host, hostBytes) != "" {
		return nil
	}
	for key := range r.Header {
		if key == "Expect" || strings.Contains(key, " ") {
			return nil
		}
	}
	if r.RemoteAddr = l.peer; r.ContentLength > 0 {
		r.Body = io.NopCloser(bytes.NewReader(text[len(text)-buffer.Buffered():]))
	}
	return r
}

// A laneWriter gathers a reply, to send it in one piece.
type laneWriter struct {
	header http.Header
	status int
	body   *bytes.Buffer

	date   []byte
	dateAt int64
}

func (w *laneWriter) Header() http.Header         { return w.header }
func (w *laneWriter) WriteHeader(status int)      { w.status = status }
func (w *laneWriter) Write(b []byte) (int, error) { return w.body.Write(b) }

func (w *laneWriter) begin() {
	clear(w.header)
	w.status, w.body = http.StatusOK, getBuffer()
}

func (w *laneWriter) finish(c net.Conn, now time.Time) error {
	if now.Unix() != w.dateAt {
		w.date, w.dateAt = now.UTC().AppendFormat(w.date[:0], http.TimeFormat), now.Unix()
	}
	out := getBuffer()
	head := strconv.AppendInt(append(out.AvailableBuffer(), "HTTP/1.1 "...), int64(w.status), 10)
	head = append(append(head, ' '), http.StatusText(w.status)...)
	head = append(append(head, "\r\nDate: "...), w.date...)
	head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), int64(w.body.Len()), 10)
	out.Write(append(head, "\r\n"...))
	delete(w.header, "Content-Length")
	_ = w.header.Write(out) // a Buffer takes all
	out.WriteString("\r\n")
	out.Write(w.body.Bytes())
	_, err := c.Write(out.Bytes())
	putBuffer(out)
	putBuffer(w.body)
	w.body = nil
	return err
}
