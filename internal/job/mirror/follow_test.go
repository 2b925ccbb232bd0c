package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

func TestBackfillKeepsOldNames(t *testing.T) {
	r := newRig(t, usersTable+`INSERT INTO users VALUES (1, 'Sam'), (2, 'sam'), (3, 'o''neil'), (4, NULL), (5, '  '), (6, 'Zoë'),
		(7, repeat('x', 100000)), (8, repeat('y', 3000))`)
	r.expect("sam", "free")
	other := &rig{T: t, Registry: r.open(dibs.Config{NoFilter: true})}
	s := other.attach(users)
	if want := (dibs.AttachSummary{Table: "public.users", Rows: 8, Skipped: 3, Added: 5, Collisions: 1}); !other.repeated && s != want {
		t.Fatalf("summary %+v, want %+v", s, want)
	}
	r.expect("sam", "claimed 1 2", "o'neil", "claimed 3", "Zoë", "claimed 6", strings.Repeat("y", 3000), "claimed 8", "tom", "free")
	if v := r.expectFindings("collision sam"); v.Differences != 0 || v.Collisions != 1 || v.Rows != 8 {
		t.Fatalf("summary %+v", v)
	}

	// This node was running before the other attached, and now follows alone.
	r.must(other.Close())
	r.exec("DELETE FROM users WHERE id = 1")
	r.expect("sam", "claimed 2")
	r.exec("DELETE FROM users WHERE id = 2")
	r.expect("sam", "cooling 2")
}

func TestEveryKindOfWrite(t *testing.T) {
	r := attached(t, usersTable)
	for _, step := range [][]string{
		{"INSERT INTO users VALUES (1, 'alice'), (2, 'bob'), (3, NULL)", "alice", "claimed 1", "bob", "claimed 2"},
		{"UPDATE users SET name = 'alicia' WHERE id = 1", "alice", "cooling 1", "alicia", "claimed 1"},
		{"UPDATE users SET name = 'carol' WHERE id = 3", "carol", "claimed 3"},
		{"UPDATE users SET name = NULL WHERE id = 3", "carol", "cooling 3"},
		{"UPDATE users SET name = 'carol' WHERE id = 2", "carol", "claimed 2", "bob", "cooling 2"},
		{"UPDATE users SET id = 20 WHERE id = 2", "carol", "claimed 20"},
		{"UPDATE users SET name = CASE id WHEN 1 THEN 'carol' WHEN 20 THEN 'alicia' END", "carol", "claimed 1", "alicia", "claimed 20"},
		{"INSERT INTO users VALUES (1, 'dave') ON CONFLICT (id) DO UPDATE SET name = excluded.name", "dave", "claimed 1"},
		{"DELETE FROM users WHERE id = 1", "dave", "cooling 1"},
		{"BEGIN; INSERT INTO users VALUES (4, 'erin'); DELETE FROM users WHERE id = 20; ROLLBACK", "erin", "free", "alicia", "claimed 20"},
		{`BEGIN; SAVEPOINT s; INSERT INTO users VALUES (4, 'erin'); ROLLBACK TO s; INSERT INTO users VALUES (5, 'fay'), (6, 'gus');
			COMMIT`, "erin", "free", "fay", "claimed 5", "gus", "claimed 6"},
		{"BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO users VALUES (7, 'hal'); COMMIT", "hal", "claimed 7"},
		{"BEGIN; TRUNCATE users; ROLLBACK", "fay", "claimed 5"},
		{"TRUNCATE users; INSERT INTO users VALUES (8, 'gus'), (9, 'ivy')", "fay", "cooling 5", "gus", "claimed 8", "ivy", "claimed 9"},
	} {
		r.exec(step[0])
		r.expect(step[1:]...)
	}
	r.expectFindings()
	r.expectNoMiss()
}

func TestCopyOfManyRows(t *testing.T) {
	r := attached(t, usersTable)
	const rows = 12_000
	var data strings.Builder
	for i := range rows {
		fmt.Fprintf(&data, "%d\tuser%d\n", i, i)
	}
	_, err := r.app.PgConn().CopyFrom(t.Context(), strings.NewReader(data.String()), "COPY users (id, name) FROM STDIN")
	r.must(err)
	r.expect("user11999", "claimed 11999", "user0", "claimed 0")
	r.expectFindings()
}

