package dibs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/txn"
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
	onEachStore(t, func(t *testing.T, db string) {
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
		server.awaitFilter()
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
	n.awaitFilter()
	n.apply(rulesFile(t, `preset = "default"`+"\n"+`reserved = ["acme"]`), false)
	if res := n.check("ACME"); res.Reason != "reserved" || n.spy.scans.Load() != 1 {
		t.Errorf("%+v after %d scans", res, n.spy.scans.Load())
	}
}

// Writes come between all the transactions of a change. The result must be that of a change made after them.
func TestApplyRulesCatchesUpWithWrites(t *testing.T) {
	for _, way := range [][2]string{{"default", "gmail"}, {"gmail", "default"}} {
		onEachStore(t, func(t *testing.T, db string) {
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
						_, _ = writer.Transfer(t.Context(), TransferRequest{Name: name(), Owner: owner, ToOwner: fmt.Sprint(rng.IntN(3))})
					}
				}
			}
			scramble()

			n := openNode(t, Config{DB: db, NoFilter: true})
			var last string
			var rounds int
			n.spy.inTurn.Store(true) // the job renews its lease from another goroutine
			setHook(&n.spy.afterWrite, func() {
				if rules, err := writer.Rules(t.Context()); err == nil && rules.MinLength() == map[string]int{"default": 3, "gmail": 6}[way[0]] {
					scramble()
					last, rounds = writer.exported(), rounds+1
				}
			})
			n.apply(way[1], false)

			calm := openNode(t, Config{DB: sqlitePath(t), Rules: way[0], NoFilter: true, Lease: shortLease})
			calm.load(last, ImportOptions{})
			calm.apply(way[1], false)
			if got, want := writer.owners(), calm.owners(); got != want || rounds < 3 {
				t.Errorf("%v after %d rounds:\n%s\nwant\n%s", way, rounds, got, want)
			}
			writer.expectWhole()
			for _, owner := range []string{"0", "1", "2"} {
				if got, want := writer.forget(owner), calm.forget(owner); got != want {
					t.Errorf("owner %s has %d names, want %d", owner, got, want)
				}
			}
		})
	}
}

// owners lists the claims, and the keys that are taken.
func (n node) owners() string {
	var lines []string
	for line := range strings.Lines(n.exported()) {
		var e struct{ Name, Owner, State, Key string }
		must(n.t, json.Unmarshal([]byte(line), &e))
		if e.State == "claimed" {
			lines = append(lines, e.Key+" "+e.Name+" "+e.Owner)
		}
		if e.State == "claimed" || e.State == "cooling" {
			lines = append(lines, e.Key)
		}
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}

func TestAKilledChangeLeavesTheOldRules(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
		n.claim("jane.roe", "a")
		before := n.exported()
		ctx, cancel := context.WithCancel(t.Context())
		setHook(&n.spy.afterWrite, func() {
			if meta := n.db.Latest(); meta.Rows() == 1 && n.db.Catalog().Space(DefaultSpace).Next != nil {
				cancel() // the name has just been copied
			}
		})
		if _, err := n.ApplyRules(ctx, "gmail", ApplyOptions{}); !errors.Is(err, context.Canceled) || n.exported() != before {
			t.Fatalf("%v, and the names are now %s", err, n.exported())
		}
		n.expect(true, "janeroe")

		rows := func() int64 { meta := n.db.Latest(); return meta.Rows() }
		left := rows()
		if n.sweep(); left != 2 || rows() != 1 || n.exported() != before {
			t.Errorf("%d rows before the sweep, and %d after", left, rows())
		}
	})
}

func TestKeysFromOtherUnicodeTablesAreRefusedUntilRekeyed(t *testing.T) {
	db := sqlitePath(t)
	old := openNode(t, Config{DB: db, Rules: "unicode", NoFilter: true, Lease: shortLease})
	old.claim("müller", "a")
	must(t, old.changeCatalog(t.Context(), func(_ *txn.Txn, c *catalog.Catalog) error {
		c.Space(DefaultSpace).KeyVersion = "older"
		return nil
	}))

	n := openNode(t, Config{DB: db})
	if _, err := n.Check(t.Context(), "müller"); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "rules apply") {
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

// A change of rules makes no table, so publications, grants and row security stay as they are.
func TestAChangeOfRulesNeedsNoDDLAndOneConnection(t *testing.T) {
	db := pgtest.URL(t)
	must(t, Init(t.Context(), Config{DB: db, Lease: shortLease}))
	must(t, pgtest.Exec(strings.Replace(db, pgtest.Role+"@", "postgres@", 1), `
		CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'DDL'; END $$;
		CREATE EVENT TRIGGER refuse ON ddl_command_start EXECUTE FUNCTION refuse()`))
	n := openReal(t, Config{DB: db + "&pool_max_conns=1"})
	n.claim("jane.roe", "a")
	n.apply("gmail", false)
	must(t, n.AddSpace(t.Context(), "slugs", SpaceOptions{}))
	must(t, n.DropSpace(t.Context(), "slugs"))
	n.expect(false, "janeroe")
}

func TestReservationsAtOnceLoseNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		nodes := []node{openNode(t, Config{DB: db, Lease: shortLease}), openNode(t, Config{DB: db})}
		nodes[0].claim("brand2", "a")
		brands := numbered("brand", 10)[2:]
		var operators sync.WaitGroup
		for i, name := range brands {
			operators.Go(func() {
				res, err := nodes[i%2].Reserve(t.Context(), ReserveRequest{Name: name})
				if err != nil || !res.Changed || (res.Owner == "a") != (i == 0) {
					t.Errorf("%s: %+v, %v", name, res, err)
				}
			})
		}
		operators.Wait()
		nodes[0].apply("unicode", false) // which was written without them
		for _, name := range brands {
			if res := nodes[1].check(name); res.Reason != "reserved" {
				t.Errorf("%+v", res)
			}
		}
		must(t, errOf(nodes[0].Unreserve(t.Context(), ReserveRequest{Name: "brand3"})))
		nodes[1].claim("brand3", "b")

		denying := rulesFile(t, `preset = "unicode"`+"\n"+`deny = ["*3"]`)
		nodes[1].claim("other3", "c")
		if sum, findings := nodes[0].apply(denying, true); !slices.Contains(findings, "reserved other3 1") || sum.Reserved != 2 {
			t.Errorf("%+v, %q", sum, findings)
		}
	})
}
