package dibs

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestTheFilterSettlesFreeNamesWithoutAQuery(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db})
		n.loadList(numbered("taken", 20000))
		n.awaitFilter()
		n.spy.reads.Store(0)
		var filtered, queried int64
		for _, name := range numbered("free", 20000) {
			switch res := n.check(name); {
			case !res.Available:
				t.Fatalf("%+v", res)
			case res.Source == SourceFilter:
				filtered++
			default:
				queried++
			}
		}
		if reads := n.spy.reads.Load(); reads != queried || filtered < 19600 {
			t.Errorf("%d checks were settled by the filter and %d were not, with %d queries", filtered, queried, reads)
		}
		// A check without a lease waits for a poll, and the count includes what other goroutines allocate.
		eventually(t, "checks without allocations", func() bool { return testing.AllocsPerRun(1000, func() { n.check("free7x") }) == 0 })
	})
}

func TestTheFilterGrowsWhileChecksGoOn(t *testing.T) {
	db := sqlitePath(t)
	server, other := openNode(t, Config{DB: db}), openNode(t, Config{DB: db, NoFilter: true})
	first := server.stats().Filter.Capacity
	names := numbered("name", int(first)*3/2)
	other.loadList(names)
	server.expect(false, names[:5000]...)
	server.expect(false, names[len(names)-5000:]...)
	eventually(t, "a larger filter", func() bool { return server.stats().Filter.Capacity > uint64(len(names)) })
	server.expect(false, names[:5000]...)
	server.expect(true, numbered("free", 20000)...)
	if f := server.stats().Filter; f.MeasuredRate > 0.01 || f.PredictedRate > 0.01 || f.PredictedRate == 0 {
		t.Errorf("%+v", f)
	}
}

func TestCheckAndClaimAgreeOnAnyText(t *testing.T) {
	pieces := []string{"al", "ice", "0", "O", ".", "_", " ", "\x00", "\xff", "é", "한", "\u200b", "ａ", "admin", "'", "а", strings.Repeat("x", 3000)}
	for _, rules := range []string{"default", "gmail", "unicode"} {
		onEachStore(t, func(t *testing.T, db string) {
			n := openNode(t, Config{DB: db, Rules: rules, Lease: shortLease})
			rng := rand.New(rand.NewPCG(1, 2))
			for i, owner := range numbered("owner", 200) {
				parts := make([]string, i%5)
				for j := range parts {
					parts[j] = pieces[min(rng.IntN(len(pieces)), rng.IntN(2*len(pieces)))]
				}
				text := strings.Join(parts, "")
				res := n.check(text)
				all, err := n.CheckAll(t.Context(), []string{"", text})
				must(t, err)
				if all[1].Source = res.Source; !reflect.DeepEqual(all[1], res) {
					t.Fatalf("alone %+v, in a batch %+v", res, all[1])
				}
				out, err := n.Claim(t.Context(), ClaimRequest{Name: text, Owner: owner})
				var reason Reason
				if broken, ok := errors.AsType[*RuleError](err); ok {
					reason = broken.Reason
				} else if errors.Is(err, ErrTaken) {
					reason = Taken
				}
				if (err == nil) != res.Available || reason != res.Reason || err == nil && out.Name != res.Name {
					t.Fatalf("%s: check %+v, claim %+v, %v", rules, res, out, err)
				}
			}
		})
	}
}

func TestAReadThatRacedWithAChangeIsNotCached(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n, other := openNode(t, Config{DB: db, Lease: shortLease}), openNode(t, Config{DB: db, NoFilter: true})
		other.hold("robin", "a")
		other.release("robin", "a") // free, and in the filter
		setHook(&n.spy.afterRead, once(func() {
			other.claim("robin", "b")
			n.pass(0) // the eviction has come and gone
		}))
		n.expect(true, "robin")
		// The cache also refuses a read that raced with the node's own joining of the readers.
		eventually(t, "an answer from the cache", func() bool {
			n.expect(false, "robin")
			return n.check("robin").Source == SourceCache
		})
	})
}

