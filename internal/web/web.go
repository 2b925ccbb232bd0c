// Package web serves what dibs shows in a browser: the sign-up page, the
// <dibs-field> element and the lesson. Every URL in them is relative, so they
// work under a proxy's path prefix.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed assets pages text dibs-field.js
var files embed.FS

// policy lets a page load its own files and call its own service, and nothing
// else. Trusted Types make the browser refuse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// contentTypes stands in for package mime, which trusts the host's tables:
// some Windows machines call a script text/plain, and no module loads as that.
var contentTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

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
		mux.Handle("GET /"+name, embedded(name))
	}
	field := embedded("dibs-field.js")
	mux.HandleFunc("GET /dibs-field.js", func(w http.ResponseWriter, r *http.Request) {
		// The script is public. Which sites may call the service is the API's decision.
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
		field.ServeHTTP(w, r)
	})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

func embedded(name string) http.Handler {
	return static(name, must(files.ReadFile(name)))
}

// static serves fixed content. Browsers revalidate it each time, so that an
// upgrade never leaves a new page with an old script.
func static(name string, content []byte) http.Handler {
	sum := sha256.Sum256(content)
	etag := fmt.Sprintf(`"%x"`, sum[:12])
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}

// must is for work on embedded files, which only a broken build can fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
