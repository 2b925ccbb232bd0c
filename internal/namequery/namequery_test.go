package namequery

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/namefile"
	"github.com/dibs/dibs/internal/pgtest"
)

func TestMain(m *testing.M) {
	defer pgtest.CloseShared()
	defer mysqltest.CloseShared()
	m.Run()
}

// A source is one kind of database, with its words for what the tests need.
type source struct {
	create func(testing.TB) string
	exec   func(address, statements string) error
	ids    map[string]string // an expression, and the owner that it gives
	writes []string
}

const (
	uuid    = "0b1f6c1e-0000-4000-8000-0000000000ff"
	uuidHex = "0b1f6c1e0000400080000000000000ff"
)

var sources = map[string]source{
	"postgres": {pgtest.URL, pgtest.Exec, map[string]string{
		"'" + uuid + "'::uuid": uuid, `'\x` + uuidHex + "'::bytea": uuid, `'\x4142'::bytea`: "4142",
		"12345678901234567890123::numeric": "12345678901234567890123", "'7'::char(5)": "7",
	}, []string{"DELETE FROM users RETURNING username", "COMMIT; DELETE FROM users"}},
	"mysql": {mysqltest.URL, mysqltest.Exec, map[string]string{
		"UNHEX('" + uuidHex + "')": uuid, "(SELECT fixed FROM ids)": "4142", "(SELECT loose FROM ids)": "AB",
		"18446744073709551615": "18446744073709551615", "12345678901234567890123": "12345678901234567890123",
	}, []string{"DELETE FROM users", "DROP TABLE users", "TRUNCATE users", "COMMIT; DELETE FROM users"}},
	"sqlite": {func(t testing.TB) string { return filepath.Join(t.TempDir(), "app 100%#.db") }, execSQLite, map[string]string{
		"x'" + uuidHex + "'": uuid, "x'00ff'": "00ff", "CAST('AB' AS blob)": "AB", "1e15": "1000000000000000",
	}, []string{"DELETE FROM users RETURNING username", "SELECT 1; SELECT 2", "PRAGMA query_only = 0; DELETE FROM users", `SELECT "usernme" FROM users`}},
}

