package mirror_test

import (
	"context"
	"errors"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

func TestDetachKeepsTheNamesAsClaims(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'Sam'), (2, 'sam')")
	r.exec("INSERT INTO users VALUES (3, 'carol')")
	for _, want := range []dibs.DetachSummary{{Table: "public.users", Kept: 3}, {}} {
		if s, err := r.Detach(t.Context(), dibs.DetachOptions{}); err != nil || !r.repeated && s != want {
			t.Fatalf("got %+v, %v, want %+v", s, err, want)
		}
	}
	r.expectNothingLeft()
	r.exec("DELETE FROM users WHERE id = 1; INSERT INTO users VALUES (4, 'dave')")
	r.expect("sam", "claimed 1 2", "dave", "free")
	_, err := r.Release(t.Context(), dibs.ReleaseRequest{Name: "sam", Owner: "1"})
	r.must(err)

	r.attach(users)
	r.expect("sam", "claimed 2", "carol", "claimed 3", "dave", "claimed 4")
	r.expectFindings()
}

func TestAttachAndDetachWaitForOpenTransactionsAndBlockNobody(t *testing.T) {
	r := newRig(t, usersTable)
	slow := r.connect(pgtest.Role)
	r.exec("SET statement_timeout = '10s'")
	for i, change := range []func() error{
		func() error { _, err := r.Attach(t.Context(), users); return err },
		func() error { _, err := r.Detach(t.Context(), dibs.DetachOptions{}); return err },
	} {
		id := []string{"1", "2"}[i]
		r.execOn(slow, "BEGIN; INSERT INTO users VALUES ("+id+", 'slow"+id+"')")
		done := make(chan error, 1)
		go func() { done <- change() }()
		r.eventually("a try for the lock", func() bool {
			return r.number("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'users'::regclass") > 0
		})
		r.exec("INSERT INTO users VALUES (1" + id + ", 'quick" + id + "')")
		r.execOn(slow, "COMMIT")
		r.must(<-done)
		r.expect("slow"+id, "claimed "+id, "quick"+id, "claimed 1"+id)
	}
}

func TestDetachReadsATableThatCannotBeTrusted(t *testing.T) {
	for name, fault := range map[string]string{
		"disabled":         "ALTER TABLE users DISABLE TRIGGER dibs_insert",
		"function dropped": "DROP FUNCTION dibs_record CASCADE",
		"inbox dropped":    "DROP TABLE dibs_inbox",
	} {
		t.Run(name, func(t *testing.T) {
			r := attached(t, usersTable)
			r.exec("INSERT INTO users VALUES (1, 'alice')")
			r.exec(fault + "; INSERT INTO users VALUES (2, 'bob')")
			r.expectDetach(dibs.DetachOptions{}, "public.users", 2)
			r.expect("alice", "claimed 1", "bob", "claimed 2")
			r.expectNothingLeft()
		})
	}
}

func TestDetachRefusesATableThatItCannotRead(t *testing.T) {
	const disable = "ALTER TABLE users DISABLE TRIGGER USER;"
	for name, fault := range map[string]string{
		"rows hidden":    disable + "ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
		"table renamed":  "DROP FUNCTION dibs_record CASCADE; ALTER TABLE users RENAME TO people",
		"table swapped":  "ALTER TABLE users RENAME TO old;" + usersTable,
		"column dropped": "ALTER TABLE users DROP name CASCADE",
		"record dropped": "DROP TABLE dibs_attachment",
	} {
		t.Run(name, func(t *testing.T) {
			r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'alice')")
			r.exec("INSERT INTO users VALUES (2, 'bob');" + fault)
			_, err := r.Detach(t.Context(), dibs.DetachOptions{})
			r.expectRefusal(err, "cannot be read")
			r.expectNoAnswer("cannot follow")

			_, err = r.Detach(t.Context(), dibs.DetachOptions{Force: true})
			r.must(err)
			_, err = r.Release(t.Context(), dibs.ReleaseRequest{Name: "alice", Owner: "1"})
			r.must(err)
			r.expectNothingLeft()
			r.expectFindings()
		})
	}
}

func TestDetachFromATableThatIsGone(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'alice')")
	r.exec("INSERT INTO users VALUES (2, 'bob'); DROP TABLE users")
	r.expectNoAnswer("are gone")
	r.expectFindings("triggers")
	r.expectDetach(dibs.DetachOptions{Table: "users"}, "public.users", 2)
	r.expect("alice", "claimed 1", "bob", "claimed 2")
	r.expectNothingLeft()
}

func TestAnotherNodeFinishesAnAbandonedDetach(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'alice')")
	r.whileDown(func() {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		node := &rig{T: t, Registry: r.open(dibs.Config{NoFilter: true})}
		_, err := node.Detach(ctx, dibs.DetachOptions{Progress: func(string, int64, int64) { cancel() }})
		if r.must(node.Close()); !errors.Is(err, context.Canceled) || r.number("SELECT role FROM dibs_names") != 2 {
			t.Fatalf("got %v, or the name is a claim already", err)
		}
	})
	r.eventually("the end of the detach", func() bool { return r.number("SELECT count(to_regclass('dibs_inbox'))") == 0 })
	_, err := r.Release(t.Context(), dibs.ReleaseRequest{Name: "alice", Owner: "1"})
	r.must(err)
	r.expectNothingLeft()
}
