package dibshttp

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "modernc.org/sqlite" // for the application's database

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/names"
)

// space is what dibs.Space and Space have in common.
type space interface {
	Check(context.Context, string) (dibs.Result, error)
	CheckWith(context.Context, dibs.CheckRequest) (dibs.Result, error)
	CheckAll(context.Context, []string) ([]dibs.Result, error)
	Suggest(context.Context, string, int) ([]string, error)
	Claim(context.Context, dibs.ClaimRequest) (dibs.Outcome, error)
	Hold(context.Context, dibs.HoldRequest) (dibs.Outcome, error)
	Release(context.Context, dibs.ReleaseRequest) (dibs.Outcome, error)
	Rename(context.Context, dibs.RenameRequest) (dibs.Outcome, error)
	Transfer(context.Context, dibs.TransferRequest) (dibs.Outcome, error)
	Forget(context.Context, string) (int, error)
	ForgetWith(context.Context, dibs.ForgetRequest) (dibs.Forgotten, error)
	Lookup(context.Context, string) (dibs.Record, error)
	Names(context.Context, dibs.NamesRequest) (dibs.NamesPage, error)
	Resolve(context.Context, string) (dibs.Resolution, error)
	History(context.Context, dibs.HistoryRequest) (dibs.HistoryPage, error)
	Reserve(context.Context, dibs.ReserveRequest) (dibs.Reservation, error)
	Unreserve(context.Context, dibs.ReserveRequest) (dibs.Reservation, error)
	Erase(context.Context) (int64, error)
	Rules(context.Context) (*names.Rules, error)
	Info(context.Context) (dibs.SpaceInfo, error)
}

// registry is what dibs.Registry and Client have in common.
type registry interface {
	space
	Ready(context.Context) error
	Stats(context.Context) (dibs.Stats, error)
	Spaces(context.Context) ([]dibs.SpaceInfo, error)
	AddSpace(context.Context, string, dibs.SpaceOptions) error
	SetPublic(context.Context, string, bool) error
	DropSpace(context.Context, string) error
	Join(context.Context, *sql.Tx) (string, error)
	JoinPgx(context.Context, pgx.Tx) (string, error)
	Tickets(context.Context) ([]dibs.PendingTicket, error)
	DecideTicket(context.Context, string, bool) error
}

// A subject is a Registry or a Client, over a new database.
type subject struct {
	registry
	t     *testing.T
	ctx   context.Context
	in    func(space, scope string) space
	appDB string
}

// forBoth runs a test against a Registry, and against a Client of a handler under a prefix.
func forBoth(t *testing.T, test func(s subject)) {
	t.Run("Registry", func(t *testing.T) {
		f := newFixture(t, Options{})
		test(subject{f.registry, t, t.Context(), func(name, scope string) space { return f.registry.In(name, scope) }, f.appDB})
	})
	t.Run("Client", func(t *testing.T) {
		f, mux := newFixture(t, Options{}), http.NewServeMux()
		mux.HandleFunc("/dibs/", func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = strings.TrimPrefix(r.URL.Path, "/dibs")
			a := f.do(r) // which holds the reply against openapi.json
			w.WriteHeader(a.Code)
			_, _ = a.Body.WriteTo(w)
		})
		c := NewClient(startServer(t, mux)+"/dibs/", testToken+"\n")
		test(subject{c, t, t.Context(), func(name, scope string) space { return c.In(name, scope) }, f.appDB})
	})
}

func startServer(t *testing.T, h http.Handler) (url string) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func (s subject) equal(got, want any) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Errorf("got %+v, want %+v", got, want)
	}
}

func (s subject) is(err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Errorf("error = %v, want %v", err, want)
	}
}

