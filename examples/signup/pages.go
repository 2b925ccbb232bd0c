package main

import (
	"database/sql"
	"embed"
	"errors"
	"html/template"
	"log"
	"net/http"
	"net/url"

	"github.com/dibs/dibs"
)

//go:embed pages.html style.css back.js
var files embed.FS

var pages = template.Must(template.New("").Funcs(template.FuncMap{"profile": profilePath}).ParseFS(files, "pages.html"))

func profilePath(name string) string { return "/u/" + url.PathEscape(name) }

// A page is what a template sees.
type page struct {
	Name, Email string
	// Own is the name that this visitor has or holds. The field's checks are anonymous, and would call it taken.
	Own     string
	Problem string
}

func pageOf(p person) page { return page{Name: p.Name, Email: p.Email, Own: p.Name} }

var errBadAddress = errors.New("not an e-mail address")

// explain returns an error's status, and its words for the visitor.
func explain(err error) (status int, problem string) {
	if broken, ok := errors.AsType[*dibs.RuleError](err); ok {
		return http.StatusUnprocessableEntity, broken.Message
	}
	switch {
	case err == nil:
		return http.StatusOK, ""
	case errors.Is(err, errBadAddress):
		return http.StatusUnprocessableEntity, "That is not an e-mail address."
	case errors.Is(err, dibs.ErrTaken):
		return http.StatusConflict, "That name is taken."
	case errors.Is(err, dibs.ErrNotFound), errors.Is(err, sql.ErrNoRows):
		return http.StatusNotFound, "There is nothing at this address."
	}
	return http.StatusServiceUnavailable, "That did not work just now. Please try again."
}

// render shows a page, with what went wrong.
func render(w http.ResponseWriter, name string, p page, err error) {
	var status int
	status, p.Problem = explain(err)
	if status == http.StatusServiceUnavailable {
		log.Print(err)
	}
	if p.Name == "" && name != "form" { // the page's person was not found
		name = "error"
	}
	w.Header().Set("Cache-Control", "no-store") // or Back would show the form as it was before the hold
	w.Header().Set("Content-Security-Policy", "default-src 'self'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	if err := pages.ExecuteTemplate(w, name, p); err != nil {
		log.Print(err)
	}
}
