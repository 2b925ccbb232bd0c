package dibshttp

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"

	"github.com/dibs/dibs/internal/wire"
)

// Header values that every reply shares. net/http copies them before it writes.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{wire.ProblemType}
	noStore     = []string{"no-store"}
)

// unchunkedBytes is the size up to which net/http finds a reply's length by itself.
const unchunkedBytes = 2048

var buffers = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, 1024)) }}

func getBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func putBuffer(b *bytes.Buffer) {
	if b.Cap() <= 256<<10 { // one huge request must not pin its memory
		b.Reset()
		buffers.Put(b)
	}
}

func send(w http.ResponseWriter, status int, contentType []string, body []byte) {
	h := w.Header()
	h["Content-Type"] = contentType
	h["Cache-Control"] = noStore
	if len(body) > unchunkedBytes {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has gone, and there is nobody to tell
}

func reply(w http.ResponseWriter, status int, contentType []string, v any) error {
	b := getBuffer()
	defer putBuffer(b)
	if err := json.NewEncoder(b).Encode(v); err != nil {
		return err
	}
	send(w, status, contentType, b.Bytes())
	return nil
}

// answer replies with v, unless there is an error.
func (c *call) answer(v any, err error) error {
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, jsonType, v)
}

// fail replies with the problem for err. The cause of a failure on our side goes to the log alone: it may describe the
// database.
func (h *handler) fail(w http.ResponseWriter, r *http.Request, path string, err error) {
	p := wire.ProblemOf(err)
	h.options.Collector.problems.WithLabelValues(p.Reason).Inc()
	if p.Status >= http.StatusInternalServerError && p != errStarting {
		h.logFailure(r, path, p.Reason, err)
	}
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	_ = reply(w, p.Status, problemType, p) // a Problem always encodes
}

var errStarting = wire.ErrUnavailable.Because("The service has not opened its database yet. Nothing was changed.")
