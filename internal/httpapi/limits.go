package httpapi

import (
	"net/http"
	"time"
)

// The limits, all far above real use. docs/reference.md states them.
const (
	maxHeaderBytes = 64 << 10 // the request line and headers together
	maxBodyBytes   = 64 << 10
	maxBatchBytes  = 1 << 20
	maxBatchNames  = 1000

	// Each request in hand weighs 1, and 1 more for each loadUnitBytes of its body, so maxLoad bounds memory too.
	maxLoad        = 8192
	loadUnitBytes  = 16 << 10
	maxConnections = 16384

	// Anybody may send headers, and once parsed each line takes about headerLineBytes more than its text. A request has
	// ownHeaderBytes of that to itself, and borrows the rest from what all share.
	headerLineBytes   = 128
	ownHeaderBytes    = 8 << 10
	sharedHeaderBytes = 32 << 20
	laneBytes         = 4 << 10 // a longer request is left to http.Server

	readTimeout  = 10 * time.Second // from a request's first byte to its last
	writeTimeout = 20 * time.Second // from the end of its headers to the end of the reply
	idleTimeout  = 2 * time.Minute  // longer than load balancers keep theirs, so that they close first
)

// limitBody keeps more than limit bytes from being read, and returns the most that the body can hold.
func limitBody(w http.ResponseWriter, r *http.Request, limit int64) (int64, error) {
	switch {
	case r.ContentLength > limit:
		w.Header().Set("Connection", "close") // or net/http would wait for the body before it replies
		return 0, bodyTooLarge(limit)
	case r.ContentLength >= 0:
		return r.ContentLength, nil
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	return limit, nil
}

func bodyTooLarge(limit int64) error {
	p := errTooLarge.because("The body is larger than %d bytes.", limit)
	p.Limit = int(limit)
	return p
}
