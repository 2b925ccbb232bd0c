package mysql

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/store"
)

// documented returns the block of the manual that starts with these words, for another database.
func documented(t *testing.T, start, database string) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/mysql.md")
	must(t, err)
	block := regexp.MustCompile("(?s)```\\w+\r?\n(" + start + ".*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("the manual has no block that starts with %q", start)
	}
	return regexp.MustCompile(` dibs\b( |;|\.\*)`).ReplaceAllString(string(block[1]), " "+database+"$1")
}

func databaseOf(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }

func seal(t *testing.T, s *Store) {
	t.Helper()
	meta, _, _, err := s.Read(t.Context(), nil, nil)
	must(t, err)
	meta, err = s.Write(t.Context(), func(tx store.Tx) error {
		return tx.Append(&store.Append{Token: store.NewToken(), Epoch: meta.Epoch, NextEpoch: 1, Seal: &meta.Stamp})
	})
	if err != nil || !meta.Sealed() {
		t.Fatalf("sealing: %+v, %v", meta, err)
	}
}

func TestDocumentedRightsAreEnough(t *testing.T) {
	server, name := mysqltest.Shared(t), databaseOf(mysqltest.URL(t))+"_own"
	setUp, _, _ := strings.Cut(documented(t, "CREATE DATABASE", name), "GRANT SHOW VIEW")
	must(t, server.Admin(setUp))
	s := open(t, strings.Replace(server.URL(name), mysqltest.User+":"+mysqltest.Password, name+":secret", 1))
	must(t, claim(t.Context(), s, "robin"))
	_, err := s.Tickets().Create(t.Context(), nil)
	must(t, err)
}

// Nothing is written between the backup and the first restore, so that every table agrees with every other all along.
func TestRestoreIsRefusedFromItsFirstStatementToItsLast(t *testing.T) {
	server, url, dir, ctx := mysqltest.Shared(t), mysqltest.URL(t), t.TempDir(), t.Context()
	s := open(t, url)
	must(t, claim(ctx, s, "robin"))
	must(t, server.Shell(dir, documented(t, "mysqldump ", databaseOf(url))))
	dump, err := os.ReadFile(filepath.Join(dir, "dibs.sql"))
	must(t, err)

	db, err := mysqltest.Open(url)
	must(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	begun, whole, refusals := false, false, 0
	for statement := range strings.SplitSeq(regexp.MustCompile(`(?m)^(--|/\*M?!999999).*$`).ReplaceAllString(string(dump), ""), ";\n") {
		// Without the dump's locks, each state can be seen.
		if strings.TrimSpace(statement) == "" || strings.Contains(statement, "LOCK TABLES") {
			continue
		}
		_, err := db.Exec(statement)
		must(t, err)
		begun = begun || strings.Contains(statement, "DROP VIEW")
		whole = whole || strings.Contains(statement, "SQL SECURITY INVOKER")
		meta, rows, _, err := s.Read(ctx, []string{"robin"}, nil)
		if !begun || whole {
			if err != nil || len(rows) != 1 || meta.Sealed() == whole {
				t.Fatalf("after %s: %v, %v", statement, rows, err)
			}
			continue
		}
		refusals++
		_, _, pollErr := s.Poll(ctx, 1)
		_, writeErr := s.Write(ctx, func(store.Tx) error { return nil })
		if err == nil || pollErr == nil || writeErr == nil || tryOpen(t, url, store.Setup{}) == nil {
			t.Fatalf("after %s: read %v, poll %v, write %v", statement, err, pollErr, writeErr)
		}
		if strings.Contains(statement, "CREATE TABLE") && !errors.Is(tryOpen(t, url, creating), store.ErrUnreachable) {
			t.Fatalf("after %s: init does not wait for the restore", statement)
		}
	}
	if !whole || refusals < 2*len(tables) {
		t.Fatalf("the dump has another form: %d refusals", refusals)
	}

	seal(t, s)
	must(t, claim(ctx, s, "later"))
	must(t, server.Shell(dir, documented(t, "mysql ", databaseOf(url))))
	meta, rows, _, err := s.Read(ctx, []string{"robin", "later"}, nil)
	if err != nil || meta.Sealed() || meta.Rows() != 1 || len(rows) != 1 || rows[0].Key != "robin" {
		t.Errorf("after the restore: %+v, %v, %v", meta, rows, err)
	}
}

func TestChangesToOneTableUnseal(t *testing.T) {
	server, url, dir, ctx := mysqltest.Shared(t), mysqltest.URL(t), t.TempDir(), t.Context()
	s, database := open(t, url), databaseOf(url)
	dump := strings.Replace(documented(t, "mysqldump ", database), "> dibs.sql", "$table > $table.sql", 1)
	must(t, server.Shell(dir, "for table in dibs_names dibs_log; do "+dump+"done"))
	for _, c := range []struct {
		input  string
		sealed bool
	}{
		{"-e 'OPTIMIZE TABLE dibs_names, dibs_log; ANALYZE TABLE dibs_names'", true},
		{"-e 'TRUNCATE dibs_names'", false},
		{"-e 'TRUNCATE dibs_names'", false},
		{"-e 'TRUNCATE dibs_members'", false},
		{"-e 'TRUNCATE dibs_state'", false},
		{"-e 'TRUNCATE dibs_log'", false},
		{"< dibs_names.sql", false},
		{"< dibs_log.sql", false},
		{"-e 'TRUNCATE dibs_meta'", false},
		{"-e 'DROP VIEW dibs_guard'", false},
	} {
		must(t, write(ctx, s, &store.Changes{}))
		must(t, server.Shell(dir, "mysql "+database+" "+c.input))
		if strings.Contains(c.input, "dibs_meta") || strings.Contains(c.input, "dibs_guard") {
			if claim(ctx, s, "robin") == nil || !errors.Is(tryOpen(t, url, store.Setup{}), store.ErrDamaged) {
				t.Errorf("%s goes unseen", c.input)
			}
			must(t, tryOpen(t, url, creating))
		}
		meta, _, _, err := s.Read(ctx, nil, nil)
		must(t, err)
		if meta.Sealed() != c.sealed || errors.Is(write(ctx, s, &store.Changes{}), store.ErrConflict) == c.sealed {
			t.Errorf("after %s: %+v", c.input, meta)
		}
		seal(t, s)
	}
}
