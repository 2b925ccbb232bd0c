// Package httpserver runs an [http.Server] whose time and memory no client can take without bound.
package httpserver

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// The limits, all far above real use. docs/reference.md states them.
const (
	maxConnections = 16384
	maxHeaderBytes = 64 << 10 // the request line and headers together

	// Once parsed, a header takes about headerLineBytes more than its text. A request has ownHeaderBytes of that to
	// itself, and borrows the rest from what all share.
	headerLineBytes   = 128
	ownHeaderBytes    = 8 << 10
	sharedHeaderBytes = 32 << 20

	readTimeout  = 10 * time.Second // from a request's first byte to its last
	writeTimeout = 20 * time.Second // from the end of its headers to the end of the reply
)

// DefaultIdleTimeout outlasts the 10 minutes for which load balancers keep a connection. If the server closed first, a
// request could be on its way, and would be lost.
const DefaultIdleTimeout = 11 * time.Minute

// Options configure [Serve].
type Options struct {
	IdleTimeout time.Duration // zero is DefaultIdleTimeout
	Logger      *slog.Logger  // nil is slog.Default()
}

// Serve answers on l until ctx ends. Then it finishes the requests in hand and returns nil.
func Serve(ctx context.Context, l net.Listener, h http.Handler, o Options) error {
	log := cmp.Or(o.Logger, slog.Default())
	server := &http.Server{
		Handler:        h,
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    cmp.Or(o.IdleTimeout, DefaultIdleTimeout),
		ConnState:      trackConn,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(newGate(l, maxConnections, sharedHeaderBytes)) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		log.Warn("closing connections that did not finish", "waited", writeTimeout)
		return server.Close()
	}
	return nil
}
