package dibs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/names"
)

// The files in testdata/v1 were written by the first version, and stand for its users' databases: if this test fails,
// mend the code. Their rules are the default ones with a cooldown that never ends.
var v1Records = map[string]Record{
	"SAM":       {Name: "Sam", Owner: "1", State: Claimed, Others: []Member{{"sam", "2"}}},
	"O'Neil":    {Name: "o'neil", Owner: "3", State: Claimed},
	"ZOË":       {Name: "Zoë", Owner: "4", State: Claimed},
	"ownerless": {Name: "ownerless", State: Claimed},
	"robin":     {Name: "r0bin", Owner: "5", State: Claimed},
	"held":      {Name: "held", Owner: "guest", State: Held, Until: newYear(2200), FreeAt: newYear(2200)},
	"cooling":   {Name: "cooling", Owner: "6", State: Cooling, FreeAt: newYear(2201)},
	"retired":   {Name: "retired", Owner: "7", State: Cooling},
	"erased":    {State: Cooling},
}

func newYear(year int) time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }

// restored returns a new database that holds a file of testdata.
func restored(t *testing.T, path string) (db string) {
	file, err := os.ReadFile(filepath.Join("testdata", path))
	must(t, err)
	switch filepath.Base(path) {
	case "sqlite.db":
		db = sqlitePath(t)
		must(t, os.WriteFile(db, file, 0o600))
	case "mysql.sql":
		db = mysqltest.URL(t)
		must(t, mysqltest.Exec(db, string(file)))
	case "postgres.sql":
		db = pgtest.URL(t)
		psql := pgtest.Shared(t).Command("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", db)
		psql.Stdin = bytes.NewReader(file)
		if out, err := psql.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	default:
		db = sqlitePath(t)
		openReal(t, Config{DB: db, NoFilter: true}).load(string(file), ImportOptions{})
	}
	return db
}

func TestSQLiteOfVersion1(t *testing.T) {
	openReal(t, Config{DB: restored(t, "v1/sqlite.db"), MustExist: true}).expectVersion1()
}

// The files in testdata/v2 are as fixed as those of version 1. Their pending ticket's table is lost.
func TestVersion2(t *testing.T) {
	for _, file := range []string{"sqlite.db", "postgres.sql", "mysql.sql", "export.jsonl"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			n := openReal(t, Config{DB: restored(t, "v2/"+file), MustExist: true})
			n.expectRecord("sam", Record{Name: "Sam", Owner: "1", State: Claimed, Others: []Member{{"sam", "2"}}})
			n.expectRecord("first", Record{Name: "first", Owner: "3", State: Cooling})
			n.leads("first", "second")
			rec, err := n.In("handles", "t1").Lookup(t.Context(), "ZOË")
			if history := n.history("first"); err != nil || rec.Owner != "4" || len(history) != 2 || n.check("acme").Reason != "reserved" {
				t.Errorf("%+v, %v, %q", rec, err, history)
			}
			tickets, err := n.Tickets(t.Context())
			must(t, err)
			must(t, n.DecideTicket(t.Context(), tickets[0].ID, true))
			n.expectRecord("pending", Record{Name: "pending", Owner: "5", State: Claimed})
			n.expectWhole()
		})
	}
}

// The dump also has an attached table, one of whose rows is still in the inbox.
func TestPostgresOfVersion1(t *testing.T) {
	db := restored(t, "v1/postgres.sql")
	n := openReal(t, Config{DB: db, MustExist: true})
	eventually(t, "the backfill that a restore calls for", func() bool { return n.Ready(t.Context()) == nil })
	n.expectRecord("mirrored", Record{Name: "Mirrored", Owner: "20", State: Claimed})
	n.expectRecord("pending", Record{Name: "pending", Owner: "21", State: Claimed})

	must(t, pgtest.Exec(db, "INSERT INTO users VALUES (22, 'later')"))
	if _, err := n.Claim(t.Context(), ClaimRequest{Name: "later", Owner: "other"}); !errors.Is(err, ErrTaken) {
		t.Errorf("a new row's name: got %v", err)
	}
	n.expectVersion1()
}

func (n node) expectRecord(name string, want Record) {
	n.t.Helper()
	got, err := n.Lookup(n.t.Context(), name)
	got.Until, got.FreeAt = got.Until.UTC(), got.FreeAt.UTC()
	if err != nil || !reflect.DeepEqual(got, want) {
		n.t.Errorf("%s: got %+v, %v, want %+v", name, got, err, want)
	}
	n.expect(false, name)
}

func (n node) expectVersion1() {
	for name, want := range v1Records {
		n.expectRecord(name, want)
	}
	n.expect(true, "lapsed", "newcomer") // the first has a hold that ended in 2001
	if _, err := n.Claim(n.t.Context(), ClaimRequest{Name: "erased", Owner: "8"}); !errors.Is(err, ErrTaken) {
		n.t.Errorf("an erased name: got %v", err)
	}

	n.claim("newcomer", "9")
	n.claim("held", "guest")
	n.claim("cooling", "6")
	if released := n.forget("1"); released != 1 {
		n.t.Errorf("forget released %d names", released)
	}
	n.expectRecord("sam", Record{Name: "sam", Owner: "2", State: Claimed})
	n.release("robin", "5")
	n.expectRecord("robin", Record{Name: "r0bin", Owner: "5", State: Cooling})

	n.expectWhole()
}

func (n node) expectWhole() {
	n.t.Helper()
	_, err := n.Verify(n.t.Context(), VerifyOptions{Report: func(f Finding) { n.t.Errorf("verify lists %+v", f) }})
	must(n.t, err)
}

func TestAnExportKeepsTheDefaultRulesOfVersion1(t *testing.T) {
	stored, err := openReal(t, Config{DB: restored(t, "v1/sqlite.db"), NoFilter: true}).Rules(t.Context())
	must(t, err)
	rules, err := names.Parse(bytes.Replace(stored.TOML(), []byte(`"forever"`), []byte(`"30d"`), 1))
	must(t, err)
	old := openReal(t, Config{DB: sqlitePath(t), RuleSet: rules, NoFilter: true})
	if preset, err := rules.Matches("default"); !preset {
		t.Fatal("these are not the rules of version 1", err)
	}
	old.claim("alice", "1")
	copied := openReal(t, Config{DB: sqlitePath(t), NoFilter: true})
	copied.expect(false, "admin1")
	copied.load(old.exported(), ImportOptions{})
	copied.expect(true, "admin1")
}
