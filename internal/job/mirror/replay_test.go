package mirror_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

// story gives where a name leads, and its history from the start.
func (r *rig) story(name string) string {
	r.Helper()
	leads, err := r.Resolve(r.Context(), name)
	if !errors.Is(err, dibs.ErrNotFound) {
		r.must(err)
	}
	page, err := r.History(r.Context(), dibs.HistoryRequest{Name: name, Limit: dibs.MaxPage})
	r.must(err)
	parts := []string{"leads to " + leads.Name}
	for _, e := range slices.Backward(page.Events) {
		words := strings.Fields(fmt.Sprintln(e.Actor, e.Op, e.FromOwner, e.Owner, e.From, e.Name, e.To))
		parts = append(parts, strings.Join(words, " "))
	}
	return strings.Join(parts, "; ")
}

func TestNamesThatCameAndWentUnseen(t *testing.T) {
	r := attached(t, usersTable)
	r.claim("ghost", "5")
	r.claim("first", "6")
	r.claim("wraith", "8")
	r.exec(`INSERT INTO users VALUES (5, 'ghost'), (6, 'first'), (7, 'brief'); DELETE FROM users WHERE id IN (5, 7);
		UPDATE users SET name = 'second'; UPDATE users SET name = 'third'; UPDATE users SET name = 'Third'`)
	r.expect("ghost", "cooling 5", "first", "cooling 6", "second", "cooling 6", "third", "claimed 6", "brief", "cooling 7")
	for name, want := range map[string]string{
		"ghost":  "leads to ; claim 5 ghost; attach claim 5 ghost; attach release 5 ghost",
		"first":  "leads to Third; claim 6 first; attach claim 6 first; attach rename 6 first second",
		"second": "leads to Third; attach rename 6 first second; attach rename 6 second third",
		"third":  "leads to Third; attach rename 6 second third; attach rename 6 third Third",
	} {
		if got := r.story(name); got != want {
			t.Errorf("%s %s, want: %s", name, got, want)
		}
	}
	r.exec("INSERT INTO users VALUES (8, 'wraith'); TRUNCATE users")
	r.expect("wraith", "cooling 8", "third", "cooling 6")
}

func TestResultDoesNotDependOnThePolls(t *testing.T) {
	const names = 6
	t.Parallel()
	r := &rig{T: t}
	random := rand.New(rand.NewPCG(12, 0))
	var steps []string
	for range 120 {
		id, name := random.IntN(5), fmt.Sprint([]string{"name", "Name"}[random.IntN(2)], random.IntN(names)+2)
		steps = append(steps, []string{
			fmt.Sprintf("INSERT INTO users VALUES (%d, '%s') ON CONFLICT (id) DO UPDATE SET name = excluded.name", id, name),
			fmt.Sprintf("UPDATE users SET name = '%s' WHERE id = %d", name, id),
			fmt.Sprintf("UPDATE users SET id = %d WHERE id = %d AND %[1]d NOT IN (SELECT id FROM users)", random.IntN(5), id),
			fmt.Sprint("DELETE FROM users WHERE id = ", id),
		}[max(random.IntN(6)-2, 0)])
	}
	var first []string
	for _, atOnce := range []int{1, 7, len(steps)} {
		r.url = pgtest.URL(t)
		r.app, r.Registry = r.connect(pgtest.Role), r.open(dibs.Config{NoFilter: true})
		r.exec(usersTable)
		r.attach(users)
		for some := range slices.Chunk(steps, atOnce) {
			r.exec(strings.Join(some, ";"))
			r.must(r.Ready(t.Context()))
		}
		for i := range names {
			name := fmt.Sprint("name", i+2)
			state, err := inTime(r, func() (string, error) { return r.describe(name) })
			r.must(err)
			if got := state + ", " + r.story(name); atOnce == 1 {
				first = append(first, got)
			} else if got != first[i] {
				t.Errorf("%s, with %d changes a poll:\n%s\nwith one:\n%s", name, atOnce, got, first[i])
			}
		}
		s, err := inTime(r, func() (dibs.VerifySummary, error) { return r.Verify(t.Context(), dibs.VerifyOptions{}) })
		if err != nil || s.Differences != 0 || s.Rows == 0 {
			t.Errorf("verify says %+v, %v", s, err)
		}
	}
}

func TestRowsThatAreTheSame(t *testing.T) {
	r := attached(t, "CREATE TABLE users (n int, id text, name text); INSERT INTO users VALUES (1, 'x', 'bob'), (2, 'x', 'bob'), (3, 'x', 'Bob')")
	for n, want := range []string{"claimed x x", "claimed x", "cooling x"} {
		r.exec(fmt.Sprintf("UPDATE users SET name = 'other%d' WHERE n = %[1]d", n+1))
		r.expect("bob", want)
		r.expectFindings()
	}
}

// The application's trigger fires before dibs's, so the later change is marked first.
func TestTriggerOfTheApplicationChangesTheRowAgain(t *testing.T) {
	r := attached(t, usersTable+`CREATE FUNCTION undo() RETURNS trigger LANGUAGE plpgsql AS
			$$BEGIN UPDATE users SET name = 'final' WHERE id = NEW.id; RETURN NULL; END$$;
		CREATE TRIGGER a AFTER INSERT OR UPDATE ON users FOR EACH ROW WHEN (NEW.name <> 'final') EXECUTE FUNCTION undo()`)
	r.exec("INSERT INTO users VALUES (1, 'draft')")
	r.expect("draft", "cooling 1", "final", "claimed 1")
	r.exec("UPDATE users SET name = 'wish'")
	r.expect("wish", "cooling 1", "final", "claimed 1")
}

