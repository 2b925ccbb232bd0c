package mirror_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

func TestKindsOfID(t *testing.T) {
	for kind, ids := range map[string][2]string{
		"smallint": {"1", "-2"},
		"numeric":  {"1", "2.50"},
		"uuid":     {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12"},
		"text":     {`a,"b\{}`, "NULL"},
		"char(8)":  {"ab", "cd"},
		"citext":   {"Ab", "cD"},
		"code":     {"x1", "x2"},
	} {
		t.Run(kind, func(t *testing.T) {
			r := attached(t, `CREATE EXTENSION citext; CREATE DOMAIN code AS varchar(5);
				CREATE TABLE users (id `+kind+` PRIMARY KEY, name citext); INSERT INTO users VALUES ('`+ids[0]+`', 'alice')`)
			r.exec(`INSERT INTO users VALUES ('` + ids[1] + `', 'bob')`)
			r.expect("alice", "claimed "+ids[0], "bob", "claimed "+ids[1])
			r.exec("DELETE FROM users WHERE name = 'alice'; UPDATE users SET name = 'BOB'")
			r.expect("alice", "cooling "+ids[0])
			if record, err := r.Lookup(t.Context(), "bob"); err != nil || record.Name != "BOB" {
				t.Fatalf("got %+v, %v", record, err)
			}
			r.expectFindings()
		})
	}
}

func TestIDsThatAreMissingOrShared(t *testing.T) {
	r := attached(t, "CREATE TABLE users (id text, name text); INSERT INTO users VALUES (NULL, 'alice'), ('1', 'bob'), ('1', 'bobby')")
	r.exec("INSERT INTO users VALUES ('', 'carol'), (repeat('9', 5000), 'dave'); DELETE FROM users WHERE name IN ('alice', 'bob')")
	r.expect("alice", "cooling (no id)", "carol", "claimed (no id)", "dave", "claimed (no id)", "bob", "cooling 1", "bobby", "claimed 1")
	r.expectFindings()
}

func TestNameThatIsTheID(t *testing.T) {
	r := newRig(t, "CREATE TABLE users (name text PRIMARY KEY); INSERT INTO users VALUES ('alice')")
	r.attach(dibs.AttachOptions{Table: "users", Column: "name", IDColumn: "name"})
	r.exec("UPDATE users SET name = 'alicia'")
	r.expect("alice", "cooling alice", "alicia", "claimed alicia")
}

func TestNamesThatAreNotUTF8(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	database := fmt.Sprint("ascii", time.Now().UnixNano())
	r := &rig{T: t, url: server.URL(pgtest.Role, database)}
	r.must(server.Admin("CREATE DATABASE " + database + " OWNER app ENCODING SQL_ASCII TEMPLATE template0"))
	r.app, r.Registry = r.connect(pgtest.Role), r.open(dibs.Config{})
	r.exec(usersTable + `INSERT INTO users VALUES (1, E'caf\xe9'), (2, 'Zoë')`)
	r.attach(users)
	r.exec(`INSERT INTO users VALUES (3, E'ren\xe9'), (4, E'a\\b')`)
	r.expect("caf\uFFFD", "claimed 1", "zoë", "claimed 2", "ren\uFFFD", "claimed 3", `a\b`, "claimed 4")
	r.expectFindings()
}

func TestGeneratedNames(t *testing.T) {
	r := attached(t, `CREATE TABLE users (id int PRIMARY KEY, email text, name text GENERATED ALWAYS AS (split_part(email, '@', 1)) STORED);
		INSERT INTO users VALUES (1, 'alice@first')`)
	r.exec("UPDATE users SET email = 'alicia@second'")
	r.expect("alice", "cooling 1", "alicia", "claimed 1")
	if r.number("SELECT current_setting('server_version_num')::int") >= 170000 {
		r.exec("ALTER TABLE users ALTER name SET EXPRESSION AS (split_part(email, '@', 2))")
		r.expect("second", "claimed 1", "alicia", "cooling 1")
	}
}

func TestQuotedNames(t *testing.T) {
	const table = `"My Shop"."Users; --%s"`
	r := newRig(t, `CREATE SCHEMA "My Shop"; CREATE TABLE `+table+` ("$dibs$ 'Id%d" int PRIMARY KEY, "User ""Name""%s" varchar(30))`)
	r.attach(dibs.AttachOptions{Table: table, Column: `User "Name"%s`, IDColumn: `$dibs$ 'Id%d`})
	r.exec("INSERT INTO " + table + " VALUES (1, 'alice')")
	r.expect("alice", "claimed 1")
	r.expectFindings()
	_, err := r.Detach(t.Context(), dibs.DetachOptions{})
	r.must(err)
}

func TestPartitions(t *testing.T) {
	r := attached(t, `CREATE TABLE users (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF users FOR VALUES FROM (0) TO (10);
		CREATE TABLE mid PARTITION OF users FOR VALUES FROM (10) TO (20) PARTITION BY HASH (id);
		CREATE TABLE mid0 PARTITION OF mid FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		INSERT INTO users VALUES (1, 'alice'), (11, 'bob')`)
	r.exec("INSERT INTO low VALUES (2, 'carol'); UPDATE users SET id = 12 WHERE id = 1")
	r.expect("alice", "claimed 12", "bob", "claimed 11", "carol", "claimed 2")

	r.exec(`CREATE TABLE high (name text, id int NOT NULL); INSERT INTO high VALUES ('dave', 21);
		ALTER TABLE users ATTACH PARTITION high FOR VALUES FROM (20) TO (30)`)
	r.expect("dave", "claimed 21")
	r.exec("CREATE TABLE rest PARTITION OF users DEFAULT; INSERT INTO users VALUES (22, 'erin'), (99, 'fay')")
	r.expect("erin", "claimed 22", "fay", "claimed 99")

	r.exec("TRUNCATE low")
	r.expectSoon("carol", "cooling 2")
	r.exec("ALTER TABLE users DETACH PARTITION high")
	r.expectSoon("dave", "cooling 21")
	r.whileDown(func() {
		r.exec("ALTER TABLE users DETACH PARTITION rest; INSERT INTO rest VALUES (98, 'gus'); ALTER TABLE users ATTACH PARTITION rest DEFAULT")
	})
	r.expect("gus", "claimed 98")
	r.exec("ALTER TABLE mid0 DISABLE TRIGGER USER; INSERT INTO users VALUES (13, 'hal'); ALTER TABLE mid0 ENABLE TRIGGER USER")
	r.expect("hal", "claimed 13")
	r.expectFindings()

	_, err := r.Detach(t.Context(), dibs.DetachOptions{})
	r.must(err)
	r.expectNothingLeft()
}

func (r *rig) expectNothingLeft() {
	r.Helper()
	if n := r.number(`SELECT (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^dibs_(insert|update|delete|truncate)') + (SELECT count(*) FROM pg_proc WHERE proname LIKE 'dibs_record%') +
		(SELECT count(*) FROM pg_class WHERE relname ~ '^dibs_(inbox|missed|attachment)')`); n != 0 {
		r.Fatalf("%d objects of attach exist", n)
	}
}

func TestTargetsThatAreRefused(t *testing.T) {
	r := newRig(t, usersTable+`CREATE VIEW people AS SELECT * FROM users; CREATE TABLE "Staff" (id int, name text, at timestamptz);
		CREATE TABLE base (id int, name text); CREATE TABLE heir () INHERITS (base);
		CREATE TABLE secret (id int, name text); ALTER TABLE secret ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`)
	r.execOn(r.connect("postgres"), "CREATE TABLE theirs (id int, name text); GRANT ALL ON theirs TO PUBLIC")
	for _, c := range [][4]string{
		{"Staff", "name", "id", "capitals need quotes"},
		{"users; DROP TABLE users", "name", "id", "table users; DROP"},
		{"users", "Name", "id", `it has "id", "name", "bio"`},
		{"users", "id", "name", "is bigint and not text"},
		{`"Staff"`, "name", "at", "not an integer, a UUID or text"},
		{"people", "name", "id", "not a table"},
		{"base", "name", "id", "inheriting"},
		{"secret", "name", "id", "row-level security"},
		{"theirs", "name", "id", "only the owner"},
		{"dibs_names", "name", "owner", "own tables"},
		{"users", "name", "", "needs a table"},
	} {
		_, err := r.Attach(t.Context(), dibs.AttachOptions{Table: c[0], Column: c[1], IDColumn: c[2]})
		if !errors.Is(err, dibs.ErrInvalid) || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
	r.expectNothingLeft()

	r.attach(users)
	if _, err := r.Attach(t.Context(), dibs.AttachOptions{Table: "users", Column: "bio", IDColumn: "id"}); !errors.Is(err, dibs.ErrInvalid) {
		t.Errorf("a second attachment: got %v", err)
	}
}

func TestSQLiteIsRefused(t *testing.T) {
	r, err := dibs.Open(t.Context(), dibs.Config{DB: filepath.Join(t.TempDir(), "dibs.db")})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := r.Attach(t.Context(), users); !errors.Is(err, dibs.ErrInvalid) || !strings.Contains(err.Error(), "needs PostgreSQL") {
		t.Fatalf("got %v", err)
	}
}

func TestDryRunGivesSQLThatRuns(t *testing.T) {
	r := newRig(t, usersTable)
	o := users
	o.DryRun = true
	plan := r.attach(o)
	r.expectNothingLeft()
	r.exec(plan.SQL + "INSERT INTO users VALUES (1, 'alice')")
	if n := r.number("SELECT count(*) FROM dibs_inbox WHERE seq > 0"); n != 1 {
		t.Fatalf("%d marks", n)
	}
	r.attach(users)
	r.expect("alice", "claimed 1")
}
