package dibs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func (n node) addSpace(name string, o SpaceOptions) {
	n.t.Helper()
	must(n.t, n.AddSpace(n.t.Context(), name, o))
}

// Each place has a map of its own. The ids are made of the bytes that a stored key's prefix is made of.
func TestNothingCrossesSpacesOrScopes(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n, rng, ctx := openNode(t, Config{DB: db, Lease: shortLease}), rand.New(rand.NewPCG(5, 6)), t.Context()
		n.addSpace("slugs", SpaceOptions{})
		n.addSpace("handles", SpaceOptions{Scoped: true})
		places := []Space{n.Space, n.In("slugs", "")}
		for _, scope := range []string{"t", "T", "t ", "tro", "\x00", "\x00\x00", "\x01t", "\xff", "\xff\xff", "T01", "tol", strings.Repeat("\xff", MaxScopeBytes)} {
			places = append(places, n.In("handles", scope))
		}
		texts := []string{"robin", "bin", "trobin", "robin2", "robin3"}
		owners, cooling := map[string]string{}, map[string]bool{}
		for step := range 1200 {
			i, text := rng.IntN(len(places)), texts[rng.IntN(len(texts))]
			place, id, owner := places[i], fmt.Sprint(i, "/", text), fmt.Sprint("owner", i)
			switch dice := rng.IntN(20); {
			case dice == 0:
				must(t, errOf(place.Claim(ctx, ClaimRequest{Name: text, Owner: owner})))
				owners[id], cooling[id] = owner, false
			case dice == 1 && owners[id] != "":
				must(t, errOf(place.Release(ctx, ReleaseRequest{Name: text, Owner: owner})))
				cooling[id] = true
			}
			res, err := place.CheckWith(ctx, CheckRequest{Name: text, Suggest: 3})
			must(t, err)
			rec, _ := place.Lookup(ctx, text)
			taken := slices.ContainsFunc(res.Suggestions, func(name string) bool { return owners[fmt.Sprint(i, "/", name)] != "" })
			if res.Available != (owners[id] == "") || rec.Owner != owners[id] || (rec.State == Cooling) != cooling[id] || taken {
				t.Fatalf("step %d: %q in place %d is %+v, %+v; want owner %q", step, text, i, res, rec, owners[id])
			}
		}
		if n.stats().Checks.Cache == 0 {
			t.Error("the cache never answered")
		}
		// A text that spells out another space's stored key.
		must(t, errOf(n.In("slugs", "").Claim(ctx, ClaimRequest{Name: "secret", Owner: "a"})))
		is(t, errOf(n.Lookup(ctx, "\x00\x01\x00secret")), ErrNotFound)
		is(t, errOf(n.Release(ctx, ReleaseRequest{Name: "\x00\x01\x00secret", Owner: "a"})), ErrNotFound)
	})
}

func TestWrongPlaces(t *testing.T) {
	n, ctx := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease}), t.Context()
	n.addSpace("handles", SpaceOptions{Scoped: true})
	n.addSpace("handles", SpaceOptions{Scoped: true})
	is(t, n.AddSpace(ctx, "handles", SpaceOptions{}), ErrInvalid)
	is(t, n.AddSpace(ctx, "Two Words", SpaceOptions{}), ErrInvalid)
	is(t, n.DropSpace(ctx, DefaultSpace), ErrInvalid)
	for place, want := range map[Space]error{
		n.In("absent", ""): ErrNoSpace, n.In("handles", ""): ErrInvalid, n.In("", "t"): ErrInvalid,
		n.In("handles", strings.Repeat("t", MaxScopeBytes+1)): ErrInvalid,
	} {
		is(t, errOf(place.Check(ctx, "robin")), want)
		is(t, errOf(place.Claim(ctx, ClaimRequest{Name: "robin", Owner: "a"})), want)
		is(t, errOf(place.Import(ctx, strings.NewReader("robin"), ImportOptions{})), want)
	}
	public := CheckRequest{Name: "robin", PublicOnly: true}
	is(t, errOf(n.In("handles", "t").CheckWith(ctx, public)), ErrNoSpace)
	must(t, n.SetPublic(ctx, "handles", true))
	must(t, errOf(n.In("handles", "t").CheckWith(ctx, public)))
}

