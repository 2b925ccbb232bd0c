// Package field holds the script of the <dibs-field> element. The npm package is made of the same file.
package field

import (
	_ "embed" // for the script
	"net/http"

	"github.com/dibs/dibs/internal/web/static"
)

//go:embed dibs-field.js
var script []byte

// Handler serves the script, whatever the request's path. Mount it at GET /dibs-field.js.
func Handler() http.Handler {
	file := static.File("dibs-field.js", script)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The script is public. Which sites may call the service is the API's decision.
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
		file.ServeHTTP(w, r)
	})
}