func TestTriggersCostLittle(t *testing.T) {
	r := attached(t, usersTable)
	r.whileDown(func() {
		r.exec("INSERT INTO users SELECT i, 'user' || i FROM generate_series(1, 100) i")
		if ids := r.number("SELECT count(DISTINCT xmin::text) FROM dibs_inbox WHERE seq > 0"); ids > 2 {
			t.Errorf("one statement used %d transaction ids", ids)
		}
		r.exec("UPDATE users SET bio = 'hello', name = name, id = id")
		if marks := r.number("SELECT count(*) FROM dibs_inbox WHERE seq > 0"); marks != 100 {
			t.Errorf("%d marks: an update that keeps the name and id must leave none", marks)
		}
	})
}

func TestCommitsOutOfOrder(t *testing.T) {
	r := attached(t, usersTable)
	slow := r.connect(pgtest.Role)
	r.execOn(slow, "BEGIN; INSERT INTO users VALUES (1, 'early')")
	r.exec("INSERT INTO users VALUES (2, 'later')")
	r.expect("later", "claimed 2", "early", "free")
	r.execOn(slow, "COMMIT")
	r.expect("early", "claimed 1")
}

func TestWritesWhileDibsIsDown(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'alice'), (2, 'bob')")
	r.whileDown(func() {
		r.exec("UPDATE users SET name = 'alicia' WHERE id = 1; DELETE FROM users WHERE id = 2; INSERT INTO users VALUES (3, 'carol')")
	})
	r.expect("alice", "cooling 1", "alicia", "claimed 1", "bob", "cooling 2", "carol", "claimed 3")
}

func TestWritesDuringTheBackfill(t *testing.T) {
	r := newRig(t, usersTable+"INSERT INTO users VALUES (1, 'alice'), (2, 'bob')")
	o, written := users, false
	o.Progress = func(stage string, done, _ int64) {
		if stage == "storing names" && done == 0 && !written { // the table has been read, and no name is stored
			written = true
			r.exec("UPDATE users SET name = 'alicia' WHERE id = 1; DELETE FROM users WHERE id = 2; INSERT INTO users VALUES (3, 'carol')")
			r.exec("BEGIN; LOCK users") // or a worker that took the job over could finish it
			r.expectNoAnswer("being read")
			r.exec("COMMIT")
		}
	}
	r.attach(o)
	r.expect("alice", "cooling 1", "alicia", "claimed 1", "bob", "cooling 2", "carol", "claimed 3")
	r.expectFindings()
}

func TestAnotherNodeFinishesAnAbandonedBackfill(t *testing.T) {
	r := newRig(t, usersTable+"INSERT INTO users VALUES (1, 'alice')")
	r.whileDown(func() {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		o, node := users, &rig{T: t, Registry: r.open(dibs.Config{NoFilter: true})}
		o.Progress = func(string, int64, int64) { cancel() }
		if _, err := node.Attach(ctx, o); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		r.must(node.Close())
	})
	r.expect("alice", "claimed 1")
}

func TestClaimsSeeRowsThatNoPollHasSeen(t *testing.T) {
	t.Parallel()
	r := &rig{T: t, url: pgtest.URL(t)}
	r.app = r.connect(pgtest.Role)
	r.exec(usersTable)
	r.Registry = r.openAs(dibs.Config{DB: r.url, Create: true, NoFilter: true, Lease: 400 * time.Millisecond})
	r.attach(users)
	r.must(r.Ready(t.Context())) // whose lease covers the claim
	r.exec("INSERT INTO users VALUES (1, 'alice')")
	if _, err := r.Claim(t.Context(), dibs.ClaimRequest{Name: "alice", Owner: "2"}); !errors.Is(err, dibs.ErrTaken) {
		t.Fatalf("got %v, want ErrTaken", err)
	}
}

