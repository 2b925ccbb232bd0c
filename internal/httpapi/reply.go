package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
)

// Header values that every reply shares. net/http copies them before it writes.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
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

func replyOK(w http.ResponseWriter, v any) error { return reply(w, http.StatusOK, jsonType, v) }
