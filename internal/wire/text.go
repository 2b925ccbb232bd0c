package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A Text is a JSON string that keeps its bytes. encoding/json turns bad UTF-8 and lone surrogates into U+FFFD, which
// would make two owners or two scopes one.
type Text string

// MarshalJSON escapes only what JSON requires.
func (t Text) MarshalJSON() ([]byte, error) {
	b := append(make([]byte, 0, len(t)+2), '"')
	for _, c := range []byte(t) {
		if c < ' ' || c == '"' || c == '\\' {
			b = fmt.Appendf(b, `\u%04x`, c)
		} else {
			b = append(b, c)
		}
	}
	return append(b, '"'), nil
}

// escapes matches each escape of a JSON string in turn, and a surrogate pair as one.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.`)

// UnmarshalJSON reads a lone surrogate as the three bytes that UTF-8 would give it, and forbids.
func (t *Text) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' && bytes.IndexByte(raw, '\\') < 0 {
		*t = Text(raw[1 : len(raw)-1])
		return nil
	}
	var s string
	if err := json.Unmarshal(raw, &s); err != nil {
		return err
	}
	if strings.ContainsRune(s, utf8.RuneError) {
		s = escapes.ReplaceAllStringFunc(string(raw[1:len(raw)-1]), unescape)
	}
	*t = Text(s)
	return nil
}

func unescape(escape string) (s string) {
	if c, err := strconv.ParseUint(escape[2:], 16, 16); err == nil && utf16.IsSurrogate(rune(c)) {
		return string([]byte{0xe0 | byte(c>>12), 0x80 | byte(c>>6)&0x3f, 0x80 | byte(c)&0x3f})
	}
	_ = json.Unmarshal([]byte(`"`+escape+`"`), &s) // the whole string was valid
	return s
}
