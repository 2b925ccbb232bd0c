package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/dibs/dibs/internal/web/lesson"
)

// Anybody may ask for a measurement, and one costs some 20 ms of the processor
// that answers checks. So all readers share one budget.
const (
	measuresPerSecond = 3
	measureBurst      = 15
	measureWait       = 2 * time.Second
)

func mountLesson(mux *http.ServeMux) {
	mux.Handle("GET /learn", page("learn", func() (any, error) { return lesson.Scripts() }))
	mux.HandleFunc("GET /learn/{$}", func(w http.ResponseWriter, r *http.Request) {
		// http.Redirect would make this absolute, and lose a proxy's prefix.
		w.Header().Set("Location", (&url.URL{Path: "../learn", RawQuery: r.URL.RawQuery}).String())
		w.WriteHeader(http.StatusMovedPermanently)
	})
	mux.Handle("GET /learn/play", computed(play))
	mux.Handle("GET /learn/size", computed(forKeysAndRate(lesson.Plan)))
	mux.Handle("GET /learn/measure", budgeted(computed(forKeysAndRate(lesson.Measure))))
}

func play(q url.Values) (any, error) {
	m, errM := strconv.ParseUint(q.Get("m"), 10, 64)
	k, errK := strconv.Atoi(q.Get("k"))
	if errM != nil || errK != nil {
		return nil, errors.New("m and k must be whole numbers")
	}
	return lesson.Play(m, k, q.Get("counting") == "true", q["w"], lesson.Op(q.Get("op")), q.Get("word"))
}

func forKeysAndRate[T any](f func(n uint64, p float64) (T, error)) func(url.Values) (any, error) {
	return func(q url.Values) (any, error) {
		n, errN := strconv.ParseUint(q.Get("n"), 10, 64)
		p, errP := strconv.ParseFloat(q.Get("p"), 64)
		if errN != nil || errP != nil {
			return nil, errors.New("n must be a whole number, and p a number")
		}
		return f(n, p)
	}
}

// computed serves a pure function of the query as JSON. Only bad input can fail one.
func computed(f func(url.Values) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, err := f(r.URL.Query())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(result) // fails only if the reader has left
	})
}

func budgeted(next http.Handler) http.Handler {
	budget := rate.NewLimiter(measuresPerSecond, measureBurst)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), measureWait)
		defer cancel()
		if budget.Wait(ctx) != nil {
			w.Header().Set("Retry-After", "2")
			http.Error(w, "too many measurements at once", http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	})
}
