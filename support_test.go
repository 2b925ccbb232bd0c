package dibs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func (n node) rename(from, to, owner string) {
	n.t.Helper()
	must(n.t, errOf(n.Rename(n.t.Context(), RenameRequest{From: from, To: to, Owner: owner})))
}

// leads expects a name to resolve to another, or with the empty one to nothing.
func (n node) leads(from, to string) {
	n.t.Helper()
	res, err := n.Resolve(n.t.Context(), from)
	if to == "" {
		is(n.t, err, ErrNotFound)
	} else if err != nil || res.Name != to {
		n.t.Fatalf("%s leads to %+v, %v; want %s", from, res, err, to)
	}
}

// history returns a name's events, read in pages of two.
func (n node) history(name string) (lines []string) {
	n.t.Helper()
	for req := (HistoryRequest{Name: name, Limit: 2}); ; {
		page, err := n.History(n.t.Context(), req)
		must(n.t, err)
		for _, e := range page.Events {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(e.Op, e.Name, e.Owner, e.From, e.To, e.FromOwner, e.Actor, e.Note)), " "))
		}
		if req.After = page.Next; page.Next == "" {
			return lines
		}
	}
}

func TestResolve(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, Lease: shortLease})
		n.claim("first", "a")
		n.rename("first", "second", "a")
		n.rename("second", "thi.rd", "a")
		n.pass(400 * 24 * time.Hour) // past the cooldown, and the history
		n.sweep()
		n.expect(true, "first", "second")
		n.claim("second", "b")
		n.leads("second", "second")
		n.leads("FIRST", "thi.rd")
		n.apply("gmail", false)
		n.leads("first", "thi.rd")
		must(t, errOf(n.Transfer(t.Context(), TransferRequest{Name: "third", Owner: "a", ToOwner: "c"})))
		n.leads("first", "")

		n.load("id,username\n1,Samuel\n2,samuel\n3,SamueL", ImportOptions{})
		n.rename("samuel", "samuel2", "1")
		n.release("samuel", "3")
		n.leads("Samuel", "samuel2")
		n.leads("samuel", "samuel")
		n.leads("SamueL", "")
		n.leads("SAMUEL", "")

		n.rename("samuel2", "samuel3", "1")
		n.forget("1")
		n.leads("samuel2", "")
	})
}

func TestHistory(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n, ctx := openNode(t, Config{DB: db, Lease: shortLease}), t.Context()
		n.hold("ro.bert", "guest")
		for range 2 {
			must(t, errOf(n.Claim(ctx, ClaimRequest{Name: "ro.bert", Owner: "ann", HeldBy: "guest", Actor: "signup", Note: "web"})))
			is(t, errOf(n.Claim(ctx, ClaimRequest{Name: "ro.bert", Owner: "eve"})), ErrTaken)
		}
		for range 2 {
			must(t, errOf(n.Transfer(ctx, TransferRequest{Name: "ro.bert", Owner: "ann", ToOwner: "bob", Note: "sold"})))
		}
		n.rename("ro.bert", "bobby1", "bob")
		must(t, errOf(n.Release(ctx, ReleaseRequest{Name: "ro.bert", Owner: "bob", Force: true, Actor: "staff"})))
		want := []string{"release ro.bert bob staff", "rename ro.bert bob bobby1", "transfer ro.bert bob ann sold", "claim ro.bert ann signup web"}
		if got := n.history("ro.bert"); !slices.Equal(got, want) {
			t.Fatalf("%q", got)
		}
		n.apply("gmail", false)
		if got := n.history("robert"); !slices.Equal(got, want) {
			t.Fatalf("after a change of rules: %q", got)
		}

		n.forget("ann")
		if got := n.history("robert"); !slices.Equal(got[2:], []string{"transfer ro.bert bob", "claim signup"}) {
			t.Fatalf("after forget: %q", got)
		}
		n.pass(366 * 24 * time.Hour)
		n.sweep()
		n.spy.skew.Store(0)
		if got := n.history("robert"); got != nil {
			t.Errorf("after a year: %q", got)
		}
	})
}

func TestAnOwnersNamesComeInPages(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, Lease: shortLease})
		want := numbered("name", 9)
		n.load("id,username\nother,Name3\norg,"+strings.Join(want, "\norg,"), ImportOptions{})
		n.hold("lapsed", "org")
		n.pass(time.Hour)
		var got []string
		for req := (NamesRequest{Owner: "org", Limit: 3}); ; {
			page, err := n.Names(t.Context(), req)
			if must(t, err); len(page.Names) != 3 {
				t.Fatalf("%+v", page)
			}
			for _, name := range page.Names {
				got = append(got, name.Name)
			}
			if req.After = page.Next; page.Next == "" {
				break
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%q", got)
		}
		is(t, errOf(n.Names(t.Context(), NamesRequest{Owner: "org", After: "*"})), ErrInvalid)
	})
}
