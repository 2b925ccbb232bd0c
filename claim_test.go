package dibs

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestOneKeyHasOneWinner(t *testing.T) {
	onBothStores(t, func(t *testing.T, db string) {
		nodes := []node{openNode(t, Config{DB: db}), openNode(t, Config{DB: db}), openNode(t, Config{DB: db})}
		var won atomic.Int32
		var clients sync.WaitGroup
		for i, owner := range numbered("owner", 64) {
			clients.Go(func() {
				name := []string{"robin", "ROBIN", "r0bin", " Robin"}[i%4]
				if _, err := nodes[i%3].Claim(t.Context(), ClaimRequest{Name: name, Owner: owner}); err == nil {
					won.Add(1)
				} else if !errors.Is(err, ErrTaken) {
					t.Error(err)
				}
			})
		}
		if clients.Wait(); won.Load() != 1 {
			t.Errorf("%d winners", won.Load())
		}
	})
}

func TestWaitingWritesShareATransaction(t *testing.T) {
	onBothStores(t, func(t *testing.T, db string) {
		const writes = 500
		n := openNode(t, Config{DB: db})
		names := numbered("name", writes)
		var clients sync.WaitGroup
		setHook(&n.spy.afterWrite, sync.OnceFunc(func() {
			for i, name := range names {
				clients.Go(func() {
					_, err := n.Claim(t.Context(), ClaimRequest{Name: name, Owner: "a"})
					if errors.Is(err, ErrTaken) != (i == 0) || err != nil && i > 0 {
						t.Errorf("%s: %v", name, err)
					}
				})
			}
			eventually(t, "a full queue", func() bool { return len(n.writes) == writes })
		}))
		n.claim(names[0], "first")
		clients.Wait()
		n.expect(false, names...)
		if got := n.spy.writes.Load(); got != 2 {
			t.Errorf("%d transactions", got)
		}
	})
}

func TestBadRequests(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t)})
	for _, owner := range []string{"", " ", "a\x00", "\xff", strings.Repeat("x", MaxOwnerBytes+1)} {
		if _, err := n.Claim(t.Context(), ClaimRequest{Name: "robin", Owner: owner}); !errors.Is(err, ErrInvalid) {
			t.Errorf("owner %q: %v", owner, err)
		}
	}
	for _, period := range []time.Duration{-time.Second, time.Millisecond, 8 * 24 * time.Hour} {
		if _, err := n.Hold(t.Context(), HoldRequest{Name: "robin", Owner: "a", For: period}); !errors.Is(err, ErrInvalid) {
			t.Errorf("a hold of %v: %v", period, err)
		}
	}
	if _, err := n.Release(t.Context(), ReleaseRequest{Name: "", Owner: "a"}); !errors.Is(err, ErrNotFound) {
		t.Errorf("an empty name: %v", err)
	}
	n.expect(true, "robin")
}

func TestForce(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), Rules: "gmail", Lease: shortLease})
	_, err := n.Claim(t.Context(), ClaimRequest{Name: "postmaster", Owner: "staff", Force: true})
	must(t, err)
	if _, err := n.Claim(t.Context(), ClaimRequest{Name: "postmaster", Owner: "other", Force: true}); !errors.Is(err, ErrTaken) {
		t.Errorf("force took a claimed name: %v", err)
	}
	if _, err := n.Claim(t.Context(), ClaimRequest{Name: "a", Owner: "staff", Force: true}); !errors.As(err, new(*RuleError)) {
		t.Errorf("force waived the length: %v", err)
	}

	n.claim("jane.roe", "a")
	out, err := n.Release(t.Context(), ReleaseRequest{Name: "janeroe", Owner: "a"})
	if must(t, err); !out.FreeAt.IsZero() || out.State != Cooling {
		t.Errorf("under gmail a release gave %+v", out)
	}
	n.pass(100 * 365 * 24 * time.Hour)
	n.expect(false, "janeroe")
	for range 2 {
		_, err = n.Release(t.Context(), ReleaseRequest{Name: "janeroe", Force: true})
		must(t, err)
	}
	n.claim("janeroe", "b")
}

func TestFreedNamesAreSweptAndLeaveTheFilter(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease})
	until := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	count := int(n.stats().Filter.Capacity) * 3 / 4
	for _, prefix := range []string{"aaa", "bbb"} { // either fits the filter, and both do not
		var export strings.Builder
		for _, name := range numbered(prefix, count) {
			export.WriteString(`{"name":"` + name + `","key":"` + modelKey(name) + `","owner":"","state":"held","held_until":"` + until + `"}` + "\n")
		}
		n.load(export.String(), ImportOptions{})
		n.pass(3 * time.Hour)
		must(t, n.sweep(t.Context()))
		if got := n.stats().Names; got != 0 {
			t.Fatalf("%d names are left", got)
		}
	}
	eventually(t, "a rebuild", func() bool { f := n.stats().Filter; return f.Rebuilds > 1 && f.Keys <= uint64(count) })
	if res := n.check("aaa2"); res.Source != SourceFilter && n.check("aaa3").Source != SourceFilter {
		t.Errorf("%+v", res)
	}
}
