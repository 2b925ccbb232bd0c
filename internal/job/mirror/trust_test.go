package mirror_test

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

func TestWritesOfAnotherRole(t *testing.T) {
	r := attached(t, usersTable)
	role := fmt.Sprint("web", r.number("SELECT pg_backend_pid()"))
	r.must(pgtest.Shared(t).Admin("CREATE ROLE " + role + " LOGIN"))
	r.exec("GRANT INSERT ON users TO " + role)
	// The session's own objects and search path mean nothing to the triggers.
	r.execOn(r.connect(role), `CREATE TEMP TABLE dibs_inbox (old_id text, new_id text); SET search_path = pg_temp;
		INSERT INTO public.users VALUES (1, 'alice'), (2, 'bob')`)
	r.execOn(r.connect("postgres"), "SET session_replication_role = replica; INSERT INTO users VALUES (3, 'carol')")
	r.expect("alice", "claimed 1", "bob", "claimed 2", "carol", "claimed 3")
	if n := r.number(`SELECT count(*) FROM pg_proc, dibs_missed WHERE proname = 'dibs_record' AND NOT is_called
		AND proconfig = '{"search_path=pg_catalog, pg_temp"}' AND NOT has_function_privilege('` + role + `', oid, 'EXECUTE')`); n != 1 {
		t.Fatal("the function missed a change, has no search path of its own, or is open to other roles")
	}
}

// The application's transaction is one conflict short of failing, and a serializable read of the inbox would be that one.
func TestSerializableAsTheDefault(t *testing.T) {
	r := attached(t, usersTable+"CREATE TABLE visits AS SELECT 0 AS n")
	r.whileDown(func() {
		r.exec("ALTER DATABASE " + r.app.Config().Database + " SET default_transaction_isolation = serializable")
	})
	slow := r.connect(pgtest.Role)
	r.execOn(slow, "BEGIN; SELECT n FROM visits")
	r.execOn(r.connect(pgtest.Role), "UPDATE visits SET n = 1")
	r.expect("alice", "free")
	r.execOn(slow, "INSERT INTO users VALUES (1, 'alice'); COMMIT")
	r.expect("alice", "claimed 1")
	r.expectNoMiss()
}

// A logical replica of the whole database gets the publisher's marks, whose numbers its own sequence knows nothing of.
func TestMarksWithTheSameNumber(t *testing.T) {
	r := attached(t, usersTable)
	r.exec(`INSERT INTO dibs_inbox (seq, new_id) OVERRIDING SYSTEM VALUE VALUES (2, '9');
		INSERT INTO users VALUES (1, 'alice'), (2, 'bob')`)
	r.expect("alice", "claimed 1", "bob", "claimed 2")
	r.expectNoMiss()
}

func (r *rig) expectNoMiss() {
	r.Helper()
	if r.number("SELECT count(*) FROM dibs_missed WHERE is_called") != 0 {
		r.Fatal("the triggers missed a change")
	}
}

func TestInboxThatWasEmptied(t *testing.T) {
	r := attached(t, usersTable)
	r.exec("INSERT INTO users VALUES (1, 'alice'); TRUNCATE dibs_inbox")
	r.expect("alice", "claimed 1")
	r.exec("INSERT INTO users VALUES (2, 'bob'); DELETE FROM dibs_inbox")
	r.expect("bob", "claimed 2")
}

func TestInboxOfAnotherDibsIsGone(t *testing.T) {
	r := attached(t, usersTable+"CREATE SCHEMA other; CREATE TABLE other.teams (id int PRIMARY KEY, name text)")
	r.url += "&search_path=other"
	other := &rig{T: t, Registry: r.open(dibs.Config{NoFilter: true})}
	other.attach(dibs.AttachOptions{Table: "teams", Column: "name", IDColumn: "id"})
	r.exec("DROP TABLE other.dibs_inbox")
	r.exec("INSERT INTO users VALUES (1, 'alice'); INSERT INTO other.teams VALUES (1, 'reds'); INSERT INTO users VALUES (2, 'bob')")
	r.expect("alice", "claimed 1", "bob", "claimed 2", "reds", "free")
}

