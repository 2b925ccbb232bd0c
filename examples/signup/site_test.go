package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/browsertest"
)

func TestAHoldKeepsOthersOutUntilItIsConfirmed(t *testing.T) {
	onEachDatabase(t, func(_ *testing.T, w *world) {
		robin, other := w.visitor(), w.visitor()
		link := robin.submit("Robin", "robin@example.com")
		other.post("/", form("r0bin", "other@example.com"), http.StatusConflict, `own=""`)
		other.post("/", form("<b>", "other@example.com"), http.StatusUnprocessableEntity, `value="&lt;b&gt;"`)
		other.post("/", form("", "other@example.com"), http.StatusUnprocessableEntity, "at least 3")
		other.post("/", form("other", "nobody"), http.StatusUnprocessableEntity, "not an e-mail address")
		other.post("/confirm/guess", nil, http.StatusNotFound, "nothing at this address")
		other.post("/dibs/v1/claim", nil, http.StatusNotFound, "no_endpoint")

		robin.get(link, http.StatusOK, "Create the account robin")
		w.expectState("robin", dibs.Held)
		w.expectUsers()
		w.visitor().post(link, nil, http.StatusOK, "Welcome, robin")
		w.expectUsers("robin")
		robin.get("/account", http.StatusOK, "Create an account") // only the link's reader is signed in
	})
}

func TestASignUpCanBeCorrected(t *testing.T) {
	onEachDatabase(t, func(_ *testing.T, w *world) {
		w.user("maria")
		v := w.visitor()
		astray := v.submit("robin", "robin@example.org")
		v.get("/", http.StatusOK, `own="robin"`)
		link := v.submit("robin", "robin@example.com")
		v.post(astray, nil, http.StatusNotFound, "nothing at this address")

		v.post("/", form("maria", "robin@example.com"), http.StatusConflict, `own="robin"`)
		w.expectState("robin", dibs.Held)
		v.submit("robyn", "robin@example.com")
		w.expectState("robin", dibs.Free)
		v.post(link, nil, http.StatusOK, "Welcome, robyn")
		w.expectUsers("maria", "robyn")
	})
}

func TestSendingTheFormTwiceMakesOneLink(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *world) {
		v := w.visitor()
		if first, second := v.submit("robin", "robin@example.com"), v.submit("robin", "robin@example.com"); first != second {
			t.Errorf("there are two links, %s and %s", first, second)
		}
	})
}

func TestALinkOutlivesARestartAndItsUse(t *testing.T) {
	onEachDatabase(t, func(_ *testing.T, w *world) {
		v := w.visitor()
		link := v.submit("robin", "robin@example.com")
		w.must(w.close())
		w.start()
		v.post(link, nil, http.StatusOK, "Welcome, robin")
		v.get(link, http.StatusOK, "Confirmed already")

		stranger := w.visitor()
		stranger.post(link, nil, http.StatusOK, "Confirmed already")
		stranger.get("/account", http.StatusOK, "Create an account")
		w.expectUsers("robin")
	})
}

func TestALinkAfterItsHoldHasEnded(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *world) {
		v, links := w.visitor(), map[string]string{}
		for _, name := range []string{"robin", "maria"} {
			links[name] = w.visitor().submit(name, "late@example.com")
			_, err := w.names.Release(t.Context(), dibs.ReleaseRequest{Name: name, Owner: w.expectState(name, dibs.Held).Owner})
			w.must(err)
		}
		w.user("r0bin")
		v.post(links["robin"], nil, http.StatusConflict, "That name is taken")
		v.post(links["maria"], nil, http.StatusOK, "Welcome, maria")
		w.expectUsers("r0bin", "maria")
	})
}

func TestManyClicksAtOnceMakeOneUserEach(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *world) {
		var names, links []string
		for i := range 5 {
			names = append(names, fmt.Sprint("robin", i+2))
			links = append(links, w.visitor().submit(names[i], "robin@example.com"))
		}
		var clicks sync.WaitGroup
		for i := range 4 * len(links) {
			v := w.visitor()
			clicks.Go(func() {
				if got := v.send(http.MethodPost, links[i%len(links)], nil); got.status != http.StatusOK {
					t.Errorf("%+v", got)
				}
			})
		}
		clicks.Wait()
		w.expectUsers(names...)
	})
}

