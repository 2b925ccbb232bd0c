package dibs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/pgtest"
)

// neverAvailable waits for a node to report damage, or else to say that a name is taken. An audit in the middle of a
// restore finds damage too, which the node reports until the next one.
func (n node) neverAvailable(name string, damaged bool) {
	n.t.Helper()
	eventually(n.t, "the node's lasting answer", func() bool {
		_, _ = n.index.Latest(n.t.Context()) // another program's write waits for no lease
		res, err := n.Check(n.t.Context(), name)
		switch {
		case errors.Is(err, ErrDamaged):
			return damaged
		case errors.Is(err, ErrUnavailable):
			return false
		case err != nil || res.Available || damaged:
			n.t.Fatalf("%+v, %v", res, err)
		}
		return true
	})
}

func TestAfterAnotherProgramsWrites(t *testing.T) {
	const tables = "dibs_meta, dibs_names, dibs_members, dibs_history, dibs_log, dibs_state, dibs_tickets"
	server := pgtest.Shared(t)
	old := openReal(t, Config{DB: pgtest.URL(t), Create: true, Lease: shortLease})
	old.claim("robin", "a")
	dump := filepath.Join(server.Dir, "robin.dump")
	must(t, server.Run("pg_dump", "-Fc", "-f", dump, old.config.DB))

	for name, c := range map[string]struct {
		sql     string
		restore []string
		damaged bool
	}{
		"a restore":                      {restore: []string{"--clean"}},
		"a restore of the data":          {sql: "TRUNCATE " + tables, restore: []string{"--data-only"}},
		"a restore into the new tables":  {restore: []string{}, damaged: true},
		"a restore, and then a TRUNCATE": {restore: []string{"--clean"}, damaged: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := pgtest.URL(t)
			n := openReal(t, Config{DB: db, Create: true, Lease: shortLease})
			n.expect(true, "robin")
			if c.sql != "" {
				// Of a deadlock with a poll, the poll is then the one to fail.
				must(t, pgtest.Exec(strings.Replace(db, pgtest.Role+"@", "postgres@", 1), "SET deadlock_timeout = '1min'; "+c.sql))
			}
			_ = server.Run("pg_restore", append(c.restore, "-d", db, dump)...) // which complains of tables that exist
			truncated := strings.Contains(name, "TRUNCATE")
			if truncated {
				n.neverAvailable("robin", false)
				must(t, pgtest.Exec(db, "TRUNCATE dibs_names"))
			}
			n.neverAvailable("robin", c.damaged)
			if !c.damaged {
				n.expectWhole()
				return
			}
			is(t, errOf(n.Claim(t.Context(), ClaimRequest{Name: "robin", Owner: "b"})), ErrDamaged)
			is(t, errOf(Open(t.Context(), Config{DB: db})), ErrDamaged)
			tool := openReal(t, Config{DB: db, NoFilter: true})
			is(t, errOf(tool.ApplyRules(t.Context(), "gmail", ApplyOptions{})), ErrDamaged)
			if sum, err := tool.Verify(t.Context(), VerifyOptions{}); err != nil || sum.Differences != 1 {
				t.Fatalf("%+v, %v", sum, err)
			}
			must(t, errOf(tool.Verify(t.Context(), VerifyOptions{Recount: true})))
			n.expect(truncated, "robin")
			n.expectWhole()
		})
	}
}

func TestARowDeletedFromSQLiteByHand(t *testing.T) {
	db := sqlitePath(t)
	n := openReal(t, Config{DB: db, NoFilter: true, Lease: shortLease})
	n.load("id,username\n1,robin\n2,Sam\n3,sam", ImportOptions{})
	must(t, errOf(connectApp(t, db).Exec("DELETE FROM dibs_names WHERE owner = '1'; DELETE FROM dibs_members")))
	is(t, errOf(n.ApplyRules(t.Context(), "gmail", ApplyOptions{})), ErrDamaged)
	var kinds []string
	must(t, errOf(n.Verify(t.Context(), VerifyOptions{Report: func(f Finding) { kinds = append(kinds, f.Kind) }})))
	if strings.Join(kinds, " ") != "members count" {
		t.Errorf("verify found %q", kinds)
	}
	is(t, errOf(n.Claim(t.Context(), ClaimRequest{Name: "robin", Owner: "b"})), ErrDamaged)
	is(t, errOf(Open(t.Context(), Config{DB: db})), ErrDamaged)
}

func TestAFileCutToNothingIsNoDatabase(t *testing.T) {
	db := sqlitePath(t)
	must(t, Init(t.Context(), Config{DB: db}))
	must(t, os.Truncate(db, 0))
	is(t, errOf(Open(t.Context(), Config{DB: db})), ErrNoDatabase)
}

func TestSQLiteWithoutItsJournal(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows who has a file open")
	}
	db := sqlitePath(t)
	n := openReal(t, Config{DB: db, Lease: shortLease})
	n.claim("robin", "a")
	refused := func(path string) {
		t.Helper()
		if r, err := Open(t.Context(), Config{DB: path}); err == nil {
			_ = r.Close()
			t.Fatal("a second journal was begun for", path)
		}
	}
	must(t, os.Link(db, db+".link"))
	refused(db + ".link")
	must(t, errors.Join(os.Remove(db+"-wal"), os.Remove(db+"-shm")))
	refused(db)
	if _, err := n.Claim(t.Context(), ClaimRequest{Name: "carol", Owner: "b"}); err == nil {
		t.Fatal("a claim was acknowledged into a journal that is gone")
	}
	_ = n.Close()
	openReal(t, Config{DB: db}).expectRecord("robin", Record{Name: "robin", Owner: "a", State: Claimed})
}

func TestAForgottenOwnerIsInNoFile(t *testing.T) {
	db := sqlitePath(t)
	n := openReal(t, Config{DB: db, Lease: shortLease})
	var file strings.Builder
	file.WriteString("id,username\n")
	owners := numbered("secret-", 5000)
	for i, owner := range owners {
		file.WriteString(owner + "-end,name" + strings.Repeat("x", i%20) + owner[7:] + "\n")
	}
	n.load(file.String(), ImportOptions{})
	n.apply("gmail", false)
	var forgotten [][]byte
	for i := 0; i < len(owners); i += 25 {
		owner := owners[i] + "-end"
		n.claim("second"+owner[7:len(owner)-4], owner)
		n.forget(owner)
		forgotten = append(forgotten, []byte(owner))
	}
	left := func() (found []string) {
		for _, path := range []string{db, db + "-wal"} {
			content, err := os.ReadFile(path)
			must(t, err)
			for _, owner := range forgotten {
				if bytes.Contains(content, owner) {
					found = append(found, string(owner)+" in "+filepath.Base(path))
				}
			}
		}
		return found
	}
	// The flag falls when a scrub begins, so only the files tell of its end.
	eventually(t, "a scrub that leaves no owner", func() bool { return !n.forgot.Load() && left() == nil })
	if found := left(); found != nil { // a page may have moved between the two files while they were read
		t.Errorf("there are still %q", found)
	}
}
