package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/pgtest"
)

// expectRun runs a command line, and wants its exit status and a part of what it prints.
func expectRun(t *testing.T, db, line string, status int, want string) {
	t.Helper()
	var out bytes.Buffer
	got := run(t.Context(), append(strings.Fields(line), "--db", db), strings.NewReader(""), &out, &out)
	if got != status || !strings.Contains(out.String(), want) {
		t.Fatalf("dibs %s: exit %d, want %d and %q\n%s", line, got, status, want, &out)
	}
}

const attachUsers = `attach --table shop."Users" --column Login --id-column id`

func TestAttachVerifyDetach(t *testing.T) {
	t.Parallel()
	server, err := pgtest.New("fsync=off")
	if errors.Is(err, pgtest.ErrNotInstalled) {
		pgtest.Missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	db, err := server.NewDatabase()
	application := func(statements string) {
		t.Helper()
		if err := errors.Join(err, pgtest.Exec(db, statements)); err != nil {
			t.Fatal(err)
		}
	}
	application(`CREATE SCHEMA shop; CREATE TABLE shop."Users" (id serial PRIMARY KEY, "Login" text);
		INSERT INTO shop."Users" ("Login") VALUES ('Sam'), ('sam'), (NULL)`)

	expectRun(t, db, "attach --table users", 2, "required flag")
	expectRun(t, db, "attach --table shop.Users --column Login --id-column id", 2, "there is no table")
	expectRun(t, db, attachUsers+" --dry-run", 0, `ALTER TABLE shop."Users" ENABLE ALWAYS TRIGGER dibs_truncate;`)
	expectRun(t, db, "verify", 2, "no dibs database")
	expectRun(t, db, "detach", 2, "no dibs database")

	expectRun(t, db, attachUsers, 0, "created a new database")
	expectRun(t, db, attachUsers+" --json", 0, `"rows":3,"skipped":1,"added":0,"removed":0,"collisions":1}`)
	application(`INSERT INTO shop."Users" ("Login") VALUES ('carol')`)
	expectRun(t, db, "check carol", 1, "taken")
	expectRun(t, db, "verify", 0, "collision\tsam\tSam (owner 1)\tsam (owner 2)\t")
	application(`INSERT INTO shop."Users" ("Login") VALUES (e'd\x1bave'); DELETE FROM dibs_inbox WHERE seq > 0`)
	expectRun(t, db, "verify", 1, `"d\x1bave" (owner 5)`)
	expectRun(t, db, "verify --json", 1, `"differences":1`)

	application("CREATE TABLE members (id int PRIMARY KEY, team int, handle text); INSERT INTO members VALUES (1, 7, 'sam')")
	const attachMembers = "attach --table members --column handle --id-column id --owner-prefix member: "
	expectRun(t, db, "space add handles --scoped", 0, "handles")
	expectRun(t, db, attachMembers+"--space handles --scope 7 --scope-column team", 2, "either a scope or")
	expectRun(t, db, attachMembers+"--space handles --scope-column team", 0, "1 added")
	expectRun(t, db, "lookup sam --space handles --scope 7", 0, "member:1")
	expectRun(t, db, "detach --table members", 0, "detached public.members; names kept as claims: 1")
	expectRun(t, db, "detach --table members", 0, "members was not attached")

	expectRun(t, db, "detach", 0, `detached shop."Users"; names kept as claims: 4`)
	expectRun(t, db, "detach", 0, "no table was attached")
	expectRun(t, db, "release carol --owner 4", 0, "carol")
	expectRun(t, db, "verify --recount", 0, "differences: 0, names: 4, snapshot: none")
}

func TestAttachOnSQLiteCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	expectRun(t, filepath.Join(dir, "dibs.db"), attachUsers, 2, "needs PostgreSQL")
	expectRun(t, "mysql://app@127.0.0.1/shop", attachUsers, 2, "`dibs import --from`")
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Fatalf("found %v, %v", files, err)
	}
}
