package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"
)

// A query holds the parameters that endpoints read.
type query struct {
	name, owner, suggest string
	hasName              bool
}

// parseQuery reads a query string without the map of url.Values. It also keeps what url.ParseQuery would drop, such as
// "a;b" and "100%": they are names that a check must answer for.
func parseQuery(raw string) (q query, err error) {
	for pair := range strings.SplitSeq(raw, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if unescaped, err := url.QueryUnescape(value); err == nil {
			value = unescaped
		}
		switch key {
		case "name":
			if q.hasName {
				return q, errInvalid.because("“name” is given twice. POST /v1/check takes several names.")
			}
			q.name, q.hasName = value, true
		case "owner":
			q.owner = value
		case "suggest":
			q.suggest = value
		}
	}
	if !q.hasName {
		return q, missing("name")
	}
	return q, nil
}

func missing(field string) error { return errInvalid.because("“%s” is missing.", field) }

// A text is a JSON string that stays invalid if it was sent invalid. encoding/json turns bad UTF-8 and lone surrogates
// into U+FFFD, which would make two owners one; as a text they reach the registry, which refuses them.
type text string

// escapes matches each escape of a JSON string in turn. Its group takes part only for a lone surrogate.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\u(d[89a-f])|\\.`)

func (t *text) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' && bytes.IndexByte(raw, '\\') < 0 {
		*t = text(raw[1 : len(raw)-1])
		return nil
	}
	var s string
	if err := json.Unmarshal(raw, &s); err != nil {
		return err
	}
	if strings.ContainsRune(s, utf8.RuneError) && !wellFormed(raw) {
		s = strings.ReplaceAll(s, string(utf8.RuneError), "\xff")
	}
	*t = text(s)
	return nil
}

func wellFormed(quoted []byte) bool {
	for _, match := range escapes.FindAllSubmatchIndex(quoted, -1) {
		if match[2] >= 0 {
			return false
		}
	}
	return utf8.Valid(quoted)
}

// decode reads the body, one JSON object, into v. A field that v lacks is an error, so that a mistyped "held_by" or
// "seconds" is not taken for an absent one.
func decode(r *http.Request, v any) error {
	d := json.NewDecoder(r.Body)
	d.DisallowUnknownFields()
	if err := d.Decode(v); err != nil {
		return decodeProblem(err)
	}
	switch _, err := d.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return decodeProblem(err)
	}
	return errInvalid.because("The body holds more than one JSON value.")
}

var jsonKinds = map[reflect.Kind]string{
	reflect.String: "a string",
	reflect.Bool:   "true or false",
	reflect.Int64:  "a whole number",
	reflect.Array:  "an array of strings",
}

func decodeProblem(err error) error {
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return bodyTooLarge(e.Limit)
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errInvalid.because("The body is not valid JSON: %v, at byte %d.", e, e.Offset)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if e.Field == "" {
			return errInvalid.because("The body must be a JSON object.")
		}
		return errInvalid.because("Expected %s in “%s”.", jsonKinds[e.Type.Kind()], strings.TrimPrefix(e.Field, "write."))
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSlow
	case errors.Is(err, io.EOF):
		return errInvalid.because("The body is empty. Send a JSON object.")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errInvalid.because("The body is not valid JSON: it ends too soon.")
	}
	return errInvalid.because("The body cannot be read: %s.", strings.TrimPrefix(err.Error(), "json: "))
}