func TestSchemaOfDibsDropped(t *testing.T) {
	t.Parallel()
	r := &rig{T: t, url: pgtest.URL(t)}
	r.app = r.connect(pgtest.Role)
	r.exec(usersTable + "CREATE SCHEMA dibs")
	r.url += "&search_path=dibs,public"
	r.Registry = r.open(dibs.Config{NoFilter: true}) // a poll could deadlock with the DROP
	r.attach(users)
	r.exec("INSERT INTO users VALUES (1, 'alice'); DROP SCHEMA dibs CASCADE; INSERT INTO users VALUES (2, 'bob')")
	r.expectNoAnswer("missing")
	r.expectNothingLeft()
}

func TestRenames(t *testing.T) {
	r := attached(t, usersTable+"CREATE SCHEMA shop")
	r.exec("INSERT INTO users VALUES (1, 'alice'); ALTER TABLE users RENAME name TO login; INSERT INTO users VALUES (2, 'bob')")
	r.expect("alice", "claimed 1", "bob", "claimed 2")
	r.exec("INSERT INTO users VALUES (3, 'carol'); ALTER TABLE users RENAME id TO uid; INSERT INTO users VALUES (4, 'dave')")
	r.expect("carol", "claimed 3", "dave", "claimed 4")

	missed := r.number("SELECT last_value FROM dibs_missed")
	r.exec(`ALTER TABLE users RENAME TO people; ALTER TABLE people SET SCHEMA shop; CREATE VIEW users AS SELECT * FROM shop.people;
		ALTER TABLE shop.people ADD age int; UPDATE users SET login = 'alicia' WHERE uid = 1`)
	r.expect("alice", "cooling 1", "alicia", "claimed 1")
	if r.number("SELECT last_value FROM dibs_missed") != missed {
		t.Fatal("the function still uses the id column's old name")
	}
	r.attach(dibs.AttachOptions{Table: "shop.people", Column: "login", IDColumn: "uid"})
	r.exec("DROP VIEW users;" + usersTable) // the old name may now be used for something else
	r.expectFindings()
}

// Each fault lets the application's write through, and stops the answers until it is mended.
func TestFaultsStopAnswersAndNoWrites(t *testing.T) {
	for name, c := range map[string]struct{ fault, cause, cure string }{
		"disabled":         {"ALTER TABLE users DISABLE TRIGGER USER", "is disabled", "ALTER TABLE users ENABLE TRIGGER USER"},
		"disabled for now": {"ALTER TABLE users DISABLE TRIGGER dibs_insert", "is disabled", ""},
		"trigger dropped":  {"DROP TRIGGER dibs_insert ON users", "are gone", ""},
		"function dropped": {"DROP FUNCTION dibs_record CASCADE", "are gone", ""},
		"inbox dropped":    {"DROP TABLE dibs_inbox", "is missing", ""},
		"all dropped":      {"DROP TABLE dibs_attachment, dibs_inbox; DROP SEQUENCE dibs_missed", "is missing", ""},
		"inbox renamed":    {"ALTER TABLE dibs_inbox RENAME TO away", "is missing", "ALTER TABLE away RENAME TO dibs_inbox"},
		"table remade":     {"DROP TABLE users;" + usersTable, "are gone", ""},
		"table swapped":    {"ALTER TABLE users RENAME TO old; CREATE TABLE users (LIKE old INCLUDING ALL)", "another table", ""},
		"column remade":    {"ALTER TABLE users DROP name CASCADE, ADD name text", "are gone", ""},
		"column swapped":   {"ALTER TABLE users RENAME name TO old; ALTER TABLE users ADD name text", "another column", ""},
		"rights revoked": {
			"REVOKE INSERT ON dibs_inbox FROM app; REVOKE USAGE, UPDATE ON dibs_missed FROM app", "may not use",
			"GRANT ALL ON dibs_inbox, dibs_missed TO app",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := attached(t, usersTable)
			r.exec(c.fault)
			r.exec("INSERT INTO users (id, name) VALUES (1, 'alice')")
			r.expectNoAnswer(c.cause)
			if c.cure == "" {
				r.attach(users)
			} else {
				r.exec(c.cure)
			}
			r.expect("alice", "claimed 1")
			r.exec("INSERT INTO users (id, name) VALUES (2, 'bob')")
			r.expect("bob", "claimed 2")
			r.expectFindings()
			if n := r.number("SELECT count(*) FROM pg_trigger WHERE tgenabled = 'A' AND tgrelid = 'users'::regclass"); n != 4 {
				t.Fatalf("%d triggers fire always", n)
			}
		})
	}
}

