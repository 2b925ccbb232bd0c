package dibs

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/store"
)

func (n node) apply(rules string, dry bool) (sum ApplySummary, findings []string) {
	n.t.Helper()
	sum, err := n.ApplyRules(n.t.Context(), rules, ApplyOptions{DryRun: dry, Report: func(f RuleFinding) {
		findings = append(findings, fmt.Sprint(f.Kind, " ", f.Key, " ", len(f.Members)))
	}})
	must(n.t, err)
	return sum, slices.Sorted(slices.Values(findings))
}

func TestApplyRules(t *testing.T) {
	onBothStores(t, func(t *testing.T, db string) {
		server, n := openNode(t, Config{DB: db, Lease: shortLease}), openNode(t, Config{DB: db, NoFilter: true})
		n.claim("jane.roe", "a")
		n.claim("janeroe", "b")
		n.hold("j.aneroe", "c")
		n.claim("john.doe", "d")
		n.forget("d")
		server.expect(true, "ja.neroe", "johndoe")

		for _, dry := range []bool{true, false} {
			sum, findings := n.apply("gmail", dry)
			if sum != (ApplySummary{Names: 2, Rekeyed: 3, Collisions: 1, Displaced: 1}) ||
				!slices.Equal(findings, []string{"collision janeroe 2", "displaced janeroe 1"}) {
				t.Errorf("dry run %v: %+v, %q", dry, sum, findings)
			}
			server.expect(dry, "ja.neroe", "johndoe")
		}
		eventually(t, "a new filter", func() bool { return server.stats().Filter.Ready })
		server.expect(false, "ja.neroe", "johndoe")

		// Back again the owners part, and the erased name can no longer be told from its other spellings.
		if _, findings := n.apply("default", false); !slices.Equal(findings, []string{"unprotected johndoe 0"}) {
			t.Errorf("%q", findings)
		}
		for name, owner := range map[string]string{"jane.roe": "a", "janeroe": "b"} {
			if rec, err := server.Lookup(t.Context(), name); err != nil || rec.Owner != owner || rec.Others != nil || n.forget(owner) != 1 {
				t.Errorf("%s: %+v, %v", name, rec, err)
			}
		}
	})
}

func TestRulesWithTheSameKeysKeepTheFilter(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease})
	eventually(t, "a filter", func() bool { return n.stats().Filter.Ready })
	n.apply(rulesFile(t, `preset = "default"`+"\n"+`reserved = ["acme"]`), false)
	if res := n.check("ACME"); res.Reason != "reserved" || n.spy.scans.Load() != 1 {
		t.Errorf("%+v after %d scans", res, n.spy.scans.Load())
	}
}

// Writes come between all the transactions of a change. The result must be that of a change made after them.
func TestApplyRulesCatchesUpWithWrites(t *testing.T) {
	for _, way := range [][2]string{{"default", "gmail"}, {"gmail", "default"}} {
		onBothStores(t, func(t *testing.T, db string) {
			writer := openNode(t, Config{DB: db, Rules: way[0], NoFilter: true, Lease: shortLease})
			rng := rand.New(rand.NewPCG(3, 4))
			name := func() string {
				return []string{"janeroe", "jane.roe", "j.aneroe"}[rng.IntN(3)] + fmt.Sprint(2+rng.IntN(8))
			}
			scramble := func() {
				for range 40 {
					owner := fmt.Sprint(rng.IntN(3))
					switch rng.IntN(8) {
					case 0, 1, 2:
						writer.load("id,username\n"+owner+","+name(), ImportOptions{})
					case 3, 4:
						_, _ = writer.Rename(t.Context(), RenameRequest{From: name(), To: name(), Owner: owner})
					case 5:
						_, _ = writer.Release(t.Context(), ReleaseRequest{Name: name(), Owner: owner})
					default:
						_, _ = writer.Release(t.Context(), ReleaseRequest{Name: name(), Force: true})
					}
				}
			}
			scramble()

			n := openNode(t, Config{DB: db, NoFilter: true})
			var last string
			rounds := 0
			setHook(&n.spy.afterWrite, func() {
				if rules, err := writer.Rules(t.Context()); err == nil && rules.MinLength() == map[string]int{"default": 3, "gmail": 6}[way[0]] {
					scramble()
					last, rounds = writer.exported(), rounds+1
				}
			})
			sum, _ := n.apply(way[1], false)

			calm := openNode(t, Config{DB: sqlitePath(t), Rules: way[0], NoFilter: true, Lease: shortLease})
			calm.load(last, ImportOptions{})
			calm.apply(way[1], false)
			if got, want := writer.exported(), calm.exported(); got != want || rounds < 3 || sum.Names != calm.stats().Names {
				t.Errorf("%v after %d rounds, with %d names:\n%s\nwant\n%s", way, rounds, sum.Names, got, want)
			}
			for _, owner := range []string{"0", "1", "2"} {
				if got, want := writer.forget(owner), calm.forget(owner); got != want {
					t.Errorf("owner %s has %d names, want %d", owner, got, want)
				}
			}
		})
	}
}

