package mirror_test

import (
	"errors"
	"testing"

	"github.com/dibs/dibs"
)

const orgsTable = "CREATE TABLE orgs (id int PRIMARY KEY, slug text);"

var orgs = dibs.AttachOptions{Table: "orgs", Column: "slug", IDColumn: "id", OwnerPrefix: "org:"}

func TestTablesThatShareASpace(t *testing.T) {
	r := attached(t, usersTable+orgsTable+"INSERT INTO users VALUES (7, 'alice'), (8, 'both'); INSERT INTO orgs VALUES (7, 'acme'), (8, 'both')")
	if s := r.attach(orgs); !r.repeated && (s.Added != 2 || s.Removed != 0) || s.Collisions != 1 {
		t.Fatalf("summary %+v", s)
	}
	if s := r.expectFindings("collision both"); s.Table != "public.orgs, public.users" || s.Rows != 4 {
		t.Fatalf("summary %+v", s)
	}
	r.exec("DELETE FROM users WHERE id = 7; UPDATE orgs SET slug = 'alice' WHERE id = 8")
	r.expect("acme", "claimed org:7", "alice", "claimed org:8", "both", "claimed 8")
	r.exec("TRUNCATE users; INSERT INTO users VALUES (9, 'carol')")
	r.expect("acme", "claimed org:7", "both", "cooling 8", "carol", "claimed 9")

	// A table that cannot be trusted does not stand in the way of leaving another.
	r.exec("ALTER TABLE orgs DISABLE TRIGGER USER; INSERT INTO orgs VALUES (9, 'initech')")
	_, err := r.Detach(t.Context(), dibs.DetachOptions{Table: "usres"})
	r.expectRefusal(err, "no table usres")
	r.expectDetach(dibs.DetachOptions{Table: "users"}, "public.users", 1)
	r.expectDetach(dibs.DetachOptions{Table: "users"}, "", 0)
	r.exec("ALTER TABLE orgs ENABLE TRIGGER USER; DELETE FROM users; DELETE FROM orgs WHERE id = 7")
	r.expect("carol", "claimed 9", "initech", "claimed org:9", "acme", "cooling org:7")
	if _, err := r.Release(t.Context(), dibs.ReleaseRequest{Name: "initech", Owner: "org:9"}); !errors.Is(err, dibs.ErrAttached) {
		t.Fatalf("got %v, want ErrAttached", err)
	}
	r.attach(users)
	r.expectFindings()
	r.expectDetach(dibs.DetachOptions{}, "public.users, public.orgs", 2)
	r.expectNothingLeft()
}

func TestTriggersThatWereMadeAhead(t *testing.T) {
	r := attached(t, usersTable+orgsTable)
	plan, err := dibs.PlanAttach(t.Context(), r.url, orgs)
	r.must(err)
	r.exec(plan.SQL + "INSERT INTO orgs VALUES (1, 'acme'); INSERT INTO users VALUES (1, 'alice')")
	r.expect("alice", "claimed 1", "acme", "free")
	if n := r.number("SELECT count(*) FROM dibs_inbox WHERE seq > 0"); n != 0 {
		t.Fatalf("%d marks stay", n)
	}
	r.attach(orgs)
	r.expect("acme", "claimed org:1")
}

func TestPrefixesThatAreAmbiguous(t *testing.T) {
	r := attached(t, usersTable+orgsTable+"CREATE TABLE teams (id text, slug text)")
	for _, prefix := range []string{"", "1", "-", "(no"} {
		o := orgs
		o.OwnerPrefix = prefix
		_, err := r.Attach(t.Context(), o)
		r.expectRefusal(err, "keep their rows apart")
	}
	r.attach(orgs)
	_, err := r.Attach(t.Context(), dibs.AttachOptions{Table: "teams", Column: "slug", IDColumn: "id", OwnerPrefix: "o"})
	r.expectRefusal(err, "keep their rows apart")
	_, err = r.Attach(t.Context(), dibs.AttachOptions{Table: "orgs", Column: "slug", IDColumn: "id", OwnerPrefix: "other:"})
	r.expectRefusal(err, "detach the table first")
}

func TestScopes(t *testing.T) {
	r := attached(t, `CREATE TABLE users (id int PRIMARY KEY, name text, team int, handle text);`+orgsTable+`
		INSERT INTO users VALUES (1, 'alice', 10, 'sam'), (2, 'bob', 20, 'sam'), (3, 'carol', NULL, 'sam');
		INSERT INTO orgs VALUES (1, 'acme')`)
	handles := dibs.AttachOptions{Table: "users", Column: "handle", IDColumn: "id", Space: "handles"}
	if _, err := r.Attach(t.Context(), handles); !errors.Is(err, dibs.ErrNoSpace) {
		t.Fatalf("got %v, want ErrNoSpace", err)
	}
	r.must(r.AddSpace(t.Context(), "handles", dibs.SpaceOptions{Scoped: true}))
	_, err := r.Attach(t.Context(), handles)
	r.expectRefusal(err, "needs one")
	handles.ScopeColumn = "team"
	if s := r.attach(handles); !r.repeated && s.Added != 2 || s.Skipped != 1 || s.Collisions != 0 {
		t.Fatalf("summary %+v", s)
	}
	fixed := orgs
	fixed.Space, fixed.Scope = "handles", "10"
	r.attach(fixed)
	r.expect("handles/10/sam", "claimed 1", "handles/20/sam", "claimed 2", "handles/30/sam", "free", "sam", "free",
		"handles/10/acme", "claimed org:1", "handles/20/acme", "free")

	r.exec("UPDATE users SET team = 30, name = 'alicia' WHERE id = 1; DELETE FROM orgs")
	r.expect("handles/10/sam", "cooling 1", "handles/30/sam", "claimed 1", "alicia", "claimed 1", "handles/10/acme", "cooling org:1")
	leads, err := inTime(r, func() (dibs.Resolution, error) { return r.In("handles", "10").Resolve(t.Context(), "sam") })
	if !errors.Is(err, dibs.ErrNotFound) {
		t.Fatalf("a redirect leaves its scope: %+v, %v", leads, err)
	}
	r.exec("ALTER TABLE users RENAME team TO club; UPDATE users SET club = 40 WHERE id = 3")
	r.expect("handles/40/sam", "claimed 3")
	r.unseen("UPDATE users SET club = 50 WHERE id = 2")
	handles.ScopeColumn = "club"
	r.attach(handles)
	r.expect("handles/20/sam", "cooling 2", "handles/50/sam", "claimed 2")
	r.expectFindings()

	r.expectRefusal(r.DropSpace(t.Context(), "handles"), "detach it first")
	r.expectDetach(dibs.DetachOptions{Table: "orgs"}, "public.orgs", 0)
	r.expectDetach(dibs.DetachOptions{Table: "users"}, "public.users", 6)
	r.must(r.DropSpace(t.Context(), "handles"))
}
