package mirror_test

import (
	"errors"
	"io"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

// threeSpaces is a rig whose default space has no table, and whose space orgs follows one. The result attaches users
// to the space people.
func threeSpaces(t *testing.T) (*rig, dibs.AttachOptions) {
	t.Helper()
	r := newRig(t, usersTable+orgsTable+"INSERT INTO users VALUES (1, 'alice'), (2, 'bob'); INSERT INTO orgs VALUES (1, 'acme')")
	r.must(r.AddSpace(t.Context(), "people", dibs.SpaceOptions{}))
	r.must(r.AddSpace(t.Context(), "orgs", dibs.SpaceOptions{}))
	o, people := orgs, users
	o.Space, people.Space = "orgs", "people"
	r.attach(o)
	return r, people
}

// expectOthersGoOn may be called once.
func (r *rig) expectOthersGoOn() {
	r.Helper()
	r.must(r.Ready(r.Context()))
	r.claim("robin", "7")
	r.exec("UPDATE orgs SET slug = 'initech'")
	_, err := inTime(r, func() (dibs.Outcome, error) {
		return r.In("orgs", "").Claim(r.Context(), dibs.ClaimRequest{Name: "initech", Owner: "7"})
	})
	if !errors.Is(err, dibs.ErrTaken) {
		r.Fatalf("got %v, want ErrTaken", err)
	}
	r.expect("robin", "claimed 7", "wren", "free", "orgs//initech", "claimed org:1", "orgs//acme", "cooling org:1")
	_, err = inTime(r, func() (int64, error) { return r.In("orgs", "").Export(r.Context(), io.Discard) })
	r.must(err)
}

func TestBrokenTableStopsOnlyItsSpace(t *testing.T) {
	r, o := threeSpaces(t)
	ctx, people := t.Context(), r.In("people", "")
	r.attach(o)
	tx, err := r.connect(pgtest.Role).Begin(ctx)
	r.must(err)
	ticket, err := r.JoinPgx(ctx, tx)
	r.must(err)
	for _, space := range []dibs.Space{r.Space, people} {
		_, err := inTime(r, func() (dibs.Outcome, error) {
			return space.Claim(ctx, dibs.ClaimRequest{Name: "both", Owner: "9", Ticket: ticket})
		})
		r.must(err)
	}

	r.exec("ALTER TABLE users DISABLE TRIGGER dibs_insert_2; INSERT INTO users VALUES (3, 'carol'); UPDATE users SET name = 'alicia' WHERE id = 1")
	r.must(tx.Commit(ctx))
	r.expectOthersGoOn()
	r.expectSoon("both", "claimed 9")
	r.expectNoAnswerIn(people, "is disabled")
	for what, call := range map[string]func() error{
		"CheckAll": func() error { _, err := people.CheckAll(ctx, []string{"carol"}); return err },
		"Suggest":  func() error { _, err := people.Suggest(ctx, "carol", 1); return err },
		"Lookup":   func() error { _, err := people.Lookup(ctx, "carol"); return err },
		"Resolve":  func() error { _, err := people.Resolve(ctx, "carol"); return err },
		"Names":    func() error { _, err := people.Names(ctx, dibs.NamesRequest{Owner: "3"}); return err },
		"History":  func() error { _, err := people.History(ctx, dibs.HistoryRequest{Name: "carol"}); return err },
		"Export":   func() error { _, err := r.Export(ctx, io.Discard); return err },
	} {
		if err := call(); !errors.Is(err, dibs.ErrUnavailable) {
			t.Errorf("%s: got %v, want ErrUnavailable", what, err)
		}
	}
	_, err = inTime(r, func() (dibs.Result, error) {
		return people.CheckWith(ctx, dibs.CheckRequest{Name: "carol", PublicOnly: true})
	})
	if !errors.Is(err, dibs.ErrNoSpace) {
		t.Errorf("the fault gives a private space away: %v", err)
	}

	r.exec("ALTER TABLE users ENABLE TRIGGER dibs_insert_2")
	r.expect("people//carol", "claimed 3", "people//alicia", "claimed 1", "people//both", "claimed 9")
	r.expectFindings()
}

func TestMissingInboxStopsOnlyAttachedSpaces(t *testing.T) {
	r, _ := threeSpaces(t)
	r.exec("ALTER TABLE dibs_inbox RENAME TO away")
	r.expectNoAnswerIn(r.In("orgs", ""), "is missing")
	r.claim("robin", "7")
	r.expect("robin", "claimed 7")
}

func TestNodeIsNotReadyWithoutAnySpace(t *testing.T) {
	r := attached(t, usersTable)
	r.exec("ALTER TABLE users DISABLE TRIGGER USER")
	r.awaitPoll()
	if _, err := r.Stats(t.Context()); !errors.Is(err, dibs.ErrUnavailable) || !errors.Is(r.Ready(t.Context()), dibs.ErrUnavailable) {
		t.Fatalf("the node is ready, or Stats gives %v", err)
	}
}

// The backfill finds bob gone, and removes him after the other space's drain has met his return.
func TestBackfillStopsOnlyItsSpace(t *testing.T) {
	r, o := threeSpaces(t)
	r.attach(o)
	r.must(r.Close())
	r.exec("TRUNCATE users; INSERT INTO users VALUES (1, 'alice')")
	r.Registry = r.open(dibs.Config{NoFilter: true}) // which starts no backfill by itself
	written := false
	o.Progress = func(stage string, done, _ int64) {
		if stage != "storing names" || done != 0 || written {
			return
		}
		written = true
		r.exec("INSERT INTO users VALUES (2, 'bob'); UPDATE users SET name = 'alicia' WHERE id = 1")
		lock := r.connect(pgtest.Role)
		r.execOn(lock, "BEGIN; LOCK users") // or a worker that took the job over could finish it
		r.expectOthersGoOn()
		r.expectNoAnswerIn(r.In("people", ""), "being read")
		r.execOn(lock, "COMMIT")
		// A node may answer from the commit that confirms the table, so this fails that commit if bob is missing.
		r.exec(`CREATE FUNCTION has_bob() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
				ASSERT NEW.stamp NOT LIKE '{%' OR EXISTS (SELECT FROM dibs_names WHERE owner = '2' AND role = 2), 'bob is missing';
				RETURN NEW;
			END$$;
			CREATE TRIGGER has_bob BEFORE UPDATE ON dibs_attachment FOR EACH ROW EXECUTE FUNCTION has_bob()`)
	}
	if r.attach(o); !r.repeated && !written {
		t.Fatal("there was no backfill")
	}
	r.expect("people//bob", "claimed 2", "people//alicia", "claimed 1", "people//alice", "cooling 1")
	r.expectFindings()
}

func TestWrongScopeIsRefusedBesideATable(t *testing.T) {
	r := attached(t, usersTable)
	r.must(r.AddSpace(t.Context(), "handles", dibs.SpaceOptions{Scoped: true}))
	for _, space := range []dibs.Space{r.In("", "7"), r.In("handles", "")} {
		_, err := inTime(r, func() (dibs.Outcome, error) {
			return space.Claim(t.Context(), dibs.ClaimRequest{Name: "robin", Owner: "1"})
		})
		r.expectRefusal(err, "scope")
	}
}

func TestFailedPassStopsOnlyItsSpace(t *testing.T) {
	r, o := threeSpaces(t)
	r.attach(o)
	r.exec("TRUNCATE orgs, users; INSERT INTO users VALUES (3, 'carol'); REVOKE SELECT ON orgs FROM CURRENT_USER")
	r.expect("people//carol", "claimed 3", "people//alice", "cooling 1")
	if _, err := r.In("orgs", "").Check(t.Context(), "anybody"); !errors.Is(err, dibs.ErrUnavailable) {
		t.Fatalf("got %v, want ErrUnavailable", err)
	}
	r.exec("GRANT SELECT ON orgs TO CURRENT_USER")
	r.expect("orgs//acme", "cooling org:1")
}
