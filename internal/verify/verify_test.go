package verify_test

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/pgtest"
)

func TestMain(m *testing.M) {
	defer pgtest.CloseShared()
	m.Run()
}

// rig is a database with three names, and a snapshot that lacks the last. Its registry keeps no filter.
type rig struct {
	*testing.T
	*dibs.Registry
	db, dir string
}

func onBothStores(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(newRig(t, filepath.Join(t.TempDir(), "dibs.db"))) })
	t.Run("postgres", func(t *testing.T) { test(newRig(t, pgtest.URL(t))) })
}

func newRig(t *testing.T, db string) *rig {
	r := &rig{T: t, db: db, dir: t.TempDir()}
	r.Registry = r.open(true)
	r.claim("alice")
	r.claim("bob")
	r.must(r.serve().Close())
	r.claim("carol")
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) config(noFilter bool) dibs.Config {
	return dibs.Config{DB: r.db, StateDir: r.dir, NoFilter: noFilter, Lease: 2 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
}

func (r *rig) open(noFilter bool) *dibs.Registry {
	r.Helper()
	node, err := dibs.Open(r.Context(), r.config(noFilter))
	r.must(err)
	r.Cleanup(func() { _ = node.Close() })
	return node
}

// serve returns a node whose filter is ready.
func (r *rig) serve() *dibs.Registry {
	r.Helper()
	for node := r.open(false); ; time.Sleep(time.Millisecond) {
		result, err := node.Check(r.Context(), "nobody-has-this")
		if r.must(err); result.Source == dibs.SourceFilter {
			return node
		}
	}
}

func (r *rig) claim(name string) {
	r.Helper()
	_, err := r.Claim(r.Context(), dibs.ClaimRequest{Name: name, Owner: "owner of " + name})
	r.must(err)
}

// tamper runs SQL behind dibs's back. In it, <text> stands for those bytes.
func (r *rig) tamper(statement string) {
	r.Helper()
	if strings.Contains(r.db, "://") {
		r.must(pgtest.Exec(r.db, strings.NewReplacer("<", "'", ">", "'::bytea").Replace(statement)))
		return
	}
	db, err := sql.Open("sqlite", r.db)
	r.must(err)
	_, err = db.Exec(strings.NewReplacer("<", "CAST('", ">", "' AS BLOB)").Replace(statement))
	r.must(errors.Join(err, db.Close()))
}

func (r *rig) expect(o dibs.VerifyOptions, want ...string) dibs.VerifySummary {
	r.Helper()
	var got []string
	o.Report = func(f dibs.Finding) { got = append(got, strings.TrimSpace(f.Kind+" "+f.Key)) }
	s, err := r.Verify(r.Context(), o)
	if r.must(err); !slices.Equal(got, want) || s.Differences != int64(len(want)) {
		r.Fatalf("verify lists %q and says %+v, want %q", got, s, want)
	}
	return s
}

func TestNoFindingWhileWritesGoOn(t *testing.T) {
	onBothStores(t, func(r *rig) {
		if s := r.expect(dibs.VerifyOptions{}); s != (dibs.VerifySummary{Names: 3, Snapshot: "checked"}) {
			r.Fatalf("summary %+v", s)
		}
		done := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 30 && err == nil; i++ {
				owner := fmt.Sprint(i % 7)
				if _, err = r.Claim(r.Context(), dibs.ClaimRequest{Name: fmt.Sprint("user", i), Owner: owner}); err == nil && i%3 == 0 {
					_, err = r.Forget(r.Context(), owner)
				}
			}
			done <- err
		}()
		for len(done) == 0 {
			r.expect(dibs.VerifyOptions{})
		}
		r.must(<-done)
	})
}

func TestNamesThatWereTamperedWith(t *testing.T) {
	onBothStores(t, func(r *rig) {
		r.tamper("UPDATE dibs_names SET name = 'eve' WHERE key = <alice>")
		r.tamper("DELETE FROM dibs_owners WHERE key = <bob>")
		r.tamper("UPDATE dibs_names SET key = <dave> WHERE key = <carol>")
		r.expect(dibs.VerifyOptions{}, "snapshot dave", "key alice", "link bob", "link dave")
	})
}

func TestRecountLetsNodesAnswerAgain(t *testing.T) {
	onBothStores(t, func(r *rig) {
		r.tamper("DELETE FROM dibs_names WHERE key = <bob>")
		r.must(os.Remove(filepath.Join(r.dir, index.SnapshotName)))
		if s := r.expect(dibs.VerifyOptions{}, "count"); s.Snapshot != "none" {
			r.Fatalf("summary %+v", s)
		}
		if s := r.expect(dibs.VerifyOptions{Recount: true}); s.Recounted != -1 || s.Names != 2 {
			r.Fatalf("summary %+v", s)
		}
		r.expect(dibs.VerifyOptions{})
		r.serve()
	})
}

func TestSnapshotsThatNoNodeWouldUse(t *testing.T) {
	onBothStores(t, func(r *rig) {
		path := filepath.Join(r.dir, index.SnapshotName)
		own, err := os.ReadFile(path)
		r.must(err)
		other := newRig(r.T, filepath.Join(r.TempDir(), "other.db"))
		foreign, err := os.ReadFile(filepath.Join(other.dir, index.SnapshotName))
		r.must(err)
		for _, content := range [][]byte{foreign, own[:len(own)/2], nil} {
			r.must(os.WriteFile(path, content, 0o600))
			r.expect(dibs.VerifyOptions{}, "snapshot")
		}

		r.must(os.WriteFile(path, own, 0o600))
		_, err = r.ApplyRules(r.Context(), "gmail", dibs.ApplyOptions{})
		r.must(err)
		if s := r.expect(dibs.VerifyOptions{}); s.Snapshot != "outdated" {
			r.Fatalf("summary %+v", s)
		}
	})
}
