package web

import (
	"bytes"
	"html/template"
	"net/http"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/language"

	"github.com/dibs/dibs/internal/web/static"
)

// languages are those of text/PAGE.LANG.toml. The first is the default.
var languages = []language.Tag{language.English, language.Korean}

// view is what a page's template sees.
type view struct {
	Page string
	Lang string
	Text map[string]any // the page's prose, which may hold markup
	Data any
}

// page serves pages/NAME.html in the language that ?lang= or the browser asks
// for. Each language is rendered once, on first use.
func page(name string, data func() (any, error)) http.Handler {
	rendered := make([]func() http.Handler, len(languages))
	for i, lang := range languages {
		rendered[i] = sync.OnceValue(func() http.Handler {
			return static.File(name+".html", must(render(name, lang.String(), must(data()))))
		})
	}
	matcher := language.NewMatcher(languages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, i := language.MatchStrings(matcher, r.URL.Query().Get("lang"), r.Header.Get("Accept-Language"))
		w.Header().Add("Vary", "Accept-Language")
		rendered[i]().ServeHTTP(w, r)
	})
}

func render(name, lang string, data any) ([]byte, error) {
	v := view{Page: name, Lang: lang, Data: data}
	for _, part := range []string{"site", name} {
		text, err := files.ReadFile("text/" + part + "." + lang + ".toml")
		if err != nil {
			return nil, err
		}
		if err := toml.Unmarshal(text, &v.Text); err != nil {
			return nil, err
		}
	}
	t, err := template.New("site.html").Option("missingkey=error").Funcs(template.FuncMap{
		"markup": func(prose string) template.HTML { return template.HTML(prose) },
	}).ParseFS(files, "pages/site.html", "pages/"+name+"*.html")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.Execute(&out, v)
	return out.Bytes(), err
}