func execSQLite(path, statements string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec("PRAGMA journal_mode = WAL; " + statements)
	return err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// drain gives each row as name=owner, or as - if it is skipped.
func drain(r *namefile.Reader, err error) (string, error) {
	var rows []string
	for err == nil {
		var row namefile.Row
		if row, err = r.Next(); row.Skip != "" {
			rows = append(rows, "-")
		} else if err == nil {
			rows = append(rows, row.Name+"="+row.Owner)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.Join(rows, " "), err
}

func query(ctx context.Context, address, text string) (string, error) {
	result, err := Open(ctx, address, text)
	if err != nil {
		return "", err
	}
	defer result.Close()
	return drain(namefile.NewResultReader(result, namefile.Options{}))
}

const (
	selectUsers = "SELECT id, username, bio FROM users ORDER BY n"
	wantUsers   = "zoë🙂=1 CORP\\tam=2 - a\tb\n\"c\",d= 007=5"
)

func withUsers(t *testing.T, kind string) (address string) {
	s := sources[kind]
	address = s.create(t)
	statements := "CREATE TABLE users (n int, id int, username varchar(50), bio text);" +
		`INSERT INTO users VALUES (1, 1, 'zoë🙂', '"x'), (2, 2, 'CORP\tam', 'y"\'), (3, 3, NULL, ''), (4, NULL, 'a` + "\tb\n" + `"c",d', NULL), (5, 5, '007', '')`
	if kind == "mysql" {
		statements = "ALTER DATABASE CHARACTER SET utf8mb4; SET sql_mode = 'NO_BACKSLASH_ESCAPES'; " + statements +
			"; CREATE TABLE ids (fixed binary(2), loose varbinary(9)); INSERT INTO ids VALUES ('AB', 'AB')"
	}
	must(t, s.exec(address, statements))
	return address
}

func TestQueries(t *testing.T) {
	for kind, s := range sources {
		t.Run(kind, func(t *testing.T) {
			address := withUsers(t, kind)
			for _, write := range s.writes {
				if _, err := query(t.Context(), address, write); err == nil {
					t.Errorf("%s was accepted", write)
				}
			}
			queries := map[string]string{
				selectUsers + ";\n": wantUsers, "SELECT lower(username) FROM users WHERE n = 5 -- one": "007=", "SELECT username FROM users WHERE n = 0": "",
			}
			for id, owner := range s.ids {
				queries["SELECT 'a' AS login, "+id+" AS id"] = "a=" + owner
			}
			for text, want := range queries {
				if got, err := query(t.Context(), address, text); got != want || err != nil {
					t.Errorf("%s gives %q, %v", text, got, err)
				}
			}
		})
	}
}

const (
	digits        = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	thousandUsers = "CREATE TABLE users (username varchar(3)); INSERT INTO users SELECT 'old' FROM " + digits + " a, " + digits + " b, " + digits + " c"
	// MySQL may write all but the last table of a join to disk, so this must not have more tables.
	billionRows = "SELECT a.username FROM users a, users b, users c"
)

func TestRowsComeFromOneSnapshot(t *testing.T) {
	for kind, s := range sources {
		t.Run(kind, func(t *testing.T) {
			address := s.create(t)
			must(t, s.exec(address, thousandUsers))
			result, err := Open(t.Context(), address, "SELECT a.username FROM users a, users b")
			must(t, err)
			defer result.Close()
			must(t, result.Next())
			must(t, s.exec(address, "UPDATE users SET username = 'new'"))
			old := 0
			for ; err == nil && result.Text(0) == "old"; err = result.Next() {
				old++
			}
			if old != 1e6 || !errors.Is(err, io.EOF) {
				t.Errorf("%d old rows, then %v", old, err)
			}
		})
	}
}

func TestAHugeResultIsStreamedAndLeft(t *testing.T) {
	for kind, s := range sources {
		t.Run(kind, func(t *testing.T) {
			address := s.create(t)
			must(t, s.exec(address, thousandUsers))
			result, err := Open(t.Context(), address, billionRows)
			must(t, err)
			must(t, result.Next())
			result.Close()
		})
	}
}

func TestAFailureMidwayIsNotTheEnd(t *testing.T) {
	if _, err := query(t.Context(), pgtest.URL(t), "SELECT 1 / (5000 - n) FROM generate_series(1, 5000) n"); err == nil || !strings.Contains(err.Error(), "row 5000") {
		t.Errorf("got %v", err)
	}
	s := mysqltest.Private(t)
	address, err := s.NewDatabase()
	must(t, err)
	must(t, mysqltest.Exec(address, thousandUsers))
	result, err := Open(t.Context(), address, billionRows)
	must(t, err)
	defer result.Close()
	s.Kill()
	for err == nil {
		err = result.Next()
	}
	if errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestRowSecurityHidesNobodyInSilence(t *testing.T) {
	address := withUsers(t, "postgres")
	must(t, pgtest.Exec(address, "ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON users USING (n = 5)"))
	if _, err := query(t.Context(), address, selectUsers); err == nil || !strings.Contains(err.Error(), "row-level security") {
		t.Errorf("got %v", err)
	}
	if got, err := query(t.Context(), address+"&row_security=on", selectUsers); got != "007=5" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAddresses(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing.db")
	port, err := pgtest.FreePort()
	must(t, err)
	closed, good := fmt.Sprint("127.0.0.1:", port), mysqltest.URL(t)
	for _, address := range []string{missing, strings.Replace(good, "@", "2@", 1), "mysql://app:secret@" + closed + "/x", "postgres://app:secret@" + closed + "/x"} {
		if _, err := query(t.Context(), address, "SELECT 1"); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := os.Stat(missing); err == nil {
		t.Error("the file was created")
	}
	if got, err := query(t.Context(), strings.Replace(good, "@", "@"+closed+",", 1), "SELECT 'a'"); got != "a=" {
		t.Errorf("the second host gives %q, %v", got, err)
	}
}

// What the databases' own programs write reads the same as the query.
func TestFilesFromTheRealClients(t *testing.T) {
	run := func(t *testing.T, o namefile.Options, program string, args ...string) {
		if _, err := exec.LookPath(program); err != nil {
			pgtest.Missing(t, err)
		}
		out, err := exec.Command(program, args...).Output()
		must(t, err)
		if got, err := drain(namefile.NewReader(strings.NewReader(string(out)), o)); got != wantUsers || err != nil {
			t.Errorf("%q wrote\n%s\nwhich reads as %q, %v", args, out, got, err)
		}
	}
	t.Run("psql", func(t *testing.T) {
		psql := []string{"-XqAt", withUsers(t, "postgres") + "&client_encoding=UTF8", "-c"}
		run(t, namefile.Options{}, "psql", append(psql, `\copy (`+selectUsers+") TO STDOUT CSV HEADER")...)
		run(t, namefile.Options{Format: "escaped", Column: "2", OwnerColumn: "1"}, "psql", append(psql, `\copy (`+selectUsers+") TO STDOUT")...)
		run(t, namefile.Options{}, "psql", append(psql, "SELECT json_agg(u) FROM ("+selectUsers+") u")...)
	})
	t.Run("mariadb", func(t *testing.T) {
		address := withUsers(t, "mysql")
		if !mysqltest.Shared(t).MariaDB {
			t.Skip("the server is not MariaDB")
		}
		run(t, namefile.Options{Format: "escaped", Null: "NULL"}, "mariadb", "--no-defaults", "--default-character-set=utf8mb4", "-uroot",
			"-S", mysqltest.Shared(t).Socket(), "-Be", selectUsers, filepath.Base(address))
	})
	t.Run("sqlite3", func(t *testing.T) {
		path := withUsers(t, "sqlite")
		run(t, namefile.Options{}, "sqlite3", "-csv", "-header", path, selectUsers)
		run(t, namefile.Options{}, "sqlite3", "-json", path, selectUsers)
	})
}
