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

var (
	// footer is psql's count of rows, in any language.
	footer = regexp.MustCompile(`^\(\d+ ?\pL[\pL ]*\)\s*$`)
	ruler  = regexp.MustCompile(`^[-+:| \x{2500}-\x{257F}]*[-\x{2500}]{4}[-+:| \x{2500}-\x{257F}]*$`)
	// chatter is what clients print above a result: settings, tags, the query, and the first title of a vertical one.
	chatter = regexp.MustCompile(`^([A-Z][a-z ]+ is .+\.|SET|BEGIN|(?i:select) .+ (?i:from) .+|\*+ 1\. row \*+|-\[ RECORD 1 \].*)$`)
)

func isFooter(text string) bool { return strings.HasPrefix(text, "(") && footer.MatchString(text) }

// errFooter is for an input that was read as having no header. psql writes both or neither.
func errFooter(line int64) error {
	return optionError("line %d is a count of rows, as psql writes below a header. Give %s the header, or remove the line, or give %s list if each line is one name",
		line, optColumn, optFormat)
}

// objectID gives the id inside MongoDB's ObjectId(…), and any other text as it is.
func objectID(text string) string {
	const open = "ObjectId("
	if len(text) > len(open) && text[len(text)-1] == ')' && strings.EqualFold(text[:len(open)], open) {
		return strings.Trim(text[len(open):len(text)-1], `"'`)
	}
	return text
}
