package mirror_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

func TestMaintenanceCostsNoPass(t *testing.T) {
	r := attached(t, usersTable)
	before := r.stamps()
	for _, table := range []string{"users", "dibs_inbox", "dibs_attachment", "dibs_names"} {
		r.exec("REINDEX TABLE CONCURRENTLY " + table)
		r.exec("VACUUM FULL " + table)
	}
	r.exec("INSERT INTO users VALUES (1, 'alice')")
	r.expect("alice", "claimed 1")
	r.expectStamps(before)
}

func (r *rig) expectStamps(before string) {
	r.Helper()
	if after := r.stamps(); after != before {
		r.Fatalf("the stamp went from %s to %s", before, after)
	}
}

// A write that meets a lock, such as that of VACUUM FULL, waits for half a second. A slower try proves nothing.
func TestBriefLockOnTheInboxCostsNoPass(t *testing.T) {
	r := attached(t, usersTable)
	writer, id := r.connect(pgtest.Role), 0
	r.eventually("a lock that is brief", func() bool {
		r.expectFindings() // which finishes any pass that the last try called for
		before, done := r.stamps(), make(chan error, 1)
		r.exec("BEGIN; LOCK dibs_inbox")
		id++
		started := time.Now()
		go func() {
			_, err := writer.Exec(t.Context(), fmt.Sprintf("INSERT INTO users VALUES (%d, 'user%[1]d')", id))
			done <- err
		}()
		r.eventually("the write to wait", func() bool {
			return len(done) > 0 || r.number(fmt.Sprint("SELECT cardinality(pg_blocking_pids(", writer.PgConn().PID(), "))")) > 0
		})
		r.exec("COMMIT")
		r.must(<-done)
		brief := time.Since(started) < 500*time.Millisecond
		r.expect(fmt.Sprint("user", id), fmt.Sprint("claimed ", id))
		if brief {
			r.expectStamps(before)
		}
		return brief
	})
}

func TestTriggersLeaveTheLockTimeoutAlone(t *testing.T) {
	r := attached(t, usersTable)
	r.exec("SET lock_timeout = '7s'; BEGIN; INSERT INTO users VALUES (1, 'alice')")
	if r.number("SELECT setting::int FROM pg_settings WHERE name = 'lock_timeout'") != 7000 {
		t.Fatal("the application's lock_timeout has changed")
	}
}

func TestRenameOfTheColumnOfNames(t *testing.T) {
	r := attached(t, `CREATE TABLE users (id int, name text) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF users DEFAULT`)
	r.exec(`INSERT INTO users VALUES (1, 'alice'); ALTER TABLE users RENAME name TO login;
		INSERT INTO users VALUES (2, 'bob'), (3, 'carol'); UPDATE users SET login = 'alicia' WHERE id = 1; DELETE FROM users WHERE id = 3`)
	r.expectNoMiss()
	r.expect("alice", "cooling 1", "alicia", "claimed 1", "bob", "claimed 2", "carol", "cooling 3")

	slow := r.connect(pgtest.Role)
	r.execOn(slow, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	r.exec("ALTER TABLE users RENAME login TO handle")
	r.execOn(slow, "INSERT INTO users VALUES (4, 'dave'); COMMIT")
	r.expect("dave", "claimed 4")
}

func TestObjectsAreClosedUntilGranted(t *testing.T) {
	r := newRig(t, usersTable)
	pid := r.number("SELECT pg_backend_pid()")
	anon, early, late := fmt.Sprint("anon", pid), fmt.Sprint("early", pid), fmt.Sprint("late", pid)
	r.must(pgtest.Shared(t).Admin(fmt.Sprintf("CREATE ROLE %s; CREATE ROLE %s LOGIN; CREATE ROLE %s LOGIN", anon, early, late)))
	for _, kind := range []string{"TABLES", "SEQUENCES", "FUNCTIONS"} {
		r.exec("ALTER DEFAULT PRIVILEGES GRANT ALL ON " + kind + " TO " + anon)
	}
	grant := func(role string) {
		r.must(r.doneInTime(func() error { return dibs.Init(t.Context(), dibs.Config{DB: r.url, Grant: []string{role}}) }))
	}
	r.exec("GRANT SELECT ON users TO " + early + ", " + late)
	grant(early)
	r.attach(users)
	if r.number(fmt.Sprintf(`SELECT (has_table_privilege('%s', 'dibs_inbox', 'SELECT, INSERT, DELETE')
		OR has_table_privilege('%[1]s', 'dibs_attachment', 'SELECT, UPDATE') OR has_sequence_privilege('%[1]s', 'dibs_missed', 'USAGE')
		OR has_sequence_privilege('%[1]s', 'dibs_inbox_seq_seq', 'USAGE, UPDATE')
		OR has_function_privilege('%[1]s', 'dibs_record()', 'EXECUTE'))::int`, anon)) != 0 {
		t.Fatal("the default privileges have opened an object")
	}
	grant(late)
	for _, role := range []string{early, late} {
		r.must(r.Close())
		r.Registry = r.openAs(dibs.Config{DB: r.urlAs(role), NoFilter: true})
		r.exec("TRUNCATE users; INSERT INTO users VALUES (1, 'first" + role + "')")
		r.expect("first"+role, "claimed 1")
		r.exec("DELETE FROM users")
		r.expect("first"+role, "cooling 1")
	}
}

func TestVirtualColumnsAreRefused(t *testing.T) {
	r := newRig(t, usersTable)
	r.needsServer(18)
	r.exec("ALTER TABLE users ADD uid bigint GENERATED ALWAYS AS (id + 1) VIRTUAL, ADD login text GENERATED ALWAYS AS (lower(name)) VIRTUAL")
	for _, columns := range [][2]string{{"name", "uid"}, {"login", "id"}} {
		_, err := r.Attach(t.Context(), dibs.AttachOptions{Table: "users", Column: columns[0], IDColumn: columns[1]})
		r.expectRefusal(err, "virtual generated column")
	}
}

func TestBackfillOutlastsTheTransactionTimeout(t *testing.T) {
	r := newRig(t, usersTable+"INSERT INTO users SELECT i, CASE i WHEN 1 THEN 'alice' END FROM generate_series(1, 70000) i")
	r.needsServer(17)
	r.whileDown(func() { r.exec("ALTER DATABASE " + r.app.Config().Database + " SET transaction_timeout = '1s'") })
	o := users
	o.Progress = func(stage string, _, _ int64) {
		if stage == "reading the table" {
			r.exec("SELECT pg_sleep(1.2)")
		}
	}
	r.attach(o)
	r.expect("alice", "claimed 1")
}
