package dibshttp

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
)

func TestTheClientLacksOnlyWhatNeedsTheDatabase(t *testing.T) {
	local := []string{"Import", "Export", "ExportWith", "Attach", "Detach", "Verify", "ApplyRules", "SetRules", "Created", "String"}
	for method := range reflect.TypeFor[*dibs.Registry]().Methods() {
		if _, ok := reflect.TypeFor[*Client]().MethodByName(method.Name); !ok && !slices.Contains(local, method.Name) {
			t.Errorf("the Client lacks %s", method.Name)
		}
	}
}

func TestAWriteWithAnUnknownOutcomeIsRepeated(t *testing.T) {
	for name, lose := range map[string]func(http.ResponseWriter){
		"the connection breaks": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a proxy gives up":      func(w http.ResponseWriter) { http.Error(w, "timeout", http.StatusGatewayTimeout) },
		"the service is unsure": func(w http.ResponseWriter) { _ = reply(w, 503, problemType, wire.ErrUnavailable) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Options{})
			var requests atomic.Int64
			c := NewClient(startServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1)%2 == 0 {
					f.ServeHTTP(w, r)
					return
				}
				f.ServeHTTP(httptest.NewRecorder(), r)
				lose(w)
			})), testToken)
			s := subject{t: t, ctx: t.Context()}
			s.equal(must(c.Claim(s.ctx, dibs.ClaimRequest{Name: "alice", Owner: "1"})), dibs.Outcome{Name: "alice", Owner: "1", State: dibs.Claimed})
			s.equal(must(c.Transfer(s.ctx, dibs.TransferRequest{Name: "alice", Owner: "1", ToOwner: "2"})).Owner, "2")
			s.equal(must(c.Release(s.ctx, dibs.ReleaseRequest{Name: "alice", Owner: "2", Force: true})).State, dibs.Free)
			s.is(c.AddSpace(s.ctx, "teams", dibs.SpaceOptions{}), nil)
			s.is(c.DropSpace(s.ctx, "teams"), nil)
			s.equal(requests.Load(), int64(10))
		})
	}
}

func TestRepeatsEnd(t *testing.T) {
	s := subject{t: t, ctx: t.Context()}
	claim := dibs.ClaimRequest{Name: "alice", Owner: "1"}
	c := NewClient(startServer(t, New(nil, Options{Tokens: new(Tokens)})), testToken)
	c.RetryFor = 30 * time.Millisecond
	s.is(errOf(c.Claim(s.ctx, claim)), dibs.ErrUnavailable)
	s.is(c.Ready(s.ctx), dibs.ErrUnavailable)

	c.RetryFor = time.Hour
	brief, cancel := context.WithTimeout(s.ctx, 30*time.Millisecond)
	defer cancel()
	s.is(errOf(c.Claim(brief, claim)), context.DeadlineExceeded)

	c.url = startServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = reply(w, 503, problemType, wire.ProblemOf(dibs.ErrDamaged))
	}))
	s.is(errOf(c.Claim(s.ctx, claim)), dibs.ErrDamaged)
	c.url = strings.TrimPrefix(c.url, "http://")
	s.is(errOf(c.Claim(s.ctx, claim)), dibs.ErrInvalid)
}

func TestClientErrorsOfItsOwn(t *testing.T) {
	s, f := subject{t: t, ctx: t.Context()}, newFixture(t, Options{})
	must(f.options.Tokens.Set("checker can=check"))
	url := startServer(t, f)
	s.is(errOf(NewClient(url, "wrong").Check(s.ctx, "alice")), ErrUnauthorized)
	s.is(errOf(NewClient(url, "checker").Lookup(s.ctx, "alice")), ErrForbidden)
	s.equal(must(NewClient(url, "").Check(s.ctx, "alice")).Available, true)

	// Another server's 404 does not say that a name is nobody's.
	if err := errOf(NewClient(startServer(t, http.NotFoundHandler()), "").Lookup(s.ctx, "alice")); err == nil || errors.Is(err, dibs.ErrNotFound) {
		t.Errorf("error = %v", err)
	}
	broken := startServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	if err := errOf(NewClient(broken, "").Check(s.ctx, "alice")); !errors.Is(err, dibs.ErrUnavailable) || strings.Contains(err.Error(), "alice") {
		t.Errorf("error = %v, want ErrUnavailable without the name", err)
	}
}
