package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/pgtest"
)

func TestMain(m *testing.M) {
	defer pgtest.CloseShared()
	browsertest.Main(m)
}

// A world is the application, on a database that outlives it.
type world struct {
	*accounts
	t       *testing.T
	address string
	url     string
	handler atomic.Pointer[http.Handler]
	links   chan string
}

func onSQLite(t *testing.T) *world { return newWorld(t, filepath.Join(t.TempDir(), "signup.db")) }

func onEachDatabase(t *testing.T, test func(*testing.T, *world)) {
	t.Run("sqlite", func(t *testing.T) { test(t, onSQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, newWorld(t, pgtest.URL(t))) })
}

func newWorld(t *testing.T, address string) *world {
	w := &world{t: t, address: address, links: make(chan string, 100)}
	w.start()
	t.Cleanup(func() { w.must(w.close()) })
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		(*w.handler.Load()).ServeHTTP(reply, r)
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *world) start() {
	var err error
	w.accounts, err = openAccounts(w.t.Context(), w.address)
	w.must(err)
	w.handler.Store(new(newSite(w.accounts, func(_, link string) { w.links <- link })))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) exec(statement string) {
	w.t.Helper()
	_, err := w.db.ExecContext(w.t.Context(), statement)
	w.must(err)
}

// expectUsers checks that the table has just these users, and that each owns its name.
func (w *world) expectUsers(names ...string) {
	w.t.Helper()
	var count int
	w.must(w.db.QueryRow("SELECT count(*) FROM users").Scan(&count))
	if count != len(names) {
		w.t.Fatalf("there are %d users, want %q", count, names)
	}
	for _, name := range names {
		var id string
		w.must(w.db.QueryRow("SELECT id FROM users WHERE name = $1", name).Scan(&id))
		if rec := w.expectState(name, dibs.Claimed); rec.Owner != id || rec.Name != name {
			w.t.Fatalf("the user %s is %s, but dibs has %+v", name, id, rec)
		}
	}
}

func (w *world) expectState(name string, want dibs.State) dibs.Record {
	w.t.Helper()
	rec, err := w.names.Lookup(w.t.Context(), name)
	if errors.Is(err, dibs.ErrNotFound) {
		rec.State, err = dibs.Free, nil
	}
	if err != nil || rec.State != want || rec.Pending {
		w.t.Fatalf("%s is %+v, %v; want %s", name, rec, err, want)
	}
	return rec
}

// A visitor keeps cookies and follows redirects.
type visitor struct {
	*world
	client *http.Client
}

func (w *world) visitor() visitor {
	jar, err := cookiejar.New(nil)
	w.must(err)
	return visitor{w, &http.Client{Jar: jar}}
}

// user returns a visitor who has signed up and confirmed.
func (w *world) user(name string) visitor {
	w.t.Helper()
	v := w.visitor()
	v.post(v.submit(name, "someone@example.com"), nil, http.StatusOK, "Welcome, ")
	return v
}

// submit sends the sign-up form, and returns the link that it mails.
func (v visitor) submit(name, email string) string {
	v.t.Helper()
	v.post("/", form(name, email), http.StatusOK, "Check your e-mail")
	return <-v.links
}

func form(name, email string) url.Values { return url.Values{"name": {name}, "email": {email}} }

// get returns the path at which the redirects end.
func (v visitor) get(path string, status int, want string) string {
	v.t.Helper()
	return v.expect(http.MethodGet, path, nil, status, want)
}

func (v visitor) post(path string, form url.Values, status int, want string) {
	v.t.Helper()
	v.expect(http.MethodPost, path, form, status, want)
}

func (v visitor) expect(method, path string, form url.Values, status int, want string) string {
	v.t.Helper()
	got := v.send(method, path, form)
	if got.status != status || !strings.Contains(got.page, want) {
		v.t.Fatalf("%s %s %v: %d, want %d with %q\n%s", method, path, form, got.status, status, want, got.page)
	}
	return got.path
}

type reply struct {
	status     int
	path, page string
}

// send may run in any goroutine. An error is a page with the status 0.
func (v visitor) send(method, path string, form url.Values) reply {
	r, err := http.NewRequest(method, v.url+path, strings.NewReader(form.Encode()))
	if err != nil {
		return reply{page: err.Error()}
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	got, err := v.client.Do(r)
	if err != nil {
		return reply{page: err.Error()}
	}
	defer got.Body.Close()
	page, err := io.ReadAll(got.Body)
	if err != nil {
		return reply{page: err.Error()}
	}
	return reply{got.StatusCode, got.Request.URL.Path, string(page)}
}
