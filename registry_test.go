package dibs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/store"
)

func TestOpen(t *testing.T) {
	onBothStores(t, func(t *testing.T, db string) {
		if _, err := Open(t.Context(), Config{DB: db, MustExist: true}); !errors.Is(err, ErrNoDatabase) {
			t.Errorf("a missing database: %v", err)
		}
		if !openNode(t, Config{DB: db, Rules: "gmail"}).Created() || openNode(t, Config{DB: db, Rules: "gmail"}).Created() {
			t.Error("the first Open, and only that, creates the database")
		}
		if res := openNode(t, Config{DB: db}).check("jane_roe"); res.Available {
			t.Errorf("the database's rules were not used: %+v", res)
		}
		if _, err := Open(t.Context(), Config{DB: db, Rules: "default"}); err == nil || !strings.Contains(err.Error(), "rules apply") {
			t.Errorf("other rules: %v", err)
		}
	})
	for _, db := range []string{"", "mysql://u:s3cret@host/db", "host=db password=s3cret", "postgres:/u:s3cret@host/db", "u:s3cret@host/db", ":memory:", "file:a.db?mode=ro"} {
		if _, err := Open(t.Context(), Config{DB: db}); !errors.Is(err, ErrInvalid) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: %v", db, err)
		}
	}
}

func TestLostNamesAreNeverAvailable(t *testing.T) {
	onBothStores(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, NoFilter: true})
		n.claim("robin", "a")
		must(t, n.store.Write(t.Context(), func(tx store.Tx) error { return tx.Delete(store.Live, []string{"robin"}) }))
		r, err := Open(t.Context(), Config{DB: db})
		if err == nil { // the scan was slower than Open
			defer r.Close()
			eventually(t, "a refusal", func() bool { err = r.Ready(t.Context()); return err != nil })
		}
		if !errors.Is(err, store.ErrDamaged) {
			t.Errorf("got %v", err)
		}
	})
}

func TestSnapshots(t *testing.T) {
	// restart runs a node from the state folder, and reports whether it had to scan the names.
	restart := func(t *testing.T, db, dir string, taken ...string) (scanned bool) {
		n := openNode(t, Config{DB: db, StateDir: dir, Lease: shortLease})
		n.expect(false, taken...)
		eventually(t, "a filter", func() bool { return n.stats().Filter.Ready })
		n.expect(false, taken...)
		must(t, n.Close())
		return n.spy.scans.Load() > 0
	}
	for name, address := range stores {
		t.Run(name, func(t *testing.T) {
			db, dir := address(t), filepath.Join(t.TempDir(), "state")
			file := filepath.Join(dir, index.SnapshotName)
			restart(t, db, dir)
			writer := openNode(t, Config{DB: db, NoFilter: true})
			writer.claim("robin", "a")
			if restart(t, db, dir, "robin") {
				t.Error("a good snapshot was not used")
			}

			good, err := os.ReadFile(file)
			must(t, err)
			for _, at := range []int{0, 9, 30, len(good) / 2} {
				bad := append([]byte(nil), good...)
				bad[at] ^= 1
				must(t, os.WriteFile(file, bad, 0o600))
				if !restart(t, db, dir, "robin") || restart(t, db, dir, "robin") {
					t.Errorf("damage at byte %d was not noticed and mended", at)
				}
			}

			writer.claim("lola", "a")
			writer.claim("sam", "a")
			must(t, writer.store.Write(t.Context(), func(tx store.Tx) error { return tx.Trim(0, tx.Meta().LogBytes) }))
			if !restart(t, db, dir, "lola", "sam") {
				t.Error("a snapshot behind the trimmed log was used")
			}

			otherDB := address(t)
			other := openNode(t, Config{DB: otherDB, NoFilter: true, Lease: shortLease})
			for _, name := range numbered("other", 5) { // past the snapshot's position
				other.claim(name, "a")
			}
			if !restart(t, otherDB, dir, numbered("other", 5)...) {
				t.Error("another database's snapshot was used")
			}
		})
	}
}
