package httpapi

import (
	"context"
	"log/slog"
	"net"
	"net/http"
)

// Serve answers on l, within the limits on headers, time and connections, until ctx ends. Then it finishes the requests
// in hand and returns nil.
func Serve(ctx context.Context, l net.Listener, h http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:        h,
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ConnState:      trackConn,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	lanes := newLanes(newGate(l, maxConnections, sharedHeaderBytes), h, log)
	defer lanes.running.Wait() // server.Serve closes its listener, however it ends
	go func() { failed <- server.Serve(lanes) }()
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