func (s subject) soon(at time.Time, period time.Duration) {
	s.t.Helper()
	if (time.Until(at) - period).Abs() > time.Minute {
		s.t.Errorf("%v is not %v from now", at, period)
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestSuiteChecks(t *testing.T) {
	forBoth(t, func(s subject) {
		s.is(s.Ready(s.ctx), nil)
		must(s.Claim(s.ctx, dibs.ClaimRequest{Name: "alice", Owner: "1"}))
		taken := must(s.CheckWith(s.ctx, dibs.CheckRequest{Name: " A1ice", Suggest: 2}))
		s.equal([]any{taken.Input, taken.Reason, len(taken.Suggestions)}, []any{" A1ice", dibs.Taken, 2})
		s.equal(must(s.CheckWith(s.ctx, dibs.CheckRequest{Name: "alice", Owner: "1"})).Available, true)
		s.is(errOf(s.CheckWith(s.ctx, dibs.CheckRequest{Name: "alice", Suggest: 11})), dibs.ErrInvalid)
		s.equal(len(must(s.Suggest(s.ctx, "alice", 4))), 4)
		s.equal(len(must(s.Suggest(s.ctx, "alice", 0))), 0)

		odd := []string{"", "a&b=c#d", "100%", "a\xffb\"", "_bob"}
		results := must(s.CheckAll(s.ctx, append(slices.Repeat([]string{"bob"}, 1500), odd...)))
		s.equal(results[1499].Available, true)
		for i, name := range odd {
			one := must(s.Check(s.ctx, name))
			s.equal(results[1500+i], one)
			s.equal(one.Input, name)
			rule, _ := errors.AsType[*dibs.RuleError](errOf(s.Claim(s.ctx, dibs.ClaimRequest{Name: name, Owner: "1"})))
			s.equal(rule, &dibs.RuleError{
				Reason: one.Reason, Message: one.Message, Limit: one.Limit, Character: one.Character, Rule: one.Rule, Allowed: one.Allowed,
			})
		}
		s.equal(must(s.Stats(s.ctx)).Names, int64(1))
	})
}

func TestSuiteLifeOfAName(t *testing.T) {
	forBoth(t, func(s subject) {
		s.is(errOf(s.Lookup(s.ctx, "alice")), dibs.ErrNotFound)
		s.is(errOf(s.Hold(s.ctx, dibs.HoldRequest{Name: "alice", Owner: "s", For: time.Millisecond})), dibs.ErrInvalid)
		s.soon(must(s.Hold(s.ctx, dibs.HoldRequest{Name: "alice", Owner: "s", For: time.Hour + time.Millisecond})).Until, time.Hour)
		s.is(errOf(s.Claim(s.ctx, dibs.ClaimRequest{Name: "alice", Owner: "7"})), dibs.ErrTaken)
		s.is(errOf(s.Claim(s.ctx, dibs.ClaimRequest{Name: "bob", Owner: "\xff"})), dibs.ErrInvalid)
		s.equal(must(s.Claim(s.ctx, dibs.ClaimRequest{Name: "Alice", Owner: "7", HeldBy: "s"})),
			dibs.Outcome{Name: "alice", Owner: "7", State: dibs.Claimed, Changed: true})
		s.equal(must(s.Lookup(s.ctx, "alice")), dibs.Record{Name: "alice", Owner: "7", State: dibs.Claimed})

		s.is(errOf(s.Rename(s.ctx, dibs.RenameRequest{From: "alice", To: "alicia", Owner: "8"})), dibs.ErrNotOwner)
		s.soon(must(s.Rename(s.ctx, dibs.RenameRequest{From: "alice", To: "alicia", Owner: "7"})).FreeAt, 30*24*time.Hour)
		s.soon(must(s.Lookup(s.ctx, "alice")).FreeAt, 30*24*time.Hour)
		s.equal(must(s.Resolve(s.ctx, "alice")), dibs.Resolution{Name: "alicia", Owner: "7", Moved: true})

		const note = "<b>\"sold\"</b>\n"
		s.equal(must(s.Transfer(s.ctx, dibs.TransferRequest{Name: "alicia", Owner: "7", ToOwner: "8", Actor: "tester", Note: note})).Owner, "8")
		first := must(s.History(s.ctx, dibs.HistoryRequest{Name: "alicia", Limit: 1}))
		e := first.Events[0]
		s.equal([]string{e.Op, e.Owner, e.FromOwner, e.Actor, e.Note}, []string{"transfer", "8", "7", "tester", note})
		s.soon(e.At, 0)
		last := must(s.History(s.ctx, dibs.HistoryRequest{Name: "alicia", After: first.Next}))
		s.equal([]string{last.Events[0].Op, last.Events[0].From, last.Next}, []string{"rename", "alice", ""})

		s.is(errOf(s.Release(s.ctx, dibs.ReleaseRequest{Name: "alicia", Force: true})), dibs.ErrNotOwner)
		s.equal(must(s.Release(s.ctx, dibs.ReleaseRequest{Name: "alicia", Owner: "8", Force: true})).State, dibs.Free)
		s.is(errOf(s.Release(s.ctx, dibs.ReleaseRequest{Name: "nobody9", Owner: "8"})), dibs.ErrNotFound)

		must(s.Claim(s.ctx, dibs.ClaimRequest{Name: "carol", Owner: "9"}))
		s.equal(must(s.Reserve(s.ctx, dibs.ReserveRequest{Name: "carol"})),
			dibs.Reservation{Name: "carol", Reserved: true, Changed: true, Owner: "9", State: dibs.Claimed})
		s.equal(must(s.Check(s.ctx, "carol")).Reason, names.Reserved)
		s.equal(must(s.Unreserve(s.ctx, dibs.ReserveRequest{Name: "carol"})).Reserved, false)
		s.equal(must(s.Forget(s.ctx, "9")), 1)
	})
}

func TestSuiteSpacesAndScopes(t *testing.T) {
	forBoth(t, func(s subject) {
		all := s.in("teams", "")
		s.is(errOf(all.Check(s.ctx, "robin")), dibs.ErrNoSpace)
		s.is(s.AddSpace(s.ctx, "teams", dibs.SpaceOptions{Rules: "unicode", Scoped: true}), nil)
		s.equal(must(s.Spaces(s.ctx)), []dibs.SpaceInfo{{Name: "default", Public: true}, {Name: "teams", Scoped: true}})
		s.equal(must(all.Rules(s.ctx)).Equal(must(names.Load("unicode"))), true)
		s.is(errOf(all.Check(s.ctx, "robin")), dibs.ErrInvalid)

		scopes := []string{"a", "A", "a ", "a&scope=b", "%61", "\ufffd", "\"\ufffd"}
		for _, scope := range scopes {
			s.equal(must(s.in("teams", scope).Check(s.ctx, "robin")).Available, true)
			s.equal(must(s.in("teams", scope).Claim(s.ctx, dibs.ClaimRequest{Name: "robin", Owner: "1"})).Changed, true)
			s.equal(must(s.in("teams", scope).CheckAll(s.ctx, []string{"robin"}))[0].Available, false)
		}
		s.equal(must(s.Check(s.ctx, "robin")).Available, true)
		var listed []string
		for r := (dibs.NamesRequest{Owner: "1", Limit: 2}); ; {
			page := must(all.Names(s.ctx, r))
			for _, n := range page.Names {
				listed = append(listed, n.Scope)
			}
			if page.Next == "" {
				break
			}
			r.After = page.Next
		}
		s.equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(scopes)))

		a, public := s.in("teams", "a"), dibs.CheckRequest{Name: "robin", PublicOnly: true}
		s.is(errOf(a.CheckWith(s.ctx, public)), dibs.ErrNoSpace)
		s.is(s.SetPublic(s.ctx, "teams", true), nil)
		s.equal(must(a.Info(s.ctx)).Public, true)
		s.is(errOf(all.Erase(s.ctx)), dibs.ErrInvalid)
		s.equal(must(a.Erase(s.ctx)), int64(1))
		s.equal(must(a.CheckWith(s.ctx, public)).Available, true)
		s.equal(must(all.Forget(s.ctx, "1")), len(scopes)-1)
		s.is(s.DropSpace(s.ctx, "teams"), nil)
		s.is(s.DropSpace(s.ctx, "teams"), dibs.ErrNoSpace)
	})
}

