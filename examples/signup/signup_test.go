package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/httpapi"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

const token = "the-secret-token"

// world is the application beside a real dibs, each on its own origin.
type world struct {
	t        *testing.T
	app      *httptest.Server
	registry *dibs.Registry
	links    chan string
	// loseReplies makes dibs do each write, and then say 503.
	loseReplies atomic.Bool
}

func newWorld(t *testing.T) *world {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	w := &world{t: t, app: httptest.NewUnstartedServer(nil), links: make(chan string, 10)}
	o := httpapi.Options{Tokens: new(httpapi.Tokens), Logger: slog.New(slog.DiscardHandler)}
	_, err := o.Tokens.Set(token)
	must(err)
	o.Origins, err = httpapi.ParseOrigins([]string{"http://" + w.app.Listener.Addr().String()})
	must(err)
	w.registry, err = dibs.Open(t.Context(), dibs.Config{DB: filepath.Join(t.TempDir(), "dibs.db"), Logger: o.Logger})
	must(err)
	t.Cleanup(func() { w.registry.Close() })

	api := httpapi.New(w.registry, o)
	service := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && w.loseReplies.Load() {
			reply.WriteHeader(http.StatusServiceUnavailable)
			reply = httptest.NewRecorder()
		}
		api.ServeHTTP(reply, r)
	}))
	t.Cleanup(service.Close)
	w.app.Config.Handler = newApp(newClient(service.URL, token), func(_, link string) { w.links <- link })
	w.app.Start()
	t.Cleanup(w.app.Close)
	return w
}

// post sends a form, and checks the page that comes back.
func (w *world) post(path string, form url.Values, status int, want string) {
	w.t.Helper()
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply := httptest.NewRecorder()
	w.app.Config.Handler.ServeHTTP(reply, r)
	if page := reply.Body.String(); reply.Code != status || !strings.Contains(page, want) || strings.Contains(page, token) {
		w.t.Fatalf("POST %s %v: %d, want %d with %q and without the token\n%s", path, form, reply.Code, status, want, page)
	}
}

func (w *world) expectRobin(want dibs.State) {
	w.t.Helper()
	if record, err := w.registry.Lookup(w.t.Context(), "robin"); err != nil || record.State != want {
		w.t.Fatalf("robin is %+v, %v; want %v", record, err, want)
	}
}

func form(visit, name string) url.Values {
	return url.Values{"visit": {visit}, "name": {name}, "email": {"someone@example.com"}}
}

func TestHoldKeepsOthersOut(t *testing.T) {
	w := newWorld(t)
	w.post("/", form("first", "Robin"), http.StatusOK, "<b>robin</b> is held")
	w.post("/", form("first", "Robin"), http.StatusOK, "<b>robin</b> is held")
	w.post("/", form("second", "r0bin"), http.StatusConflict, "taken")
	w.post("/", form("second", "<b>"), http.StatusConflict, `value="&lt;b&gt;"`)
	w.post("/", nil, http.StatusBadRequest, "Fill in")
	w.post("/confirm/guess", nil, http.StatusNotFound, "expired")
	w.expectRobin(dibs.Held)

	// The form was sent twice, but only one of its links can make an account.
	w.post(<-w.links, nil, http.StatusOK, "Welcome, robin")
	w.post(<-w.links, nil, http.StatusConflict, "taken")
	w.expectRobin(dibs.Claimed)
}

func TestUnknownOutcomeCanBeRepeated(t *testing.T) {
	w := newWorld(t)
	w.loseReplies.Store(true)
	w.post("/", form("first", "robin"), http.StatusServiceUnavailable, "try again")
	w.loseReplies.Store(false)
	w.post("/", form("first", "robin"), http.StatusOK, "is held")

	link := <-w.links
	w.loseReplies.Store(true)
	w.post(link, nil, http.StatusServiceUnavailable, "try again")
	w.loseReplies.Store(false)
	w.post(link, nil, http.StatusOK, "Welcome, robin")
}

func TestSignUpInABrowser(t *testing.T) {
	w := newWorld(t)
	tab := browsertest.Open(t, w.app.URL)
	tab.Type("#name", "Robin")
	tab.ExpectText("dibs-field", "robin is available")

	// The hold is made, but its reply is lost. The field must let the user try again.
	w.loseReplies.Store(true)
	tab.Type("#email", "robin@example.com\r")
	tab.ExpectText("[role=alert]", "try again")
	w.loseReplies.Store(false)
	tab.Expect(`$("dibs-field").dataset.state`, "idle")
	tab.Click(".submit")
	tab.ExpectText("h1", "Check your e-mail")

	tab.Go(w.app.URL + <-w.links)
	w.expectRobin(dibs.Held)
	tab.Click("button")
	tab.ExpectText("h1", "Welcome, robin")
	w.expectRobin(dibs.Claimed)

	tab.Go(w.app.URL)
	tab.Type("#name", "robin")
	tab.ExpectText("dibs-field", "That name is taken")
	tab.Screenshot("example", "body")
	tab.Audit("html")
}
