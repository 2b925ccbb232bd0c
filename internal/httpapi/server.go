package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Serve answers on l, within the limits on headers, time and connections, until ctx ends. Then it finishes the requests
// in hand and returns nil.
func Serve(ctx context.Context, l net.Listener, h http.Handler, log *slog.Logger) error {
	gate := &gate{Listener: l, room: maxConnections}
	server := &http.Server{
		Handler:        h,
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ConnState:      gate.track,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(gate) }()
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

// A gate turns away the connections for which there is no room, where netutil.LimitListener would leave them waiting.
type gate struct {
	net.Listener
	room int64
	open atomic.Int64
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil || g.open.Load() < g.room {
			return conn, err
		}
		body, _ := json.Marshal(errOverloaded)
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second)) // a new socket's buffer is empty, so this does not block
		fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"+
			"Content-Type: %s\r\nContent-Length: %d\r\n\r\n%s", problemType[0], len(body), body)
		conn.Close()
	}
}

func (g *gate) track(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		g.open.Add(1)
	case http.StateClosed, http.StateHijacked:
		g.open.Add(-1)
	}
}
