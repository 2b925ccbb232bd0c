package namefile

import (
	"regexp"
	"strings"
)

// How databases write a null in text.
const (
	nullEscape = `\N`
	nullWord   = "NULL"
)

// unescape undoes the backslashes of PostgreSQL's COPY, and of MySQL's batch mode and INTO OUTFILE.
func unescape(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			i++
			c = text[i]
			if k := strings.IndexByte("0bfnrtv", c); k >= 0 {
				c = "\x00\b\f\n\r\t\v"[k]
			}
		}
		out = append(out, c)
	}
	return string(out)
}

var (
	onlyEscapes = regexp.MustCompile(`^([^\\]|\\[\\"0bfnrtv])*\\?$`)
	clearEscape = regexp.MustCompile(`\\\\|\\"|\\[nrt]$`)
)

// looksEscaped reports whether a database could have written the backslashes in text. Between tabs, where they are
// usual, that is enough. Elsewhere CORP\tamsin is taken as it stands.
func looksEscaped(text string, tabs bool) bool {
	return strings.IndexByte(text, '\\') >= 0 && onlyEscapes.MatchString(text) && (tabs || clearEscape.MatchString(text))
}

func errMaybeEscaped(line int64, format string) error {
	return optionError("line %d has a backslash. Give %s escaped if it starts an escape, as psql and mysql write them, or %[2]s %[3]s if it is only a character",
		line, optFormat, format)
}

// objectID gives the id inside MongoDB's ObjectId(…), and any other text as it is.
func objectID(text string) string {
	const open = "ObjectId("
	if len(text) > len(open) && text[len(text)-1] == ')' && strings.EqualFold(text[:len(open)], open) {
		return strings.Trim(text[len(open):len(text)-1], `"'`)
	}
	return text
}
