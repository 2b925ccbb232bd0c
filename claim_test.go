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
	onEachStore(t, func(t *testing.T, db string) {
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
	onEachStore(t, func(t *testing.T, db string) {
		const writes = 100 // fewer than a crowd
		n := openNode(t, Config{DB: db, NoFilter: true})
		n.spy.writes.Store(0)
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
			eventually(t, "a full queue", func() bool { return n.writer.Waiting() == writes })
		}))
		n.claim(names[0], "first")
		clients.Wait()
		n.expect(false, names...)
		if got := n.spy.writes.Load(); got != 2 {
			t.Errorf("%d transactions", got)
		}
	})
}

func TestACrowdOfWritesOverlapsTheTransactionBeforeIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, NoFilter: true})
		names := numbered("name", 500)
		var won atomic.Int64
		var clients sync.WaitGroup
		// The first transaction has read that its name is free, and goes on only when another has been stored.
		setHook(&n.spy.afterRead, once(func() {
			stored := make(chan struct{})
			setHook(&n.spy.afterWrite, once(func() { close(stored) }))
			for i, owner := range numbered("owner", 2*len(names)) {
				clients.Go(func() {
					if _, err := n.Claim(t.Context(), ClaimRequest{Name: names[i/2], Owner: owner}); err == nil {
						won.Add(1)
					} else if !errors.Is(err, ErrTaken) {
						t.Error(err)
					}
				})
			}
			<-stored
		}))
		if _, err := n.Claim(t.Context(), ClaimRequest{Name: names[0], Owner: "first"}); err == nil {
			won.Add(1)
		}
		if clients.Wait(); won.Load() != int64(len(names)) {
			t.Errorf("%d winners of %d names", won.Load(), len(names))
		}
		n.expectWhole()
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

func TestARepeatedForcedReleaseSparesTheNextOwner(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease})
	force := func(name, owner string) error {
		return errOf(n.Release(t.Context(), ReleaseRequest{Name: name, Owner: owner, Force: true}))
	}
	n.claim("robin", "a")
	is(t, force("robin", ""), ErrNotOwner)
	must(t, force("robin", "a"))
	must(t, force("robin", "a"))
	n.hold("robin", "b")
	is(t, force("robin", ""), ErrNotOwner)
	n.claim("robin", "b")
	is(t, force("robin", "a"), ErrNotOwner)
	n.expect(false, "robin")

	n.load("id,username\n,Sam\n2,sam", ImportOptions{})
	must(t, force("sam", ""))
	is(t, force("sam", ""), ErrNotOwner)
	n.expectRecord("sam", Record{Name: "sam", Owner: "2", State: Claimed})
}

func TestACrowdedKeyCostsNoMore(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		const crowd = 300
		n := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
		owners := numbered("owner", crowd)
		n.load("id,username\n"+strings.Join(owners, ",placeholder\n")+",placeholder", ImportOptions{})
		if rec, err := n.Lookup(t.Context(), "placeholder"); err != nil || len(rec.Others) != MaxOthers || !rec.MoreOthers {
			t.Fatalf("%d others, %v", len(rec.Others), err)
		}
		n.spy.members.Store(0)
		for i, owner := range owners {
			if res, err := n.CheckWith(t.Context(), CheckRequest{Name: "placeholder", Owner: owner}); err != nil || !res.Available {
				t.Fatalf("to %s: %+v, %v", owner, res, err)
			}
			if i%2 == 0 {
				n.forget(owner)
			} else {
				n.release("placeholder", owner)
			}
		}
		if read := n.spy.members.Load(); read > 10*crowd {
			t.Errorf("%d operations read %d members", 2*crowd, read)
		}
		n.pass(31 * 24 * time.Hour)
		n.claim("placeholder", "new")
		n.expectRecord("placeholder", Record{Name: "placeholder", Owner: "new", State: Claimed})
		n.expectWhole()
	})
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
		n.sweep()
		if got := n.stats().Names; got != 0 {
			t.Fatalf("%d names are left", got)
		}
	}
	eventually(t, "a rebuild", func() bool {
		f := n.stats().Filter
		return f.Ready && f.Rebuilds+f.Loads > 1 && f.Keys <= uint64(count)
	})
	if res := n.check("aaa2"); res.Source != SourceFilter && n.check("aaa3").Source != SourceFilter {
		t.Errorf("%+v", res)
	}
}