func TestRowsMeetClaimsAndHolds(t *testing.T) {
	r := attached(t, usersTable)
	ctx := t.Context()
	r.importText("Dora\n")
	_, err := r.Hold(ctx, dibs.HoldRequest{Name: "carol", Owner: "session"})
	r.must(err)
	for name, owner := range map[string]string{"alice": "1", "bob": "99"} {
		_, err = r.Claim(ctx, dibs.ClaimRequest{Name: name, Owner: owner})
		r.must(err)
	}
	r.exec("INSERT INTO users VALUES (1, 'Alice'), (2, 'bob'), (3, 'carol'), (4, 'Dora')")
	r.expect("alice", "claimed 1", "bob", "claimed 2 99", "carol", "claimed 3", "dora", "claimed 4")
	if s := r.expectFindings("conflict bob"); s.Differences != 1 {
		t.Fatalf("summary %+v", s)
	}
	if _, err := r.Release(ctx, dibs.ReleaseRequest{Name: "alice", Owner: "1"}); !errors.Is(err, dibs.ErrAttached) {
		t.Fatalf("got %v, want ErrAttached", err)
	}
	r.exec("DELETE FROM users")
	r.expect("alice", "cooling 1", "bob", "claimed 99")
	r.must(r.Forget(ctx, "1"))
	r.expect("alice", "cooling ")
	r.expectFindings()
}

// churn writes as an application would, until stop. None of its statements may fail.
func (r *rig) churn(sessions int) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var wg sync.WaitGroup
	for session := range sessions {
		conn, random := r.connect(pgtest.Role), rand.New(rand.NewPCG(7, uint64(session)))
		wg.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				id := random.IntN(50)*sessions + session
				sql := fmt.Sprintf("INSERT INTO users VALUES (%d, 'User%dx%[1]d') ON CONFLICT (id) DO UPDATE SET name = excluded.name", id, random.IntN(5))
				if random.IntN(4) == 0 {
					sql = fmt.Sprint("DELETE FROM users WHERE id = ", id)
				}
				if _, err := conn.Exec(r.Context(), "BEGIN;"+sql+[]string{";COMMIT", ";COMMIT", ";ROLLBACK"}[random.IntN(3)]); err != nil {
					r.Error(err)
					return
				}
			}
		})
	}
	stop = func() { cancel(); wg.Wait() }
	r.Cleanup(stop)
	return stop
}

// expectTable asks for every row of the table, apart from Verify.
func (r *rig) expectTable() {
	r.Helper()
	var pairs []string
	r.must(r.app.QueryRow(r.Context(), "SELECT ARRAY(SELECT unnest(ARRAY[name, 'claimed ' || id]) FROM users)").Scan(&pairs))
	if len(pairs) == 0 {
		r.Fatal("the table is empty")
	}
	r.expect(pairs...)
}

// It runs all the goroutines, and is the one to choose for the race detector.
func TestEverythingWhileTheApplicationWrites(t *testing.T) {
	r := newRig(t, usersTable+"INSERT INTO users VALUES (1000, 'first.last')")
	stop := r.churn(3)
	r.url += "&default_query_exec_mode=cache_describe" // as behind a pooler
	r.open(dibs.Config{})
	r.attach(users)
	for range 5 {
		r.expectFindings()
	}
	r.attach(users)
	r.must(r.ApplyRules(t.Context(), "gmail", dibs.ApplyOptions{}))
	r.expect("firstlast", "claimed 1000")
	r.expectFindings()
	r.exec("ALTER TABLE users DISABLE TRIGGER USER")
	time.Sleep(50 * time.Millisecond)
	r.exec("ALTER TABLE users ENABLE TRIGGER USER")
	r.expectFindings()
	stop()
	r.expectTable()
	r.exec("DELETE FROM users WHERE id = 1000; ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
	r.expect("firstlast", "claimed 1000")
	r.exec("ALTER TABLE users NO FORCE ROW LEVEL SECURITY")
	r.expectSoon("firstlast", "cooling 1000")
	r.exec("INSERT INTO users SELECT i, NULL FROM generate_series(2000, 7000) i; DELETE FROM users WHERE id >= 2000")
	r.expectTable()
	_, err := r.Detach(t.Context(), dibs.DetachOptions{})
	r.must(err)
	r.expectTable()
}
