package mysqltest

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/dibs/dibs/internal/pgtest"
)

var shared struct {
	sync.Mutex
	server *Server
}

// Shared returns the one server of a test binary, whose TestMain must call CloseShared.
func Shared(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = start(t, "--skip-log-bin", "--max-connections=300")
	}
	return shared.server
}

// Private returns a server that ends with the test.
func Private(t testing.TB, options ...string) *Server {
	t.Helper()
	s := start(t, options...)
	t.Cleanup(s.Close)
	return s
}

func start(t testing.TB, options ...string) *Server {
	t.Helper()
	s, err := New(options...)
	switch {
	case errors.Is(err, ErrNotInstalled):
		pgtest.Missing(t, err)
	case err != nil:
		t.Fatal(err)
	}
	return s
}

// URL returns the address of a new, empty database on the shared server.
func URL(t testing.TB) string {
	t.Helper()
	address, err := Shared(t).NewDatabase()
	if err != nil {
		t.Fatalf("cannot make a database: %v", err)
	}
	return address
}

// CloseShared removes the shared server, if a test has started it.
func CloseShared() {
	if shared.server != nil {
		shared.server.Close()
	}
}

// PrivateGroup returns a group that ends with the test. That takes minutes and MySQL, so the test is skipped unless
// DIBS_TEST_GROUP is set.
func PrivateGroup(t testing.TB) *Group {
	t.Helper()
	if os.Getenv("DIBS_TEST_GROUP") == "" {
		t.Skip("set DIBS_TEST_GROUP=1 to run on three MySQL servers")
	}
	g, err := NewGroup()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}
