package pgtest

import (
	"errors"
	"sync"
	"testing"
)

var (
	started *Server
	shared  = sync.OnceValues(func() (_ *Server, err error) {
		// Autovacuum would take locks and transaction ids at moments that no test chooses.
		started, err = New("fsync=off", "autovacuum=off", "max_connections=300")
		return started, err
	})
)

// Shared returns the one server of a test binary, whose TestMain must call CloseShared.
func Shared(t testing.TB) *Server {
	t.Helper()
	s, err := shared()
	if errors.Is(err, ErrNotInstalled) {
		Missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	return s
}

// URL returns the address of a new, empty database on the shared server.
func URL(t testing.TB) string {
	t.Helper()
	url, err := Shared(t).NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	return url
}

// CloseShared removes the shared server, if a test has started it.
func CloseShared() {
	if started != nil {
		started.Close()
	}
}
