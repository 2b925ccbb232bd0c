package main

import (
	"crypto/rand"
	"embed"
	"errors"
	"html/template"
	"log"
	"net/http"
	"sync"
	"time"
)

// holdFor is how long a user has to confirm.
const holdFor = 15 * time.Minute

//go:embed pages.html style.css
var files embed.FS

var pages = template.Must(template.ParseFS(files, "pages.html"))

// A signup waits for its confirmation. A real application keeps it in its database.
type signup struct {
	name   string
	holder string
	// userID is chosen before the claim, so that a repeated claim is the same claim.
	userID string
}

type app struct {
	dibs    *client
	mail    func(to, link string)
	pending sync.Map // confirmation code -> signup
}

// page is what the templates see. The token is not in it.
type page struct {
	Dibs, Visit, Name, Email, Problem string
	// Unsure means that this visit may hold Name already, so the field must not refuse it as taken.
	Unsure bool
}

func newApp(dibs *client, mail func(to, link string)) http.Handler {
	a := &app{dibs: dibs, mail: mail}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		a.render(w, http.StatusOK, "form", page{Visit: rand.Text()})
	})
	mux.HandleFunc("POST /{$}", a.hold)
	// Opening the link only shows a button: mail scanners open links too.
	mux.HandleFunc("GET /confirm/{code}", a.withSignup(func(w http.ResponseWriter, _ *http.Request, s signup) {
		a.render(w, http.StatusOK, "confirm", page{Name: s.name})
	}))
	mux.HandleFunc("POST /confirm/{code}", a.withSignup(a.claim))
	mux.Handle("GET /style.css", http.FileServerFS(files))
	return http.NewCrossOriginProtection().Handler(mux)
}

// hold keeps the name, and mails the link. The field's verdict was only advice.
func (a *app) hold(w http.ResponseWriter, r *http.Request) {
	p := page{Visit: r.PostFormValue("visit"), Name: r.PostFormValue("name"), Email: r.PostFormValue("email")}
	if p.Visit == "" || p.Email == "" {
		p.Visit, p.Problem = rand.Text(), "Fill in both fields."
		a.render(w, http.StatusBadRequest, "form", p)
		return
	}
	// There is no user yet, so the form's own id holds the name: sending the form
	// twice repeats the hold. The prefix keeps a forged id from being a user's.
	s := signup{holder: "signup:" + p.Visit, userID: "user:" + rand.Text()}
	var err error
	if s.name, err = a.dibs.hold(r.Context(), p.Name, s.holder, holdFor); err != nil {
		a.fail(w, "form", p, err)
		return
	}
	code := rand.Text()
	a.pending.Store(code, s)
	time.AfterFunc(holdFor, func() { a.pending.Delete(code) })
	a.mail(p.Email, "/confirm/"+code)
	a.render(w, http.StatusOK, "held", page{Name: s.name, Email: p.Email})
}

// claim turns the hold into the new user's name.
func (a *app) claim(w http.ResponseWriter, r *http.Request, s signup) {
	if err := a.dibs.claim(r.Context(), s.name, s.userID, s.holder); err != nil {
		a.fail(w, "confirm", page{Name: s.name}, err)
		return
	}
	// Here a real application creates the account s.userID, unless it exists.
	a.render(w, http.StatusOK, "welcome", page{Name: s.name})
}

func (a *app) withSignup(next func(http.ResponseWriter, *http.Request, signup)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s, ok := a.pending.Load(r.PathValue("code"))
		if !ok {
			a.render(w, http.StatusNotFound, "form", page{Visit: rand.Text(), Problem: "That link has expired. Sign up again."})
			return
		}
		next(w, r, s.(signup))
	}
}

// fail shows a page again, with what went wrong.
func (a *app) fail(w http.ResponseWriter, name string, p page, err error) {
	if no, ok := errors.AsType[*refusal](err); ok {
		p.Problem = no.detail
		a.render(w, http.StatusConflict, name, p)
		return
	}
	log.Print(err)
	p.Problem, p.Unsure = "That could not be saved just now. Please try again.", true
	a.render(w, http.StatusServiceUnavailable, name, p)
}

func (a *app) render(w http.ResponseWriter, status int, name string, p page) {
	p.Dibs = a.dibs.base
	w.Header().Set("Content-Security-Policy", "default-src 'self'; script-src "+p.Dibs+"/; connect-src "+p.Dibs+"/")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	if err := pages.ExecuteTemplate(w, name, p); err != nil {
		log.Print(err)
	}
}
