package namefile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Option is the name of a field of an import's options.
type Option string

const (
	optFormat      Option = "Format"
	optColumn      Option = "Column"
	optOwnerColumn Option = "OwnerColumn"
	optScopeColumn Option = "ScopeColumn"
	optEncoding    Option = "Encoding"
	optNull        Option = "Null"
	optFrom        Option = "From"
	optQuery       Option = "Query"
)

// OptionError is a fault or a doubt that an option settles.
type OptionError struct {
	Option Option // the first that the message names
	format string
	args   []any
}

// optionError is like fmt.Errorf. At least one of args is an Option.
func optionError(format string, args ...any) error {
	e := &OptionError{format: format, args: args}
	for _, arg := range slices.Backward(args) {
		if option, ok := arg.(Option); ok {
			e.Option = option
		}
	}
	return e
}

func (e *OptionError) Error() string { return fmt.Sprintf(e.format, e.args...) }

// Unwrap returns the errors that the message includes.
func (e *OptionError) Unwrap() (causes []error) {
	for _, arg := range e.args {
		if cause, ok := arg.(error); ok {
			causes = append(causes, cause)
		}
	}
	return causes
}

// Text is the message with each option as spell writes it.
func (e *OptionError) Text(spell func(option string) string) string {
	args := slices.Clone(e.args)
	for i, arg := range args {
		if option, ok := arg.(Option); ok {
			args[i] = spell(string(option))
		}
	}
	return fmt.Sprintf(e.format, args...)
}

// skipped is the error by which a format says that a row, though well formed, holds no name.
type skipped string

func (s skipped) Error() string { return string(s) }

const errNullName = skipped("the name is null")

// hashLike matches from where a password hash could start: crypt's $id$, LDAP's {SCHEME}, the field after a colon, or a
// long run of hex or base64.
var hashLike = regexp.MustCompile(`(?s)(\$[\w-]+\$|\{[\w-]+\}.|:.{12}|[A-Za-z0-9+/]{32}).*`)

// excerpt makes text from the input fit for a message.
func excerpt(text string) string { return shorten(hashLike.ReplaceAllLiteralString(text, "…")) }

func shorten(text string) string {
	const limit = 80
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// quoteAll lists labels for a message. They may turn out to be a row of data, so any with many digits is left out.
func quoteAll(labels []string) string {
	const limit = 60
	var quoted []string
	for _, label := range labels[:min(len(labels), limit)] {
		if len(label) > 12 && countDigits(label) > 2 {
			label = "…"
		}
		quoted = append(quoted, strconv.Quote(excerpt(label)))
	}
	if len(labels) > limit {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}