func TestScopesAreErasedAndSpacesDropped(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n, ctx := openNode(t, Config{DB: db, Lease: shortLease}), t.Context()
		n.addSpace("handles", SpaceOptions{Scoped: true})
		all, one, two := n.In("handles", ""), n.In("handles", "t1"), n.In("handles", "t10")
		must(t, errOf(all.Import(ctx, strings.NewReader("id,username,org\n1,Sam,t1\n2,sam,t1\n1,sam,t10\n3,lola,t10"), ImportOptions{ScopeColumn: "org"})))
		must(t, errOf(one.Claim(ctx, ClaimRequest{Name: "robin", Owner: "1"})))
		n.claim("robin", "1")
		if page, err := all.Names(ctx, NamesRequest{Owner: "1"}); err != nil || len(page.Names) != 3 {
			t.Fatalf("%+v, %v", page, err)
		}

		if erased, err := one.Erase(ctx); err != nil || erased != 3 {
			t.Fatalf("erased %d, %v", erased, err)
		}
		if history, err := one.History(ctx, HistoryRequest{Name: "robin"}); err != nil || len(history.Events) > 0 {
			t.Errorf("%+v, %v", history, err)
		}
		must(t, errOf(one.Claim(ctx, ClaimRequest{Name: "sam", Owner: "9"})))
		is(t, errOf(two.Claim(ctx, ClaimRequest{Name: "sam", Owner: "9"})), ErrTaken)
		if released, err := all.Forget(ctx, "1"); err != nil || released != 1 {
			t.Errorf("forget released %d, %v", released, err)
		}

		must(t, errOf(all.ApplyRules(ctx, "gmail", ApplyOptions{})))
		n.expectRecord("robin", Record{Name: "robin", Owner: "1", State: Claimed})
		n.expect(true, "ro.bin")
		must(t, errOf(two.Lookup(ctx, "lo.la")))

		must(t, n.DropSpace(ctx, "handles"))
		n.addSpace("handles", SpaceOptions{Scoped: true})
		is(t, errOf(two.Lookup(ctx, "lola")), ErrNotFound)
		if meta := n.db.Latest(); meta.Rows() != 1 || n.stats().Names != 1 {
			t.Errorf("%d rows are left", meta.Rows())
		}
		n.expectWhole()
	})
}

func TestAnExportBringsItsSpaces(t *testing.T) {
	ctx := t.Context()
	old := openNode(t, Config{DB: sqlitePath(t), Rules: "gmail", Lease: shortLease})
	old.addSpace("handles", SpaceOptions{Scoped: true, Public: true, Rules: "unicode"})
	old.addSpace("empty", SpaceOptions{Rules: "email"})
	old.claim("jane.roe", "a")
	tenant := "100%\xff\x00"
	must(t, errOf(old.In("handles", tenant).Claim(ctx, ClaimRequest{Name: "zoë", Owner: "b", Note: "by hand"})))
	must(t, errOf(old.In("handles", tenant).Rename(ctx, RenameRequest{From: "zoë", To: "zoe.b", Owner: "b"})))
	export := func(n node) string {
		var out strings.Builder
		must(t, errOf(n.ExportWith(ctx, &out, ExportOptions{History: true})))
		return out.String()
	}
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, Lease: shortLease})
		if _, err := n.Import(ctx, strings.NewReader(export(old)+"{broken"), ImportOptions{}); err == nil || len(n.stats().Spaces) != 1 {
			t.Fatalf("a malformed export: %v, and the spaces are %+v", err, n.stats().Spaces)
		}
		for range 2 {
			n.load(export(old), ImportOptions{})
			if got, want := slices.Sorted(strings.Lines(export(n))), slices.Sorted(strings.Lines(export(old))); !slices.Equal(got, want) {
				t.Fatalf("%s\nwant\n%s", got, want)
			}
		}
		n.expect(false, "janeroe")
		if res, err := n.In("handles", tenant).Resolve(ctx, "zoë"); err != nil || res.Name != "zoe.b" {
			t.Errorf("%+v, %v", res, err)
		}
	})

	// One database's names become another's space.
	var own strings.Builder
	must(t, errOf(old.In("", "").Export(ctx, &own)))
	must(t, errOf(old.In("people", "").Import(ctx, strings.NewReader(own.String()), ImportOptions{})))
	must(t, errOf(old.In("people", "").Lookup(ctx, "janeroe")))
	if _, err := old.In("people", "").Import(ctx, strings.NewReader(export(old)), ImportOptions{}); err == nil || errors.Is(err, ErrUnavailable) {
		t.Errorf("several spaces into one: %v", err)
	}
}
