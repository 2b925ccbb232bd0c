package mirror_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/txn"
)

func TestMain(m *testing.M) {
	defer pgtest.CloseShared()
	m.Run()
}

const (
	usersTable = "CREATE TABLE users (id bigint PRIMARY KEY, name text, bio text);"
	lease      = 5 * time.Millisecond
	patience   = 2 * time.Minute
)

var users = dibs.AttachOptions{Table: "users", Column: "name", IDColumn: "id"}

// rig is an application's database, a session of the application's, and a running node. No role is a superuser.
type rig struct {
	*testing.T
	*dibs.Registry
	url string
	app *pgx.Conn
	// restoring lets the node take a database that is half restored for damaged, until it has looked again.
	restoring bool
	// repeated says that the last call took several tries, so that its summary counts only a part of its work.
	repeated bool
}

func newRig(t *testing.T, schema string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{T: t, url: pgtest.URL(t)}
	r.app = r.connect(pgtest.Role)
	r.exec(schema)
	r.Registry = r.open(dibs.Config{})
	return r
}

// attached is a rig that follows the table users.
func attached(t *testing.T, schema string) *rig {
	t.Helper()
	r := newRig(t, schema)
	r.attach(users)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open(c dibs.Config) *dibs.Registry {
	r.Helper()
	c.DB, c.Create, c.Lease = r.url, true, lease
	return r.openAs(c)
}

// whileDown runs fn with no node open.
func (r *rig) whileDown(fn func()) {
	r.Helper()
	r.must(r.Close())
	fn()
	r.Registry = r.open(dibs.Config{})
}

func (r *rig) urlAs(role string) string {
	return strings.Replace(r.url, "//"+pgtest.Role+"@", "//"+role+"@", 1)
}

func (r *rig) connect(role string) *pgx.Conn {
	r.Helper()
	conn, err := pgx.Connect(r.Context(), r.urlAs(role))
	r.must(err)
	r.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

func (r *rig) exec(sql string) {
	r.Helper()
	r.execOn(r.app, sql)
}

func (r *rig) execOn(conn *pgx.Conn, sql string) {
	r.Helper()
	_, err := conn.Exec(r.Context(), sql)
	r.must(err)
}

// unseen writes as the application, and removes the marks that this leaves.
func (r *rig) unseen(sql string) {
	r.Helper()
	r.exec("BEGIN;" + sql + "; DELETE FROM dibs_inbox WHERE seq > 0; COMMIT")
}

func (r *rig) number(query string) (n int64) {
	r.Helper()
	r.must(r.app.QueryRow(r.Context(), query).Scan(&n))
	return n
}

func (r *rig) attach(o dibs.AttachOptions) dibs.AttachSummary {
	r.Helper()
	s, err := r.Attach(r.Context(), o)
	r.must(err)
	return s
}

// describe gives a name's state and owners, such as "claimed 1 2", or "free". A check must agree.
// It may come after its space and scope, as in "handles/7/sam".
func (r *rig) describe(name string) (string, error) {
	space := r.Space
	if parts := strings.Split(name, "/"); len(parts) == 3 {
		space, name = r.In(parts[0], parts[1]), parts[2]
	}
	record, err := space.Lookup(r.Context(), name)
	if err != nil && !errors.Is(err, dibs.ErrNotFound) {
		return "", err
	}
	text, owners := "free", []string{record.Owner}
	for _, m := range record.Others {
		owners = append(owners, m.Owner)
	}
	if slices.Sort(owners); err == nil {
		text = string(record.State) + " " + strings.Join(owners, " ")
	}
	result, err := space.Check(r.Context(), name)
	if err == nil && result.Source != dibs.SourceRules && result.Available != (text == "free") {
		text += fmt.Sprintf(", but available is %v", result.Available)
	}
	return text, err
}

// awaitPoll returns when the node has stopped answering, or answers by a poll that began after the call.
func (r *rig) awaitPoll() {
	r.Helper()
	called := time.Now()
	r.eventually("a poll", func() bool {
		waited := time.Since(called)
		s, err := r.Stats(r.Context())
		return s.LogLag < waited || err != nil && waited > txn.Outlast(txn.MaxLease)
	})
}

// expect takes names and their descriptions. The first answer by a poll after the call must be right: there may
// be no answer for a while, but never a wrong one.
func (r *rig) expect(pairs ...string) {
	r.Helper()
	r.awaitPoll()
	for pair := range slices.Chunk(pairs, 2) {
		var got string
		var err error
		r.eventually("an answer", func() bool {
			got, err = r.describe(pair[0])
			return !errors.Is(err, dibs.ErrUnavailable) && (!r.restoring || !errors.Is(err, dibs.ErrDamaged))
		})
		if r.must(err); got != pair[1] {
			r.Fatalf("%s is %q, want %q", pair[0], got, pair[1])
		}
	}
}

// expectSoon is for names that have left the table unseen, which stay taken until a comparison has run.
func (r *rig) expectSoon(name, want string) {
	r.Helper()
	r.eventually(name+" to be "+want, func() bool {
		got, _ := r.describe(name)
		return got == want
	})
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s; ready: %v", what, r.lastWord())
		}
	}
}

