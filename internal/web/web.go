// Package web serves what dibs shows in a browser: the sign-up page, the
// <dibs-field> element and the lesson.
package web

import (
	"io"
	"net/http"
)

// Options configures [Handler].
type Options struct {
	// Demo lets the page at / claim names, which the API allows only over a
	// throwaway database.
	Demo bool
}

// Handler serves the pages, and 404 for any other path.
func Handler(Options) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>dibs</title>")
	})
	return mux
}
