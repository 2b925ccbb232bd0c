package wire

import (
	"encoding/json"
	"strconv"

	"github.com/dibs/dibs"
)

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
