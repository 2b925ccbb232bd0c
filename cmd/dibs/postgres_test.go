package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/pgtest"
)

// One node on PostgreSQL goes through a backup and restore, and then an outage.
func TestOperatingOnPostgreSQL(t *testing.T) {
	t.Parallel()
	pg, err := pgtest.New()
	if errors.Is(err, pgtest.ErrNotInstalled) {
		pgtest.Missing(t, err)
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(err)
	defer pg.Close()
	db, err := pg.NewDatabase()
	check(err)
	const password = "hunter2"
	db = strings.Replace(db, "@", ":"+password+"@", 1)

	dir := t.TempDir()
	var printed strings.Builder
	run := func(status int, args ...string) {
		t.Helper()
		cmd := exec.Command("dibs", append(args, "--db", db)...)
		cmd.Stdin = strings.NewReader("imported\n")
		out, _ := cmd.CombinedOutput()
		printed.Write(out)
		if cmd.ProcessState.ExitCode() != status {
			t.Fatalf("dibs %v: %v, want %d\n%s", args, cmd.ProcessState, status, out)
		}
	}
	wantRun(t, "init --db", 2, "make one with createdb\n", fmt.Sprintf("postgres://%s@127.0.0.1:%d/missing", pgtest.Role, pg.Port))
	run(0, "import", "-", "--dry-run")
	run(2, "check", "alice")
	run(2, "serve", "--listen", "127.0.0.1:0")

	s := serveIn(t, dir, "--db", db, "--lease", "60ms")
	await := func(request, want string) {
		t.Helper()
		for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
			_, text, err := s.call(request, bearer)
			printed.WriteString(text)
			if strings.Contains(text, want) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s = %s %v, want %s", request, text, err, want)
			}
		}
	}
	run(0, "import", "-")
	s.wantTaken(t, "imported")
	run(0, "stats")

	dump := filepath.Join(pg.Dir, "dibs.dump")
	check(pg.Run("pg_dump", "--format=custom", "--table=dibs_*", "--file="+dump, db))
	run(0, "release", "imported", "--force")
	run(0, "claim", "afterwards", "--owner", "1")
	s.wantTaken(t, "afterwards")
	check(pg.Run("pg_restore", "--clean", "--if-exists", "--no-owner", "--dbname="+db, dump))
	await("GET /v1/check?name=imported", `"reason":"taken"`)
	await(`POST /v1/claim {"name":"afterwards","owner":"2"}`, `"changed":true`)

	check(pg.Stop("immediate"))
	await("GET /readyz", `"reason":"unavailable"`)
	await("GET /metrics", "dibs_database_up 0")
	run(2, "check", "alice")

	// A node that starts during the outage waits for its end.
	check(s.terminate())
	before, err := os.ReadFile(s.logPath)
	check(err)
	printed.Write(before)
	s, err = startServer(dir, nil, "--db", db, "--token", "test-token")
	check(err)
	defer s.kill()
	await("GET /healthz", `"ok"`)
	await("GET /readyz", `"reason":"unavailable"`)
	await("GET /v1/check?name=afterwards", `"reason":"unavailable"`)
	check(pg.Start())
	await("GET /readyz", `"ok"`)
	s.wantTaken(t, "afterwards")

	check(s.terminate())
	log, err := os.ReadFile(s.logPath)
	check(err)
	if strings.Contains(printed.String()+string(log), password) {
		t.Errorf("the password shows in:\n%s%s", &printed, log)
	}
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) != 1 {
		t.Errorf("given a token, serve wrote files beside its log: %v", files)
	}
}
