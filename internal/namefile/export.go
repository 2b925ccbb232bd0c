package namefile

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The values of Export.State.
const (
	Held    = "held"
	Claimed = "claimed"
	Cooling = "cooling"
	Moved   = "moved" // free, and only a redirect
	Left    = "left"  // a redirect from a key that others still have
)

// Export is what a line of an export says besides the name and owner, which are both empty once erased.
type Export struct {
	Key          []byte
	State        string
	HeldUntil    time.Time // zero unless held
	CoolingUntil time.Time // zero if none, or Forever; on a held line, the cooldown that resumes after the hold
	Forever      bool      // the cooldown never ends
	KeyVersion   string    // optional: of the rules that made Key, for a line with no name to check it against
	Space, Scope string    // empty for the default, and for none
	Chain        int64     // ties an owner's old names to the present one

	// Other is the whole of a line that is not about a name. Its first field, "dibs", says what it is.
	Other string
}

// AppendExport appends one line of an export, with its end. Times are cut to milliseconds.
// In the key and the scope, % and bytes that are not UTF-8 are written as in a URL, so that any survive JSON.
func AppendExport(dst []byte, name, owner string, e Export) []byte {
	dst = appendEscaped(append(dst, `{"name":"`...), name, false)
	dst = appendEscaped(append(dst, `","owner":"`...), owner, false)
	dst = append(append(append(dst, `","state":"`...), e.State...), '"')
	if !e.HeldUntil.IsZero() {
		dst = appendTime(append(dst, `,"held_until":`...), e.HeldUntil)
	}
	if e.Forever {
		dst = append(dst, `,"cooling_until":null`...)
	} else if !e.CoolingUntil.IsZero() {
		dst = appendTime(append(dst, `,"cooling_until":`...), e.CoolingUntil)
	}
	dst = appendEscaped(append(dst, `,"key":"`...), string(e.Key), true)
	if e.KeyVersion != "" {
		dst = appendEscaped(append(dst, `","key_version":"`...), e.KeyVersion, false)
	}
	if e.Space != "" {
		dst = appendEscaped(append(dst, `","space":"`...), e.Space, false)
	}
	if e.Scope != "" {
		dst = appendEscaped(append(dst, `","scope":"`...), e.Scope, true)
	}
	if e.Chain != 0 {
		dst = strconv.AppendInt(append(dst, `","chain":"`...), e.Chain, 16)
	}
	return append(dst, "\"}\n"...)
}

func appendTime(dst []byte, t time.Time) []byte {
	return t.UTC().AppendFormat(dst, `"2006-01-02T15:04:05.000Z"`)
}

// appendEscaped writes the inside of a JSON string.
func appendEscaped(dst []byte, s string, isKey bool) []byte {
	const hex = "0123456789ABCDEF"
	start := 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
				i += size - 1
				continue
			}
		} else if c >= ' ' && c != '"' && c != '\\' && (c != '%' || !isKey) {
			continue
		}
		dst, start = append(dst, s[start:i]...), i+1
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case isKey:
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		}
	}
	return append(dst, s[start:]...)
}

func isExport(fields []field) bool {
	state, _ := scalar(value(fields, "state"))
	return isOther(fields) || (state == Claimed || state == Held || state == Cooling || state == Moved || state == Left) && value(fields, "key") != ""
}

func isOther(fields []field) bool { return len(fields) > 0 && fields[0].label == "dibs" }

// parseExport is strict: a line that has lost a field would silently free a name or change its owner.
func parseExport(fields []field) (name, owner string, e *Export, err error) {
	var texts [4]string
	for i, label := range [...]string{"name", "owner", "state", "key"} {
		raw := value(fields, label)
		if raw == "" || raw[0] != '"' {
			return "", "", nil, fmt.Errorf("a line of an export needs %q as a string", label)
		}
		if texts[i] = unquote(raw); len(texts[i]) > MaxField || strings.IndexByte(texts[i], 0) >= 0 {
			return "", "", nil, fmt.Errorf("%q holds a NUL character, or is longer than %d bytes", label, MaxField)
		}
	}
	key, err := url.PathUnescape(texts[3])
	if err != nil || key == "" {
		return "", "", nil, fmt.Errorf("%q is not a key that an export wrote", excerpt(texts[3]))
	}
	cooling := value(fields, "cooling_until")
	e = &Export{Key: []byte(key), State: texts[2], Forever: cooling == "null" && texts[2] != Claimed}
	e.KeyVersion, _ = scalar(value(fields, "key_version"))
	e.Space, _ = scalar(value(fields, "space"))
	scope, _ := scalar(value(fields, "scope"))
	if e.Scope, err = url.PathUnescape(scope); err != nil {
		return "", "", nil, fmt.Errorf("%q is not a scope that an export wrote", excerpt(scope))
	}
	if chain, _ := scalar(value(fields, "chain")); chain != "" {
		if e.Chain, err = strconv.ParseInt(chain, 16, 64); err != nil {
			return "", "", nil, fmt.Errorf("%q is not a chain that an export wrote", excerpt(chain))
		}
	}
	if e.HeldUntil, err = parseTime(fields, "held_until"); err != nil {
		return "", "", nil, err
	}
	if e.CoolingUntil, err = parseTime(fields, "cooling_until"); err != nil {
		return "", "", nil, err
	}
	switch {
	case e.State == Held && e.HeldUntil.IsZero():
		return "", "", nil, errors.New("a held name needs held_until")
	case e.State == Cooling && cooling == "":
		return "", "", nil, errors.New("a cooling name needs cooling_until, or null there for ever")
	}
	return texts[0], texts[1], e, nil
}

func parseTime(fields []field, label string) (time.Time, error) {
	raw := value(fields, label)
	if raw == "" || raw == "null" {
		return time.Time{}, nil
	}
	text, _ := scalar(raw)
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, fmt.Errorf(`%s is %s, not a time like "2030-01-31T12:00:00.000Z"`, label, excerpt(raw))
	}
	return t, nil
}