func TestAKilledChangeLeavesTheOldRules(t *testing.T) {
	onBothStores(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, Lease: shortLease})
		n.claim("jane.roe", "a")
		before := n.exported()
		ctx, cancel := context.WithCancel(t.Context())
		setHook(&n.spy.afterWrite, func() {
			if n.spy.writes.Load() > 2 {
				cancel()
			}
		})
		if _, err := n.ApplyRules(ctx, "gmail", ApplyOptions{}); !errors.Is(err, context.Canceled) || n.exported() != before {
			t.Fatalf("%v, and the names are now %s", err, n.exported())
		}
		n.expect(true, "janeroe")

		hasShadow := func() bool {
			return nil == n.store.Write(t.Context(), func(tx store.Tx) error {
				_, err := tx.Get(store.Shadow, []string{"x"})
				return err
			})
		}
		left := hasShadow()
		n.pass(time.Minute)
		if must(t, n.sweep(t.Context())); !left || hasShadow() {
			t.Errorf("shadow tables before the sweep: %v, after: %v", left, hasShadow())
		}
	})
}

func TestKeysFromOtherUnicodeTablesAreRefusedUntilRekeyed(t *testing.T) {
	db := sqlitePath(t)
	old := openNode(t, Config{DB: db, Rules: "unicode", NoFilter: true, Lease: shortLease})
	old.claim("müller", "a")
	_, err := store.Update(t.Context(), old.store, func(e *store.Edit) error {
		rules, err := e.Rules()
		rules.KeyVersion, e.State.Epoch = "older", store.NewToken()
		return errors.Join(err, e.SetRules(rules))
	})
	must(t, err)

	n := openNode(t, Config{DB: db})
	if _, err := n.Check(t.Context(), "müller"); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "rules apply") {
		t.Errorf("got %v", err)
	}
	n.apply("unicode", false)
	n.expect(false, "MÜLLER")
}

// A deployment may apply its rules each time it runs.
func TestApplyingTheSameRulesDisturbsNoImport(t *testing.T) {
	db := sqlitePath(t)
	n, other := openNode(t, Config{DB: db, Lease: shortLease}), openNode(t, Config{DB: db, NoFilter: true})
	setHook(&n.spy.afterWrite, func() { other.apply("default", false) })
	n.load("id,username\na,robin", ImportOptions{})
	n.expect(false, "robin")
}

func TestNewTablesKeepTheOwnerAndTheGrants(t *testing.T) {
	server, db := pgtest.Shared(t), pgtest.URL(t)
	as := func(role string) string { return strings.Replace(db, pgtest.Role+"@", role+"@", 1) }
	owner := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
	role := fmt.Sprint("Guest", store.NewToken())
	must(t, server.Admin(`CREATE ROLE "`+role+`" LOGIN`))
	must(t, pgtest.Exec(db, `GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO "`+role+`"`))
	guest := openNode(t, Config{DB: as(role), NoFilter: true})

	openNode(t, Config{DB: as("postgres"), NoFilter: true}).apply("gmail", false)
	owner.claim("jane.roe", "a")
	guest.claim("john.doe", "b")
	owner.apply("default", false)
	guest.expect(false, "jane.roe", "john.doe")
}
