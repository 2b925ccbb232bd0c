package httpapi

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/dibs/dibs"
)

// The JSON objects of replies. The command line prints the same ones.

// AppendCheck appends what encoding/json makes of r, without its reflection and allocations.
func AppendCheck(b []byte, r *dibs.Result) []byte {
	b = appendString(append(b, `{"input":`...), r.Input)
	b = appendString(append(b, `,"name":`...), r.Name)
	b = strconv.AppendBool(append(b, `,"available":`...), r.Available)
	if r.Reason != "" {
		b = appendString(append(b, `,"reason":`...), string(r.Reason))
	}
	if r.Rule != "" {
		b = appendString(append(b, `,"rule":`...), r.Rule)
	}
	if r.Message != "" {
		b = appendString(append(b, `,"message":`...), r.Message)
	}
	if r.Limit != 0 {
		b = strconv.AppendInt(append(b, `,"limit":`...), int64(r.Limit), 10)
	}
	if r.Character != "" {
		b = appendString(append(b, `,"character":`...), r.Character)
	}
	if r.Allowed != "" {
		b = appendString(append(b, `,"allowed":`...), r.Allowed)
	}
	b = appendString(append(b, `,"source":`...), string(r.Source))
	if len(r.Suggestions) > 0 {
		b = append(b, `,"suggestions":[`...)
		for _, s := range r.Suggestions {
			b = append(appendString(b, s), ',')
		}
		b[len(b)-1] = ']'
	}
	return append(b, '}')
}

func appendString(b []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			quoted, _ := json.Marshal(s) // a string always encodes
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}

// A Name is the state of one name, after a write or at a lookup.
type Name struct {
	Name    string        `json:"name"`
	Owner   string        `json:"owner"`
	State   dibs.State    `json:"state"`
	Changed *bool         `json:"changed,omitempty"`
	Until   time.Time     `json:"until,omitzero"`
	FreeAt  *moment       `json:"free_at,omitempty"`
	Others  []dibs.Member `json:"others,omitempty"`
}

// A moment is a time, or null for never.
type moment time.Time

func (m moment) MarshalJSON() ([]byte, error) {
	if time.Time(m).IsZero() {
		return []byte("null"), nil
	}
	return time.Time(m).UTC().MarshalJSON()
}

// Acquired describes the outcome of a claim or a hold.
func Acquired(o dibs.Outcome) Name {
	return Name{Name: o.Name, Owner: o.Owner, State: o.State, Changed: new(o.Changed), Until: o.Until.UTC()}
}

// Vacated describes the outcome of a release or a rename, with the time when the name given up is free.
func Vacated(o dibs.Outcome) Name {
	n := Acquired(o)
	n.FreeAt = new(moment(o.FreeAt))
	return n
}

// Found describes the outcome of a lookup.
func Found(r dibs.Record) Name {
	n := Name{Name: r.Name, Owner: r.Owner, State: r.State, Until: r.Until.UTC(), Others: r.Others}
	if r.State != dibs.Claimed {
		n.FreeAt = new(moment(r.FreeAt))
	}
	return n
}

// Forgotten is the outcome of forgetting an owner.
type Forgotten struct {
	Released int `json:"released"`
}
