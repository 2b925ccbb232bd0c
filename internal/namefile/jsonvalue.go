package namefile

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/dibs/dibs/names"
)

// field is a member of a JSON object or array, with its value as written.
type field struct{ label, value string }

// cut appends the members of a JSON object, or those of an array under their indexes. Other values have none. The
// library has checked the text, and to cut it is several times faster than to decode it.
func cut(fields []field, text string) []field {
	if text == "" || text[0] != '{' && text[0] != '[' {
		return fields
	}
	var label string
	depth, start, index := 0, 1, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case ':':
			if depth == 1 {
				label, start = unquote(names.Trim(text[start:i])), i+1
			}
		case ',', '}', ']':
			if depth == 1 {
				if text[0] == '[' {
					label, index = strconv.Itoa(index), index+1
				}
				if member := names.Trim(text[start:i]); member != "" {
					fields = append(fields, field{label, member})
				}
				start = i + 1
			}
			if c != ',' {
				depth--
			}
		}
	}
	return fields
}

// value is empty if there is no such field. Of two the last counts, as in most JSON readers.
func value(fields []field, label string) string {
	for _, f := range slices.Backward(fields) {
		if f.label == label {
			return f.value
		}
	}
	return ""
}

// wrappers are the types of MongoDB's Extended JSON that hold an id as text.
var wrappers = []string{"$oid", "$numberLong", "$numberInt", "$numberDecimal", "$uuid"}

// scalar gives a string's text, a number's digits as written, so that long ids stay whole, and "" for null.
func scalar(raw string) (text string, ok bool) {
	switch {
	case raw == "" || raw == "null":
		return "", true
	case raw[0] == '"':
		return unquote(raw), true
	case raw[0] == '{':
		if inner := cut(make([]field, 0, 1), raw); len(inner) == 1 && inner[0].value[0] != '{' && slices.Contains(wrappers, inner[0].label) {
			return scalar(inner[0].value)
		}
	}
	return raw, raw[0] == '-' || '0' <= raw[0] && raw[0] <= '9'
}

// unquote needs a valid JSON string.
func unquote(raw string) string {
	if strings.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(raw), &text) // cannot fail on a valid string
	return text
}