func TestTriggersThatWereOffWhileDibsWasDown(t *testing.T) {
	r := attached(t, usersTable)
	r.whileDown(func() {
		r.exec(`ALTER TABLE users DISABLE TRIGGER dibs_insert; INSERT INTO users VALUES (1, 'alice');
			ALTER TABLE users ENABLE ALWAYS TRIGGER dibs_insert`)
	})
	r.expect("alice", "claimed 1")
}

func TestBackfillWaitsForTheTransactionThatMissedAChange(t *testing.T) {
	r := attached(t, usersTable)
	slow := r.connect(pgtest.Role)
	r.exec("BEGIN; LOCK dibs_inbox IN EXCLUSIVE MODE")
	r.execOn(slow, "BEGIN; INSERT INTO users VALUES (1, 'alice')")
	r.exec("COMMIT")
	r.expectNoAnswer("being read")
	r.execOn(slow, "COMMIT")
	r.expect("alice", "claimed 1")
}

func TestDumpAndRestore(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'alice')")
	server := pgtest.Shared(t)
	dump := r.dumpFile("whole")
	r.whileDown(func() {
		r.exec("ALTER TABLE users RENAME name TO login; INSERT INTO users VALUES (2, 'bob')")
		r.must(server.Run("pg_dump", "-Fc", "-f", dump, r.url))
	})
	r.exec("INSERT INTO users VALUES (3, 'carol')")
	r.expect("carol", "claimed 3")

	r.restoring = true
	restored := func() {
		r.exec("INSERT INTO users VALUES (4, 'dave')")
		r.expect("alice", "claimed 1", "bob", "claimed 2", "carol", "free", "dave", "claimed 4")
		r.expectFindings()
	}
	r.must(server.Run("pg_restore", "--clean", "--exit-on-error", "-d", r.url, dump))
	restored()

	r.whileDown(func() {
		r.url = pgtest.URL(t)
		r.must(server.Run("pg_restore", "--exit-on-error", "-d", r.url, dump))
		r.app = r.connect(pgtest.Role)
	})
	restored()
}

func TestRestoreOfDibsAlone(t *testing.T) {
	r := newRig(t, usersTable+"INSERT INTO users VALUES (1, 'alice')")
	server := pgtest.Shared(t)
	before, after := r.dumpFile("before"), r.dumpFile("after")
	r.must(server.Run("pg_dump", "-Fc", "--table=dibs_*", "-f", before, r.url))
	r.attach(users)
	r.must(server.Run("pg_dump", "-Fc", "--table=dibs_*", "-f", after, r.url))
	r.exec("INSERT INTO users VALUES (2, 'bob')")
	r.restoring = true
	for _, dump := range []string{before, after} {
		r.expect("bob", "claimed 2")
		r.must(server.Run("pg_restore", "--clean", "--if-exists", "--exit-on-error", "-d", r.url, dump))
		r.expect("alice", "claimed 1", "bob", "claimed 2")
	}
}

func (r *rig) dumpFile(name string) string {
	return filepath.Join(pgtest.Shared(r.T).Dir, fmt.Sprint(name, r.number("SELECT pg_backend_pid()"), ".dump"))
}

func TestVerifyListsEachDifferenceAndAttachMendsIt(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'alice'), (2, 'bob'), (3, 'carol')")
	r.unseen("DELETE FROM users WHERE id = 1; UPDATE users SET name = 'Bob' WHERE id = 2; INSERT INTO users VALUES (4, 'dave')")
	if s := r.expectFindings("extra alice", "differs bob", "missing dave"); s.Differences != 3 {
		t.Fatalf("summary %+v", s)
	}
	if s := r.attach(users); !r.repeated && (s.Added != 2 || s.Removed != 2) {
		t.Fatalf("summary %+v", s)
	}
	r.expect("alice", "cooling 1", "bob", "claimed 2", "dave", "claimed 4")
	r.expectFindings()

	r.exec("ALTER TABLE users DISABLE TRIGGER USER; INSERT INTO users VALUES (5, 'erin')")
	r.expectFindings("triggers", "missing erin")
	if _, err := r.Export(t.Context(), io.Discard); !errors.Is(err, dibs.ErrUnavailable) {
		t.Fatalf("an export that lacks a row: got %v", err)
	}
}
