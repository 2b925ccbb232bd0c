package httpapi

import (
	_ "embed" // for openapi.json
	"net/http"
	"slices"
	"strconv"

	"github.com/dibs/dibs"
)

func (a *API) checkOne(w http.ResponseWriter, r *http.Request, hasToken bool) error {
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	if q.owner != "" && !hasToken {
		return errUnauthorized.because("A check on behalf of an owner needs the token.")
	}
	request := dibs.CheckRequest{Name: q.name, Owner: q.owner}
	if q.suggest != "" {
		if request.Suggest, err = strconv.Atoi(q.suggest); err != nil {
			return errInvalid.because("“suggest” must be a number from 0 to %d.", dibs.MaxSuggestions)
		}
	}
	result, err := a.registry.CheckWith(r.Context(), request)
	if err != nil {
		return err
	}
	b := getBuffer()
	send(w, http.StatusOK, jsonType, append(AppendCheck(b.AvailableBuffer(), &result), '\n'))
	putBuffer(b)
	return nil
}

// A slot of a batch knows whether the request filled it.
type slot struct {
	name   text
	filled bool
}

func (s *slot) UnmarshalJSON(raw []byte) error {
	s.filled = true
	return s.name.UnmarshalJSON(raw)
}

func (a *API) checkBatch(w http.ResponseWriter, r *http.Request, _ bool) error {
	var body struct {
		// An array drops what is past its end, where a slice would grow to many times the body's size.
		Names *[maxBatchNames + 1]slot `json:"names"`
	}
	if err := decode(r, &body); err != nil {
		return err
	}
	if body.Names == nil {
		return missing("names")
	}
	n := slices.Index(body.Names[:], slot{})
	if n < 0 {
		p := errTooLarge.because("A batch holds at most %d names.", maxBatchNames)
		p.Limit = maxBatchNames
		return p
	}
	names := make([]string, n)
	for i := range names {
		names[i] = string(body.Names[i].name)
	}
	results, err := a.registry.CheckAll(r.Context(), names)
	if err != nil {
		return err
	}

	b := getBuffer()
	defer putBuffer(b)
	b.WriteString(`{"results":[`)
	for i := range results {
		if i > 0 {
			b.WriteByte(',')
		}
		b.Write(AppendCheck(b.AvailableBuffer(), &results[i]))
	}
	b.WriteString("]}\n")
	send(w, http.StatusOK, jsonType, b.Bytes())
	return nil
}

func (a *API) lookup(w http.ResponseWriter, r *http.Request, _ bool) error {
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	record, err := a.registry.Lookup(r.Context(), q.name)
	if err != nil {
		return err
	}
	return replyOK(w, Found(record))
}

func (a *API) stats(w http.ResponseWriter, r *http.Request, _ bool) error {
	stats, err := a.registry.Stats(r.Context())
	if err != nil {
		return err
	}
	return replyOK(w, stats)
}

func (a *API) ready(w http.ResponseWriter, r *http.Request, _ bool) error {
	if err := a.registry.Ready(r.Context()); err != nil {
		return err
	}
	return alive(w, r, false)
}

func alive(w http.ResponseWriter, _ *http.Request, _ bool) error {
	send(w, http.StatusOK, jsonType, []byte(`{"status":"ok"}`+"\n"))
	return nil
}

//go:embed openapi.json
var openAPI []byte

func describe(w http.ResponseWriter, _ *http.Request, _ bool) error {
	send(w, http.StatusOK, jsonType, openAPI)
	return nil
}