func TestLongAlterTableHoldsUpNoCheck(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'alice'), (2, 'bob')")
	r.whileDown(func() {
		r.exec("INSERT INTO users VALUES (3, 'carol'); UPDATE users SET name = 'alicia' WHERE id = 1; DELETE FROM users WHERE id = 2")
		r.exec("BEGIN; ALTER TABLE users ADD age int")
	})
	r.must(r.Ready(t.Context()))
	r.expect("carol", "claimed 3", "alicia", "claimed 1", "alice", "claimed 1", "bob", "claimed 2", "dave", "free")
	r.claim("dave", "4")
	r.exec("UPDATE users SET name = 'ali' WHERE id = 1; COMMIT")
	r.expect("ali", "claimed 1")
	r.eventually("the deferred marks to be taken", func() bool { return r.number("SELECT count(*) FROM dibs_inbox WHERE tx = -1") == 0 })
	r.expect("alicia", "cooling 1", "alice", "cooling 1", "bob", "cooling 2")
	if got, want := r.story("alice"), "leads to ali; attach rename 1 alice alicia"; got != want {
		t.Errorf("alice %s, want: %s", got, want)
	}
}

func TestKeyOfManyRowsIsFreedByTheLast(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users SELECT i, 'gone' FROM generate_series(1, 1100) i")
	r.exec("INSERT INTO users SELECT i, 'gone' FROM generate_series(2001, 2200) i")
	r.expectFindings("collision gone")
	r.exec("DELETE FROM users WHERE id <> 1099")
	r.expect("gone", "claimed 1099")
	r.exec("DELETE FROM users")
	r.expect("gone", "cooling 1099")
	if n := r.number("SELECT count(*) FROM dibs_members"); n != 0 {
		t.Fatalf("%d members are left", n)
	}
	r.expectFindings()
}

func TestRowOfANameThatWaitsForATicket(t *testing.T) {
	r := attached(t, usersTable)
	ctx := t.Context()
	tx, err := r.connect(pgtest.Role).Begin(ctx)
	r.must(err)
	ticket, err := r.JoinPgx(ctx, tx)
	r.must(err)
	_, err = r.Claim(ctx, dibs.ClaimRequest{Name: "alice", Owner: "1", Ticket: ticket})
	r.must(err)
	r.exec("INSERT INTO users VALUES (2, 'alice'); DELETE FROM users")
	r.attach(users)
	if _, err := r.Claim(ctx, dibs.ClaimRequest{Name: "alice", Owner: "2"}); !errors.Is(err, dibs.ErrTaken) {
		t.Fatalf("got %v, want ErrTaken", err)
	}
	_, err = tx.Exec(ctx, "INSERT INTO users VALUES (1, 'Alice')")
	r.must(errors.Join(err, tx.Commit(ctx)))
	r.eventually("the ticket's end", func() bool {
		open, err := r.Tickets(ctx)
		return err == nil && len(open) == 0
	})
	r.expectFindings()
	r.expect("alice", "claimed 1")
	r.exec("DELETE FROM users")
	r.expect("alice", "cooling 1")
}

func TestRulesChangeDuringTheBackfill(t *testing.T) {
	r := newRig(t, usersTable+"INSERT INTO users VALUES (1, 'first.last')")
	o, reads := users, 0
	o.Progress = func(_ string, done, _ int64) {
		if done == 0 {
			reads++
			r.must(r.ApplyRules(t.Context(), "gmail", dibs.ApplyOptions{}))
		}
	}
	if r.attach(o); !r.repeated && reads != 2 {
		t.Errorf("the table was read %d times", reads)
	}
	r.expect("firstlast", "claimed 1")
	r.expectFindings()
}

func TestLongestIDCanBeExportedAndImported(t *testing.T) {
	r := newRig(t, "CREATE TABLE users (id text, name text); INSERT INTO users VALUES (repeat('7', 1024), 'alice')")
	o := users
	o.OwnerPrefix = strings.Repeat("p", 256)
	r.attach(o)
	var file bytes.Buffer
	_, err := inTime(r, func() (int64, error) {
		file.Reset()
		return r.Export(t.Context(), &file)
	})
	r.must(err)
	r.url = filepath.Join(t.TempDir(), "copy.db")
	r.Registry = r.open(dibs.Config{})
	r.importText(file.String())
	r.expect("alice", "claimed "+o.OwnerPrefix+strings.Repeat("7", 1024))
}

func TestRowThatTakesItsOwnersClaimKeepsAllRedirects(t *testing.T) {
	r := attached(t, usersTable+"INSERT INTO users VALUES (1, 'ann')")
	r.exec("UPDATE users SET name = 'anna'")
	r.claim("bea", "1")
	_, err := inTime(r, func() (dibs.Outcome, error) {
		return r.Rename(t.Context(), dibs.RenameRequest{From: "bea", To: "trixie", Owner: "1"})
	})
	r.must(err)
	r.exec("UPDATE users SET name = 'trixie'")
	r.expect("anna", "cooling 1")
	for _, old := range []string{"ann", "anna", "bea"} {
		if leads, err := r.Resolve(t.Context(), old); err != nil || leads.Name != "trixie" {
			t.Errorf("%s leads to %+v, %v", old, leads, err)
		}
	}
}