func (r *rig) lastWord() error {
	if r.Registry == nil {
		return dibs.ErrClosed
	}
	return r.Registry.Ready(r.Context())
}

// expectNoAnswer wants checks and claims to fail, for a reason that mentions cause.
func (r *rig) expectNoAnswer(cause string) {
	r.Helper()
	r.expectNoAnswerIn(r.Space, cause)
}

func (r *rig) expectNoAnswerIn(space dibs.Space, cause string) {
	r.Helper()
	r.awaitPoll()
	for _, call := range []func() error{
		func() error { _, err := space.Check(r.Context(), "anybody"); return err },
		func() error {
			_, err := space.Claim(r.Context(), dibs.ClaimRequest{Name: "anybody", Owner: "x"})
			return err
		},
	} {
		r.eventually("a failure because of "+cause, func() bool {
			err := call()
			wanted := errors.Is(err, dibs.ErrUnavailable) && strings.Contains(err.Error(), cause)
			if !wanted && !timedOut(err) {
				r.Fatalf("got %v, want ErrUnavailable because of %q", err, cause)
			}
			return wanted
		})
	}
}

// stamps changes with every pass over a table.
func (r *rig) stamps() (text string) {
	r.Helper()
	r.must(r.app.QueryRow(r.Context(), "SELECT string_agg(xmin || stamp, ' ' ORDER BY number) FROM dibs_attachment").Scan(&text))
	return text
}

func (r *rig) claim(name, owner string) {
	r.Helper()
	_, err := r.Claim(r.Context(), dibs.ClaimRequest{Name: name, Owner: owner})
	r.must(err)
}

func (r *rig) expectRefusal(err error, cause string) {
	r.Helper()
	if !errors.Is(err, dibs.ErrInvalid) || !strings.Contains(err.Error(), cause) {
		r.Fatalf("got %v, want ErrInvalid because of %q", err, cause)
	}
}

func (r *rig) expectDetach(o dibs.DetachOptions, table string, kept int64) {
	r.Helper()
	if s, err := r.Detach(r.Context(), o); err != nil || !r.repeated && s != (dibs.DetachSummary{Table: table, Kept: kept}) {
		r.Fatalf("got %+v, %v, want %d names of %q", s, err, kept, table)
	}
}

func (r *rig) needsServer(version int64) {
	if r.number("SELECT current_setting('server_version_num')::int") < version*10000 {
		r.Skipf("needs PostgreSQL %d in DIBS_TEST_PGBIN", version)
	}
}

// expectFindings wants Verify to list exactly these, each as its kind and key.
func (r *rig) expectFindings(want ...string) dibs.VerifySummary {
	r.Helper()
	var got []string
	s, err := inTime(r, func() (dibs.VerifySummary, error) {
		got = nil
		return r.Verify(r.Context(), dibs.VerifyOptions{Report: func(f dibs.Finding) { got = append(got, strings.TrimSpace(f.Kind+" "+f.Key)) }})
	})
	if r.must(err); !slices.Equal(got, want) {
		r.Fatalf("verify lists %q, want %q", got, want)
	}
	return s
}
