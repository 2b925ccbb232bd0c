// Package web serves what dibs shows in a browser: the sign-up page, the
// <dibs-field> element and the lesson. Every URL in them is relative, so they
// work under a proxy's path prefix.
package web

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/dibs/dibs/internal/field"
	"github.com/dibs/dibs/internal/web/static"
)

//go:embed assets pages text
var files embed.FS

// policy lets a page load its own files and call its own service, and nothing
// else. Trusted Types make the browser refuse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Options configures [Handler].
type Options struct {
	// Demo lets the page at / claim names, which the API allows only over a
	// throwaway database.
	Demo bool
}

// Handler serves /, /learn, /dibs-field.js and what they load, and 404 for any
// other path. It has no access to the service's names or filter.
func Handler(o Options) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", page("home", func() (any, error) { return o, nil }))
	mountLesson(mux)

	for _, name := range must(fs.Glob(files, "assets/*")) {
		mux.Handle("GET /"+name, static.File(name, must(files.ReadFile(name))))
	}
	mux.Handle("GET /dibs-field.js", field.Handler())

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

// must is for work on embedded files, which only a broken build can fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
