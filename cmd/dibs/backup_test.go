package main

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/pgtest"
)

// operator types commands into a shell, in one folder.
type operator struct {
	t   *testing.T
	dir string
	env []string
}

func newOperator(t *testing.T, programs ...string) *operator {
	for _, program := range append(programs, "sh") {
		if _, err := exec.LookPath(program); err != nil {
			pgtest.Missing(t, err)
		}
	}
	return &operator{t: t, dir: t.TempDir(), env: os.Environ()}
}

func (o *operator) run(command string, succeeds bool) {
	o.t.Helper()
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = o.dir, o.env
	if out, err := cmd.CombinedOutput(); (err == nil) != succeeds {
		o.t.Fatalf("%s: %v\n%s", command, err, out)
	}
}

// manual returns the commands under a heading of docs/operations.md.
func (o *operator) manual(heading string) []string {
	_, section, _ := strings.Cut(readPage(o.t, filepath.Join(checkout, "docs", "operations.md")), "\n### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	return codeBlocks(o.t, section, "sh")
}

// wantClaim repeats a claim while the node answers 503, as a client would.
func (o *operator) wantClaim(s *server, name, owner string, want int) {
	o.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		status, err := s.claim(name, owner)
		if status == want {
			return
		}
		if status != http.StatusServiceUnavailable || time.Now().After(deadline) {
			o.t.Fatalf("claim of %s by %s = %d %v, want %d", name, owner, status, err, want)
		}
	}
}

func (o *operator) backUpAndRestore(s *server, backup, restore, file string) {
	o.run(backup, true)
	o.wantClaim(s, "before", "1", http.StatusCreated)
	o.run(backup, true)
	o.wantClaim(s, "afterwards", "2", http.StatusCreated)

	o.run(strings.ReplaceAll(restore, file, "mistyped"), false)
	o.run(": > empty", true)
	o.run(strings.ReplaceAll(restore, file, "empty"), false)
	o.wantClaim(s, "afterwards", "3", http.StatusConflict)

	o.run(restore, true)
	o.wantClaim(s, "afterwards", "3", http.StatusCreated)
	s.wantTaken(o.t, "before")
	o.run("dibs verify", true)
}

func TestTheManualsBackupOfSQLite(t *testing.T) {
	t.Parallel()
	o := newOperator(t, "sqlite3")
	commands := o.manual("SQLite")
	o.backUpAndRestore(serveIn(t, o.dir), commands[0], commands[1], "backup.db")
}

func TestTheManualsBackupOfPostgreSQL(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	pg, err := pgtest.New()
	if errors.Is(err, pgtest.ErrNotInstalled) {
		pgtest.Missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	defer pg.Close()
	o.env = append(o.env, "SCHEMA=names", "PATH="+pg.Bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	useNewDatabase := func() string {
		url, err := pg.NewDatabase()
		if err != nil {
			t.Fatal(err)
		}
		separator := "?"
		if strings.Contains(url, "?") {
			separator = "&"
		}
		db := url + separator + "search_path=names&pool_max_conns=4"
		o.env = append(o.env, "PGURL="+url, "DIBS_DB="+db)
		o.run(`psql -c 'CREATE SCHEMA names' "$PGURL"`, true)
		return db
	}
	commands := o.manual("PostgreSQL")
	o.backUpAndRestore(serveIn(t, o.dir, "--db", useNewDatabase()), commands[0], commands[1], "dibs.dump")

	useNewDatabase()
	o.run(commands[2], true)
	o.run("dibs lookup before", true)
}
