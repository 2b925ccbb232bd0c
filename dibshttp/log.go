package dibshttp

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/wire"
)

const (
	requestIDHeader   = "X-Request-Id"
	maxRequestIDBytes = 200
)

// requestID returns r's id as a header's value. It returns nil if there is none, or one that is not a short text.
func requestID(r *http.Request) []string {
	id := r.Header[requestIDHeader]
	if len(id) == 0 || len(id[0]) > maxRequestIDBytes || strings.ContainsFunc(id[0], notPrintable) {
		return nil
	}
	return id[:1:1]
}

func notPrintable(c rune) bool { return c < ' ' || c > '~' }

// requestIDAttr returns r's id for a log line, or the zero Attr, which logs nothing.
func requestIDAttr(r *http.Request) slog.Attr {
	if id := requestID(r); id != nil {
		return slog.String("request_id", id[0])
	}
	return slog.Attr{}
}

// logFailure leaves out most failures of an outage, which would flood the log.
func (h *handler) logFailure(r *http.Request, path, reason string, err error) {
	if h.failureLog.Allow() {
		h.log.ErrorContext(r.Context(), "requests are failing", "path", path, "reason", reason, "error", err, requestIDAttr(r))
	}
}

func (h *handler) logRequest(r *http.Request, path string, took time.Duration, err error) {
	var reason slog.Attr
	if err != nil {
		reason = slog.String("reason", wire.ProblemOf(err).Reason)
	}
	h.log.DebugContext(r.Context(), "request", "method", r.Method, "path", path, "took", took, reason, requestIDAttr(r))
}
