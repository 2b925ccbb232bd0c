package main

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/mail"

	"github.com/dibs/dibs/dibshttp"
)

type site struct {
	*accounts
	mail func(to, link string)
}

// newSite answers each form that succeeds with a redirect, so that a reload repeats nothing.
func newSite(a *accounts, mail func(to, link string)) http.Handler {
	s := site{a, mail}
	mux := http.NewServeMux()
	mux.Handle("/dibs/", dibshttp.New(a.names, dibshttp.Options{})) // the field's script, and its checks
	mux.Handle("GET /style.css", http.FileServerFS(files))
	mux.Handle("GET /back.js", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", s.showForm)
	mux.HandleFunc("POST /{$}", s.postForm)
	mux.HandleFunc("GET /sent", s.showSent)
	mux.HandleFunc("GET /confirm/{code}", s.showConfirm) // only a button: mail scanners open links too
	mux.HandleFunc("POST /confirm/{code}", s.postConfirm)
	mux.HandleFunc("GET /account", s.showAccount)
	mux.HandleFunc("POST /account", s.postRename)
	mux.HandleFunc("POST /account/delete", s.postDelete)
	mux.HandleFunc("GET /u/{name}", s.showProfile)
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s site) showForm(w http.ResponseWriter, r *http.Request) {
	id := session(w, r)
	if _, err := s.find(r.Context(), "users WHERE session = $1", id); err == nil {
		http.Redirect(w, r, "/account", http.StatusSeeOther)
		return
	}
	p, err := s.find(r.Context(), "signups WHERE session = $1", id)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	render(w, "form", pageOf(p), err)
}

func (s site) postForm(w http.ResponseWriter, r *http.Request) {
	id := session(w, r)
	typed := person{Name: r.PostFormValue("name"), Email: r.PostFormValue("email")}
	code, err := "", errBadAddress
	if to, bad := mail.ParseAddress(typed.Email); bad == nil && to.Address == typed.Email {
		code, err = s.signUp(r.Context(), id, typed)
	}
	if err == nil {
		s.mail(typed.Email, "/confirm/"+code)
		http.Redirect(w, r, "/sent", http.StatusSeeOther)
		return
	}
	p := pageOf(typed) // after a failure, the name may be held already
	if status, _ := explain(err); status != http.StatusServiceUnavailable {
		earlier, _ := s.find(r.Context(), "signups WHERE session = $1", id)
		p.Own = earlier.Name
	}
	render(w, "form", p, err)
}

func (s site) showSent(w http.ResponseWriter, r *http.Request) {
	p, err := s.find(r.Context(), "signups WHERE session = $1", session(w, r))
	if errors.Is(err, sql.ErrNoRows) { // it was confirmed meanwhile
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return
	}
	render(w, "sent", pageOf(p), err)
}

func (s site) showConfirm(w http.ResponseWriter, r *http.Request) { s.renderLink(w, r, nil) }

func (s site) postConfirm(w http.ResponseWriter, r *http.Request) {
	// The session is new: whoever filled in the form need not be who reads the mail.
	secret := rand.Text()
	if err := s.confirm(r.Context(), r.PathValue("code"), sessionOf(secret)); err != nil {
		s.renderLink(w, r, err)
		return
	}
	setSession(w, secret)
	http.Redirect(w, r, "/account", http.StatusSeeOther)
}

// renderLink shows what a link stands for now. One that was used signs nobody in.
func (s site) renderLink(w http.ResponseWriter, r *http.Request, failure error) {
	p, err := s.find(r.Context(), "signups WHERE code = $1", r.PathValue("code"))
	if err == nil {
		render(w, "confirm", pageOf(p), failure)
		return
	}
	if errors.Is(err, sql.ErrNoRows) {
		p, err = s.find(r.Context(), "users WHERE code = $1", r.PathValue("code"))
	}
	render(w, "confirmed", pageOf(p), err)
}

func (s site) showAccount(w http.ResponseWriter, r *http.Request) { s.renderAccount(w, r, nil) }

func (s site) postRename(w http.ResponseWriter, r *http.Request) {
	if err := s.rename(r.Context(), session(w, r), r.PostFormValue("name")); err != nil {
		s.renderAccount(w, r, err)
		return
	}
	http.Redirect(w, r, "/account", http.StatusSeeOther)
}

func (s site) postDelete(w http.ResponseWriter, r *http.Request) {
	if err := s.delete(r.Context(), session(w, r)); err != nil {
		s.renderAccount(w, r, err)
		return
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (s site) renderAccount(w http.ResponseWriter, r *http.Request, failure error) {
	user, err := s.find(r.Context(), "users WHERE session = $1", session(w, r))
	switch {
	case errors.Is(err, sql.ErrNoRows):
		http.Redirect(w, r, "/", http.StatusSeeOther)
	case err != nil:
		render(w, "error", page{}, err)
	default:
		render(w, "account", page{Name: cmp.Or(r.PostFormValue("name"), user.Name), Own: user.Name}, failure)
	}
}

func (s site) showProfile(w http.ResponseWriter, r *http.Request) {
	user, err := s.named(r.Context(), r.PathValue("name"))
	if err == nil && user.Name != r.PathValue("name") {
		// Not 301, which browsers remember: the old name may be somebody's again one day.
		http.Redirect(w, r, profilePath(user.Name), http.StatusFound)
		return
	}
	render(w, "profile", page{Name: user.Name}, err)
}

// session returns the id of the browser's session, and starts one if there is none.
func session(w http.ResponseWriter, r *http.Request) string {
	if cookie, err := r.Cookie("session"); err == nil && cookie.Value != "" {
		return sessionOf(cookie.Value)
	}
	secret := rand.Text()
	setSession(w, secret)
	return sessionOf(secret)
}

// sessionOf keeps the cookie's secret out of both databases.
func sessionOf(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

func setSession(w http.ResponseWriter, secret string) {
	http.SetCookie(w, &http.Cookie{Name: "session", Value: secret, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
}
