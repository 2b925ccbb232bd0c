// Package node_test runs the tests of the Node.js example against real servers.
package node_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/pgtest"
)

func TestMain(m *testing.M) {
	defer pgtest.CloseShared()
	m.Run()
}

func TestSignUp(t *testing.T) {
	if _, err := os.Stat("node_modules/pg"); err != nil {
		pgtest.Missing(t, errors.New("the example's packages are not installed: run npm ci in examples/node"))
	}
	server := pgtest.Shared(t)
	schema, err := os.ReadFile("schema.sql")
	must(t, err)
	// The application's role has its own table, and beyond that may only insert tickets.
	must(t, server.Admin("CREATE ROLE web LOGIN"))
	dibs := filepath.Join(t.TempDir(), "dibs")
	run(t, "go", "build", "-C", "../..", "-o", dibs, "./cmd/dibs")
	t.Setenv("DIBS_TOKEN", "the-token-of-the-example")

	for _, where := range []string{"one database", "two databases"} {
		t.Run(where, func(t *testing.T) {
			app := pgtest.URL(t)
			flags := []string{"--db", app}
			if where == "two databases" {
				flags = []string{"--db", pgtest.URL(t), "--app-db", app}
			}
			run(t, dibs, append([]string{"init"}, flags...)...)
			must(t, pgtest.Exec(app, string(schema)+"GRANT ALL ON users TO web; GRANT INSERT (id) ON dibs_tickets TO web"))
			t.Setenv("DATABASE_URL", strings.Replace(app, pgtest.Role+"@", "web@", 1))
			t.Setenv("DIBS_URL", serve(t, dibs, flags))
			run(t, "node", "--test", "accounts.test.js")
		})
	}
}

// serve starts the service, and returns its URL.
func serve(t *testing.T, dibs string, flags []string) string {
	cmd := exec.CommandContext(t.Context(), dibs, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	log, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(log); lines.Scan(); {
		t.Log(lines.Text())
		if _, rest, ok := strings.Cut(lines.Text(), "msg=listening url="); ok {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return strings.Fields(rest)[0]
		}
	}
	t.Fatal("dibs serve ended")
	return ""
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	t.Logf("%s", out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
