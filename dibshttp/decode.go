package dibshttp

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"

	"github.com/dibs/dibs/internal/wire"
)

// The limits on bodies, all far above real use. docs/reference.md states them.
const (
	maxBodyBytes  = 64 << 10
	maxBatchBytes = 1 << 20
	maxBatchNames = 1000
	maxRulesBytes = 4 << 20
)

// limitBody keeps more than limit bytes from being read, and returns the most that the body can hold.
func limitBody(w http.ResponseWriter, r *http.Request, limit int64) (int64, error) {
	switch {
	case r.ContentLength > limit:
		w.Header().Set("Connection", "close") // or net/http would wait for the body before it replies
		return 0, bodyTooLarge(limit)
	case r.ContentLength >= 0:
		return r.ContentLength, nil
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	return limit, nil
}

func bodyTooLarge(limit int64) error {
	p := wire.ErrTooLarge.Because("The body is larger than %d bytes.", limit)
	p.Limit = int(limit)
	return p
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
	return wire.ErrInvalid.Because("The body holds more than one JSON value.")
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
		return wire.ErrInvalid.Because("The body is not valid JSON: %v, at byte %d.", e, e.Offset)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if e.Field == "" {
			return wire.ErrInvalid.Because("The body must be a JSON object.")
		}
		return wire.ErrInvalid.Because("Expected %s in “%s”.", jsonKinds[e.Type.Kind()], strings.TrimPrefix(e.Field, "Place."))
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return wire.ErrSlow
	case errors.Is(err, io.EOF):
		return wire.ErrInvalid.Because("The body is empty. Send a JSON object.")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return wire.ErrInvalid.Because("The body is not valid JSON: it ends too soon.")
	}
	return wire.ErrInvalid.Because("The body cannot be read: %s.", strings.TrimPrefix(err.Error(), "json: "))
}