func TestSuiteTickets(t *testing.T) {
	forBoth(t, func(s subject) {
		app := must(sql.Open("sqlite", s.appDB+"?_pragma=busy_timeout(10000)"))
		defer app.Close()
		s.is(errOf(s.Claim(s.ctx, dibs.ClaimRequest{Name: "robin", Owner: "1", Ticket: "never"})), dibs.ErrNoTicket)
		for i, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
			tx := must(app.BeginTx(s.ctx, nil))
			ticket := must(s.Join(s.ctx, tx))
			s.equal(must(s.Claim(s.ctx, dibs.ClaimRequest{Name: "robin", Owner: fmt.Sprint(i), Ticket: ticket})).Pending, true)
			s.equal(must(s.Lookup(s.ctx, "robin")).Pending, true)
			s.equal(must(s.Tickets(s.ctx))[0].ID, ticket)
			s.is(end(tx), nil)
			s.equal(len(must(s.Tickets(s.ctx))), 0)
		}
		s.equal(must(s.Lookup(s.ctx, "robin")), dibs.Record{Name: "robin", Owner: "1", State: dibs.Claimed})

		tx := must(app.BeginTx(s.ctx, nil))
		ticket := must(s.Join(s.ctx, tx))
		s.equal(must(s.Rename(s.ctx, dibs.RenameRequest{From: "robin", To: "wren", Owner: "1", Ticket: ticket})).Pending, true)
		s.equal(must(s.Transfer(s.ctx, dibs.TransferRequest{Name: "wren", Owner: "1", ToOwner: "2", Ticket: ticket})).Pending, true)
		s.equal(must(s.Release(s.ctx, dibs.ReleaseRequest{Name: "wren", Owner: "2", Ticket: ticket})).Pending, true)
		s.equal(must(s.ForgetWith(s.ctx, dibs.ForgetRequest{Owner: "1", Ticket: ticket})).Pending, true)
		s.is(tx.Rollback(), nil)
		s.equal(must(s.Lookup(s.ctx, "robin")), dibs.Record{Name: "robin", Owner: "1", State: dibs.Claimed})
		s.is(s.DecideTicket(s.ctx, ticket, true), dibs.ErrNoTicket)
	})
}