func TestACheckDoesNotJoinAQueryThatHasBegun(t *testing.T) {
	db := sqlitePath(t)
	n, other := openNode(t, Config{DB: db, Lease: shortLease}), openNode(t, Config{DB: db, NoFilter: true})
	other.hold("robin", "a")
	other.release("robin", "a")
	// The second check ends while the first one's query still hangs, so it neither joined that nor waited for it.
	var later Result
	var err error
	setHook(&n.spy.afterRead, once(func() {
		other.claim("robin", "b")
		later, err = n.Check(t.Context(), "robin")
	}))
	n.expect(true, "robin")
	if err != nil || later.Reason != Taken {
		t.Errorf("%+v, %v", later, err)
	}
}

func TestEveryNodeSeesAnAcknowledgedWrite(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		nodes := []node{openNode(t, Config{DB: db}), openNode(t, Config{DB: db}), openNode(t, Config{DB: db, NoFilter: true})}
		for _, n := range nodes { // slow replies, which a lease counted from their end would trust too long
			setHook(&n.spy.afterPoll, func() { time.Sleep(25 * time.Millisecond) })
		}
		eventually(t, "two readers", func() bool { nodes[1].check("warm"); return nodes[0].stats().Readers == 2 })
		for i, name := range numbered("name", 9) {
			for _, n := range nodes {
				n.expect(true, name)
			}
			nodes[i%3].claim(name, "a")
			for _, n := range nodes {
				n.expect(false, name)
			}
		}
	})
}

func TestWithoutTheDatabaseNothingIsAnswered(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease})
	n.spy.down.Store(true)
	eventually(t, "the lease's end", func() bool { return n.Ready(t.Context()) != nil })
	_, checkErr := n.Check(t.Context(), "robin")
	_, claimErr := n.Claim(t.Context(), ClaimRequest{Name: "robin", Owner: "a"})
	for _, err := range []error{checkErr, claimErr} {
		if !errors.Is(err, ErrUnavailable) || !errors.Is(err, errDown) {
			t.Errorf("got %v", err)
		}
	}
	n.spy.down.Store(false)
	n.claim("robin", "a")

	must(t, n.Close())
	for _, err := range []error{errOf(n.Check(t.Context(), "lola")), errOf(n.Claim(t.Context(), ClaimRequest{Name: "lola", Owner: "a"}))} {
		if !errors.Is(err, ErrClosed) || errors.Is(err, ErrUnavailable) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestSuggestions(t *testing.T) {
	long := strings.Repeat("abcde", 6)
	for _, noFilter := range []bool{false, true} {
		n := openNode(t, Config{DB: sqlitePath(t), NoFilter: noFilter, Lease: shortLease})
		n.loadList(append(numbered("alice", 1001), "alice", long))
		for _, name := range []string{"Alice", long, "alice"} {
			res, err := n.CheckWith(t.Context(), CheckRequest{Name: name, Suggest: MaxSuggestions})
			if must(t, err); len(res.Suggestions) != MaxSuggestions {
				t.Fatalf("%+v", res)
			}
			for _, suggestion := range res.Suggestions {
				n.claim(suggestion, suggestion) // under owners of their own, so two with one key would clash
			}
		}
		if res, err := n.CheckWith(t.Context(), CheckRequest{Name: "bob", Suggest: 3}); err != nil || res.Suggestions != nil {
			t.Errorf("a free name: %+v, %v", res, err)
		}
		if free, err := n.Suggest(t.Context(), "admin", 2); err != nil || len(free) != 2 {
			t.Errorf("a reserved name: %v, %v", free, err)
		}
		if _, err := n.Suggest(t.Context(), "alice", 11); !errors.Is(err, ErrInvalid) {
			t.Errorf("too many: %v", err)
		}
	}
}
