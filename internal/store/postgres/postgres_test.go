package postgres_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
	"github.com/dibs/dibs/internal/store/storetest"
)

func TestMain(m *testing.M) {
	defer pgtest.CloseShared()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opener(t *testing.T, url string) storetest.Opener {
	return func(seed *store.Seed) (store.Store, bool, error) { return postgres.Open(t.Context(), url, seed) }
}

func open(t *testing.T, url string) store.Store {
	t.Helper()
	s, _, err := opener(t, url)(storetest.Seed)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener { return opener(t, pgtest.URL(t)) })
}

func TestSuiteBehindPgBouncer(t *testing.T) {
	server := pgtest.Shared(t)
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			pgtest.Missing(t, fmt.Errorf("PgBouncer is not installed: %w", err))
		}
	}
	port, err := pgtest.FreePort()
	must(t, err)
	config := filepath.Join(server.Dir, "pgbouncer.ini")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`, server.Port, pgtest.Role, port), 0o644))
	bouncer := server.Command(program, config)
	must(t, bouncer.Start())
	defer func() { _, _ = bouncer.Process.Kill(), bouncer.Wait() }()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if c, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			c.Close()
			break
		}
	}
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		return opener(t, strings.Replace(pgtest.URL(t), fmt.Sprint(":", server.Port), fmt.Sprint(":", port), 1))
	})
}

func TestHalfRestoredTablesAreRefused(t *testing.T) {
	url := pgtest.URL(t)
	s := open(t, url)
	before, _, err := s.Read(t.Context(), nil)
	must(t, err)

	must(t, pgtest.Exec(url, "ALTER TABLE dibs_names DROP CONSTRAINT dibs_names_pkey"))
	_, _, readErr := s.Read(t.Context(), []string{"a"})
	_, _, pollErr := s.Poll(t.Context(), 1)
	writeErr := s.Write(t.Context(), func(store.Tx) error { return nil })
	viewErr := s.View(t.Context(), func(store.View) error { return nil })
	for _, err := range []error{readErr, pollErr, writeErr, viewErr} {
		if err == nil || !strings.Contains(err.Error(), "restore") {
			t.Errorf("without the primary key: %v", err)
		}
	}

	must(t, pgtest.Exec(url, "ALTER TABLE dibs_names ADD PRIMARY KEY (key)"))
	after, _, err := s.Read(t.Context(), nil)
	if must(t, err); after.Layout == before.Layout {
		t.Error("the new primary key went unnoticed")
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	url := pgtest.URL(t)
	running := open(t, url)
	must(t, pgtest.Exec(url, "UPDATE dibs_meta SET version = 99"))
	_, _, openErr := opener(t, url)(storetest.Seed)
	for _, err := range []error{openErr, running.Write(t.Context(), func(store.Tx) error { return nil })} {
		if err == nil || !strings.Contains(err.Error(), "newer dibs") {
			t.Errorf("got %v", err)
		}
	}
}

func TestStoppedWriterDoesNotBlockOthers(t *testing.T) {
	url := pgtest.URL(t)
	stopped, other := open(t, url), open(t, url)
	err := stopped.Write(t.Context(), func(store.Tx) error {
		must(t, other.Write(t.Context(), func(store.Tx) error { return nil }))
		return nil
	})
	if err == nil {
		t.Error("the stopped writer committed after it had lost the lock")
	}
}

func TestErrorsKeepThePassword(t *testing.T) {
	port := pgtest.Shared(t).Port
	for _, format := range []string{
		"postgres://app:s3cret@127.0.0.1:%d/nowhere", "postgres://app:s3cret%%zz@127.0.0.1:%d/x",
		"postgres://app:12/s3cret@127.0.0.1:%d/x", "postgres://app:s3cret@127.0.0.1:%d/x?sslmode=wrong",
		"postgres://app@127.0.0.1:%d/x?password=s3cret&pool_max_conns=no",
	} {
		_, _, err := opener(t, fmt.Sprintf(format, port))(nil)
		if err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", format, err)
		}
	}
}
