package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/pelletier/go-toml/v2"

	"github.com/dibs/dibs/internal/web"
)

func get(h http.Handler, target string, header ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestRoutes(t *testing.T) {
	h := web.Handler(web.Options{})
	for _, c := range []struct {
		target string
		status int
		body   string
	}{
		{"/", 200, "<dibs-field"},
		{"/learn", 200, "Sixteen bits"},
		{"/dibs-field.js", 200, "customElements.define"},
		{"/assets/site.css", 200, ":root"},
		{"/assets/", 404, ""},
		{"/pages/site.html", 404, ""},
		{"/learn/nothing", 404, ""},
		{"/learn/play?m=16&k=3&w=apple", 200, `"positions":[7,6,5]`},
		{"/learn/play", 400, "whole numbers"},
		{"/learn/play?m=257&k=3", 400, "m must be from 1 to 256"},
		{"/learn/play?m=16&k=-1", 400, "k must be from 1 to 8"},
		{"/learn/play?m=16&k=3&op=clear", 400, "op must be"},
		{"/learn/play?m=16&k=3&op=remove&word=apple", 400, "only a counting filter"},
		{"/learn/play?m=16&k=3&w=%ff", 400, "UTF-8"},
		{"/learn/play?m=16&k=3&word=" + strings.Repeat("x", 21), 400, "at most 20 characters"},
		{"/learn/play?m=16&k=3" + strings.Repeat("&w=x", 41), 400, "at most 40 words"},
		{"/learn/size?n=1000000&p=0.01", 200, `"bits":9585059`},
		{"/learn/size?n=0&p=0.01", 400, "n must be from 1"},
		{"/learn/size?n=1e3&p=0.01", 400, "whole number"},
		{"/learn/measure?n=10&p=NaN", 400, "p must be from"},
		{"/learn/measure?n=10000000001&p=0.01", 400, "n must be from 1"},
	} {
		w := get(h, c.target)
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.body) {
			t.Errorf("%s: %d %.200q, want %d with %q", c.target, w.Code, w.Body, c.status, c.body)
		}
		if policy := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the policy is %q", c.target, policy)
		}
	}

	if got := get(h, "/learn/?lang=ko").Header().Get("Location"); got != "../learn?lang=ko" {
		t.Errorf("/learn/ leads to %q", got)
	}
	etag := get(h, "/dibs-field.js").Header().Get("ETag")
	if w := get(h, "/dibs-field.js", "If-None-Match", etag); w.Code != http.StatusNotModified {
		t.Errorf("revalidating gave %d", w.Code)
	}
}

func TestLanguage(t *testing.T) {
	h := web.Handler(web.Options{})
	for _, c := range []struct{ query, accept, want string }{
		{"", "", "en"},
		{"", "ko-KR,ko;q=0.9,en;q=0.8", "ko"},
		{"", "de,ko;q=0.5", "ko"},
		{"", "ja", "en"},
		{"?lang=en", "ko", "en"},
		{"?lang=ko", "en", "ko"},
		{"?lang=%3Cb%3E", "ko", "ko"},
	} {
		if body := get(h, "/learn"+c.query, "Accept-Language", c.accept).Body.String(); !strings.Contains(body, `<html lang="`+c.want+`">`) {
			t.Errorf("%q with %q is not in %s", c.query, c.accept, c.want)
		}
	}
}

func TestMeasurementsShareABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := web.Handler(web.Options{})
		statuses := make([]int, 100)
		var readers sync.WaitGroup
		for i := range statuses {
			// The budget is spent before the query is read, so a bad one tests it cheaply.
			readers.Go(func() { statuses[i] = get(h, "/learn/measure").Code })
		}
		readers.Wait()
		served := slices.DeleteFunc(statuses, func(status int) bool { return status == http.StatusTooManyRequests })
		if len(served) < 15 || len(served) > 25 {
			t.Errorf("%d of 100 were served at once", len(served))
		}
	})
}

// The quiz's words must get the answers that it reports, from the lesson's filter and from the playground's first.
func TestQuizAgreesWithTheFilters(t *testing.T) {
	h := web.Handler(web.Options{})
	for _, lang := range []string{"en", "ko"} {
		words := regexp.MustCompile(`<legend>.*<code>(\w+)</code>`).FindAllStringSubmatch(get(h, "/learn?lang="+lang).Body.String(), -1)
		if len(words) != 2 {
			t.Fatalf("%s: the quiz has the words %v", lang, words)
		}
		for i, answer := range []string{"no", "false_positive"} {
			for _, m := range []string{"16", "64"} {
				reply := get(h, "/learn/play?k=3&w=apple&w=banana&w=cherry&op=query&m="+m+"&word="+words[i][1]).Body.String()
				if !strings.Contains(reply, `"answer":"`+answer+`"`) {
					t.Errorf("%s: with %s cells, %s does not get %q: %.150s", lang, m, words[i][1], answer, reply)
				}
			}
		}
	}
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// outline lists what a translation must keep: every key, the values that each
// sentence takes, and which quiz answers are right.
func outline(path string, value any, into map[string]bool) {
	switch v := value.(type) {
	case map[string]any:
		for key, child := range v {
			outline(path+"."+key, child, into)
		}
	case []any:
		for i, child := range v {
			outline(fmt.Sprint(path, ".", i), child, into)
		}
	case string:
		into[fmt.Sprint(path, slices.Sorted(slices.Values(placeholder.FindAllString(v, -1))))] = true
	default:
		into[fmt.Sprint(path, "=", v)] = true
	}
}

func TestTranslationsMatch(t *testing.T) {
	outlines := map[string]map[string]bool{"en": {}, "ko": {}}
	for lang, into := range outlines {
		for _, page := range []string{"site", "home", "learn"} {
			file, err := os.ReadFile("text/" + page + "." + lang + ".toml")
			if err != nil {
				t.Fatal(err)
			}
			var text map[string]any
			if err := toml.Unmarshal(file, &text); err != nil {
				t.Fatal(err)
			}
			outline(page, text, into)
		}
	}
	for lang, other := range map[string]string{"en": "ko", "ko": "en"} {
		for _, entry := range slices.Sorted(maps.Keys(outlines[lang])) {
			if !outlines[other][entry] {
				t.Errorf("only %s has %s", lang, entry)
			}
		}
	}
}