func TestAFailedTransactionChangesNoName(t *testing.T) {
	onEachDatabase(t, func(_ *testing.T, w *world) {
		v := w.user("maria")
		link := w.visitor().submit("robin", "robin@example.com")

		// The table now refuses a second name of five letters, after dibs has accepted it.
		w.user("clementine")
		w.exec("CREATE UNIQUE INDEX obstacle ON users (length(name))")
		w.visitor().post(link, nil, http.StatusServiceUnavailable, "try again")
		w.expectState("robin", dibs.Held)
		v.post("/account", form("marguerite", ""), http.StatusServiceUnavailable, "try again")
		w.expectState("marguerite", dibs.Free)
		w.expectUsers("maria", "clementine")

		w.exec("DROP INDEX obstacle")
		w.visitor().post(link, nil, http.StatusOK, "Welcome, robin")
		w.expectUsers("maria", "clementine", "robin")
	})
}

func TestOldNamesRedirectUntilTheAccountIsDeleted(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *world) {
		w.user("maria")
		v, stranger := w.user("robin"), w.visitor()
		v.post("/account", form("maria", ""), http.StatusConflict, "That name is taken")
		v.post("/account", form("Robyn", ""), http.StatusOK, "Welcome, robyn")
		v.post("/account", form("wren", ""), http.StatusOK, "Welcome, wren")
		stranger.post("/account", form("thief", ""), http.StatusOK, "Create an account")
		stranger.post("/account/delete", nil, http.StatusOK, "Create an account")
		w.expectUsers("maria", "wren")
		for _, name := range []string{"robin", "robyn", "wren", "WREN"} {
			if path := stranger.get("/u/"+name, http.StatusOK, "the page of wren"); path != "/u/wren" {
				t.Errorf("/u/%s leads to %s", name, path)
			}
		}

		v.post("/account/delete", nil, http.StatusOK, "Create an account")
		w.expectUsers("maria")
		for _, name := range []string{"robin", "wren"} {
			stranger.get("/u/"+name, http.StatusNotFound, "nothing at this address")
			if rec := w.expectState(name, dibs.Cooling); rec.Owner != "" {
				t.Errorf("dibs remembers %+v", rec)
			}
		}
	})
}

const fieldState = `$("dibs-field")?.dataset.state`

// sendForm fills the form in, in a browser.
func sendForm(t *testing.T, w *world) *browsertest.Tab {
	// Cookies go by the host and not the port, and the tests share a browser.
	w.url = strings.Replace(w.url, "127.0.0.1", strings.ToLower(t.Name())+".localhost", 1)
	tab := browsertest.Open(t, w.url)
	tab.Type("#name", "Robin")
	tab.ExpectText("dibs-field", "robin is available")
	tab.Type("#email", "robin@example.org\r")
	tab.ExpectText("h1", "Check your e-mail")
	return tab
}

func TestGoingBackFindsOnesOwnNameUsable(t *testing.T) {
	w := onSQLite(t)
	tab := sendForm(t, w)
	tab.Eval("history.back()")
	tab.Expect(`$("dibs-field")?.getAttribute("own")`, "robin")
	tab.Type("#name", "Robin")
	tab.Expect(fieldState, "idle")
	tab.Type("#email", "robin@example.com\r")
	tab.ExpectText("main", "we sent to robin@example.com")
}

func TestReloadingSendsNoSecondLink(t *testing.T) {
	w := onSQLite(t)
	tab := sendForm(t, w)
	tab.Eval("window.old = true, location.reload()")
	tab.Expect(`["old" in window, $("h1")?.textContent]`, "false,Check your e-mail")
	if len(w.links) != 1 {
		t.Errorf("%d links were sent", len(w.links))
	}
}

func TestAnAccountsLifeInABrowser(t *testing.T) {
	w := onSQLite(t)
	tab := sendForm(t, w)
	tab.Go(w.url + <-w.links)
	tab.Click("button")
	tab.ExpectText("h1", "Welcome, robin")
	tab.Type("#name", "wren")
	tab.Expect(fieldState, "available")
	tab.Screenshot("example-account", "")
	tab.Audit("html")
	tab.Keys("\r")
	tab.ExpectText("h1", "Welcome, wren")

	tab.Go(w.url + "/u/robin")
	tab.Expect("location.pathname", "/u/wren")
	tab.Go(w.url)
	tab.Type("#name", "robin")
	tab.Expect(fieldState, "taken")
	tab.Keys("\r")
	tab.ExpectText("h1", "Welcome, robin")

	tab.Click(".danger")
	tab.ExpectText("h1", "Create an account")
	tab.Type("#name", "wren")
	tab.Expect(fieldState, "taken")
	tab.Screenshot("example-form", "")
	tab.Audit("html")
	w.expectUsers()
}
