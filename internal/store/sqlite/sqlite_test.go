package sqlite_test

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/sqlite"
	"github.com/dibs/dibs/internal/store/storetest"
)

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		path := filepath.Join(t.TempDir(), "a name with % and #.db")
		return func(setup store.Setup) (store.Store, bool, error) { return sqlite.Open(t.Context(), path, setup) }
	})
}

func TestTickets(t *testing.T) {
	for _, mode := range []string{"delete", "wal"} {
		t.Run(mode, func(t *testing.T) {
			storetest.RunTickets(t, func(t *testing.T) storetest.App {
				path := filepath.Join(t.TempDir(), "app.db")
				byHand(t, path, "CREATE TABLE users (name); PRAGMA journal_mode = "+mode)
				db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
				must(t, err)
				t.Cleanup(func() {
					var after string
					if must(t, errors.Join(db.QueryRow("PRAGMA journal_mode").Scan(&after), db.Close())); after != mode {
						t.Errorf("the journal mode became %s", after)
					}
				})
				return storetest.App{DB: db, Open: func() (store.Tickets, error) { return sqlite.OpenTickets(path) }}
			})
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *sqlite.Store {
	t.Helper()
	s, _, err := sqlite.Open(t.Context(), path, storetest.Setup)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func byHand(t *testing.T, path, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer db.Close()
	_, err = db.Exec(statement)
	must(t, err)
}

func TestOtherFilesAreRefusedUntouched(t *testing.T) {
	for want, prepare := range map[string]func(path string){
		"not a SQLite database": func(path string) { must(t, os.WriteFile(path, bytes.Repeat([]byte("alice\n"), 999), 0o644)) },
		"not a SQLite":          func(path string) { must(t, os.WriteFile(path, []byte("x"), 0o644)) },
		"another program":       func(path string) { byHand(t, path, "CREATE TABLE users (name)") },
		"newer dibs": func(path string) {
			must(t, open(t, path).Close())
			byHand(t, path, "PRAGMA user_version = 99")
		},
		"damaged": func(path string) {
			must(t, open(t, path).Close())
			must(t, os.Truncate(path, 8192))
		},
	} {
		path := filepath.Join(t.TempDir(), "x.db")
		prepare(path)
		before, _ := os.ReadFile(path)
		_, _, err := sqlite.Open(t.Context(), path, storetest.Setup)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

func TestFilesArePrivateAndMustStayInPlace(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes, and an open file cannot be replaced")
	}
	dir := t.TempDir()
	path, other := filepath.Join(dir, "a.db"), filepath.Join(dir, "b.db")
	s := open(t, path)
	_, _, err := s.Poll(t.Context(), 1)
	must(t, err)
	for _, suffix := range []string{"", "-wal", "-shm", ".lock"} {
		if info, err := os.Stat(path + suffix); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("a.db%s: %v, %v", suffix, info, err)
		}
	}
	must(t, open(t, other).Close())
	must(t, os.Rename(other, path))
	_, _, pollErr := s.Poll(t.Context(), 1)
	_, writeErr := s.Write(t.Context(), func(store.Tx) error { return nil })
	for _, err := range []error{pollErr, writeErr} {
		if err == nil || !strings.Contains(err.Error(), "replaced") {
			t.Errorf("after the file was replaced: %v", err)
		}
	}
}

func TestTheJournalOfAReplacedFileIsNotReplayed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be replaced")
	}
	dir := t.TempDir()
	path, backup := filepath.Join(dir, "a.db"), filepath.Join(dir, "b.db")
	head := func(s *sqlite.Store) store.Cursor {
		meta, _, err := s.Poll(t.Context(), 1)
		must(t, err)
		return meta.Head
	}
	b, old := open(t, backup), open(t, path)
	want := head(b)
	must(t, errors.Join(b.Close(), os.Rename(backup, path), old.Close()))

	s, _, err := sqlite.Open(t.Context(), path, store.Setup{})
	if err == nil {
		defer s.Close()
		t.Fatalf("opened at %v, and the new file is at %v", head(s), want)
	} else if !strings.Contains(err.Error(), "a.db-wal") {
		t.Fatal(err)
	}
	must(t, errors.Join(os.Remove(path+"-wal"), os.Remove(path+"-shm")))
	for range 2 {
		if got := head(open(t, path)); got != want {
			t.Errorf("at %v, want %v", got, want)
		}
	}
}
