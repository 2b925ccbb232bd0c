package sqlite_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/sqlite"
	"github.com/dibs/dibs/internal/store/storetest"
)

func apply(t *testing.T, s store.Store, c store.Changes) {
	t.Helper()
	_, err := storetest.Commit(t, s, &c, store.Append{})
	must(t, err)
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// contents returns the bytes of a database and its journal.
func contents(t *testing.T, path string) []byte {
	t.Helper()
	file, err := os.ReadFile(path)
	must(t, err)
	journal, _ := os.ReadFile(path + "-wal")
	return append(file, journal...)
}

func TestOnlyAMissingFileIsMadeUnasked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	setup := store.Setup{CreateFile: true, Records: storetest.Setup.Records}
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() {
			s, _, err := sqlite.Open(t.Context(), path, setup)
			if err == nil {
				err = s.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	must(t, os.Truncate(path, 0))
	if _, _, err := sqlite.Open(t.Context(), path, setup); !errors.Is(err, store.ErrMissing) {
		t.Errorf("a file cut to nothing: %v", err)
	}
	open(t, path)
}

func TestARemovedJournalIsRescued(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows who has a file open")
	}
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a.db")
	s := open(t, path)
	apply(t, s, store.Changes{Insert: []ledger.Row{storetest.Claim("robin", "1")}})
	must(t, errors.Join(os.Remove(path+"-wal"), os.Remove(path+"-shm")))
	_, _, err := sqlite.Open(t.Context(), path, storetest.Setup)
	refused(t, err, "another process")
	_, _, _, err = s.Read(t.Context(), nil, nil)
	refused(t, err, "a.db-wal was removed")
	_, err = s.Write(t.Context(), func(store.Tx) error { t.Error("the write ran"); return nil })
	refused(t, err, "a.db-wal was removed")

	// The file alone is what a kill would leave.
	must(t, os.WriteFile(path+"2", contents(t, path), 0o600))
	if _, rows, _, err := open(t, path+"2").Read(t.Context(), []string{"robin"}, nil); err != nil || len(rows) != 1 {
		t.Errorf("the acknowledged claim: %v, %v", rows, err)
	}
}

func TestAMovedFileGetsItsLastWrites(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be moved")
	}
	path := filepath.Join(t.TempDir(), "a.db")
	s := open(t, path)
	apply(t, s, store.Changes{Insert: []ledger.Row{storetest.Claim("robin", "1")}})
	must(t, os.Rename(path, path+"2"))
	_, _, err := s.Poll(t.Context(), 1)
	refused(t, err, "removed while it was open")
	must(t, s.Close())

	if _, rows, _, err := open(t, path+"2").Read(t.Context(), []string{"robin"}, nil); err != nil || len(rows) != 1 {
		t.Errorf("the acknowledged claim: %v, %v", rows, err)
	}
}

func TestAHardLinkIsRefusedWhileInUse(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows who has a file open")
	}
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a.db")
	s := open(t, path)
	must(t, os.Link(path, path+"2"))
	_, _, err := sqlite.Open(t.Context(), path+"2", storetest.Setup)
	refused(t, err, "hard link")
	must(t, s.Close())
	open(t, path+"2")
}

func TestARunningStoreNoticesAnotherVersion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	s := open(t, path)
	for version, want := range map[int]string{0: "emptied", 1: "restart dibs to migrate", 3: "newer dibs"} {
		byHand(t, path, fmt.Sprint("PRAGMA user_version = ", version))
		_, _, err := s.Poll(t.Context(), 1)
		refused(t, err, want)
		_, err = s.Write(t.Context(), func(store.Tx) error { return nil })
		refused(t, err, want)
	}
}

func TestDeletedOwnersLeaveTheFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	s := open(t, path)
	random := rand.New(rand.NewPCG(1, 2))
	var doomed []string
	for range 60 {
		var c store.Changes
		for i := range 100 {
			row := storetest.Claim(fmt.Sprint("name", random.Uint64()), fmt.Sprintf("%08x-stays", random.Uint32()))
			if i%2 == 0 {
				row.Members[0].Owner, doomed = fmt.Sprintf("%08x-forgotten", random.Uint32()), append(doomed, row.Key)
			}
			c.Insert = append(c.Insert, row)
		}
		apply(t, s, c)
	}
	_, rows, _, err := s.Read(t.Context(), doomed, nil)
	must(t, err)
	must(t, s.View(t.Context(), func(store.Reader) error {
		apply(t, s, store.Changes{Delete: rows})
		if s.Scrub(t.Context()) == nil {
			t.Error("scrubbed what a reader needs")
		}
		return nil
	}))
	must(t, s.Scrub(t.Context()))
	if journal, err := os.Stat(path + "-wal"); err != nil || journal.Size() > 0 {
		t.Errorf("the journal is %v, %v", journal, err)
	}
	// When SQLite rebuilds a page, it does not clear the gap in it. That keeps about one owner in 2,000.
	left := func() int { return len(regexp.MustCompile(`[0-9a-f]{8}-forgotten`).FindAll(contents(t, path), -1)) }
	if n := left(); n > len(doomed)/200 {
		t.Errorf("%d of %d owners are left", n, len(doomed))
	}
	byHand(t, path, "VACUUM")
	must(t, s.Scrub(t.Context()))
	if n := left(); n > 0 {
		t.Errorf("%d owners are left after VACUUM", n)
	}
}

func TestMigration(t *testing.T) {
	for name, c := range map[string]struct {
		damage     string
		rows, head int64
	}{
		"whole":        {"", 10, 11},
		"a row less":   {"DELETE FROM dibs_names WHERE owner = '3';", 10, 11},
		"a row more":   {"INSERT INTO dibs_names (key, seq) VALUES (x'78', 1);", 11, 12},
		"no log":       {"DELETE FROM dibs_log;", 10, 11},
		"half rekeyed": {"CREATE TABLE dibs_names_next (key); CREATE INDEX dibs_lapse_1 ON dibs_names_next (key);", 10, 11},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "a.db")
			must(t, os.WriteFile(path, contents(t, "../../../testdata/v1/sqlite.db"), 0o600))
			byHand(t, path, c.damage+`PRAGMA secure_delete = OFF;
				CREATE TABLE gone AS SELECT replace(hex(zeroblob(50000)), '00', 'forgotten'); DROP TABLE gone`)
			if !bytes.Contains(contents(t, path), []byte("forgotten")) {
				t.Fatal("the free pages are clean already")
			}
			var old store.Version1
			s, created, err := sqlite.Open(t.Context(), path, store.Setup{Records: func(v *store.Version1) []store.Record {
				old = *v
				return storetest.Setup.Records(v)
			}})
			must(t, err)
			defer s.Close()
			meta, rows, records, err := s.Read(t.Context(), []string{"sam"}, []string{"catalog"})
			must(t, err)
			if created || old.Rows != c.rows || old.Rules == "" || old.Lease == 0 || meta.Rows() != c.rows || meta.Head.Seq != c.head ||
				!meta.Sealed() || len(records) != 1 || len(rows) != 1 || rows[0].More != 1 || rows[0].Ticket != "" {
				t.Errorf("got %+v, %+v, %+v", old, meta, rows)
			}
			must(t, s.View(t.Context(), func(r store.Reader) error {
				keys, err := r.Owned("2", store.Range{To: "\xff"}, 9)
				if fmt.Sprint(keys) != "[sam]" {
					t.Errorf("the further owner has %q", keys)
				}
				return err
			}))
			if _, entries, err := s.Poll(t.Context(), 11); err != nil || c.head == 12 && !entries[1].Reset {
				t.Errorf("the log: %v, %v", entries, err)
			}
			if bytes.Contains(contents(t, path), []byte("forgotten")) {
				t.Error("the free pages keep their old rows")
			}
		})
	}
}
