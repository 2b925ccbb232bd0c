package names

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// spelling returns what keep_case stores for trimmed text, whose stored form is otherwise name. That is the text as
// typed, composed and at normal width, unless it would show more than the rules have seen in name.
func (r *Rules) spelling(text, name string) string {
	if text == name || len(text) > maxText {
		return name
	}
	typed := mapKnown(text, func(s string) string { return norm.NFC.String(foldWidth(s)) })
	if utf8.RuneCountInString(typed) != utf8.RuneCountInString(name) || storedForm(typed) != name ||
		r.lookalikes == unicodeLookalikes && r.posesAsLatin(typed, name) {
		return name
	}
	return typed
}

// posesAsLatin reports whether capitals make typed read as a Latin name with another key, as in the Cyrillic ВОВ.
// Keys cannot merge these: the Greek Η looks like H, but its η like n.
func (r *Rules) posesAsLatin(typed, name string) bool {
	var reading strings.Builder
	for _, c := range decompose(typed) {
		look := string(c)
		if with, ok := lookalike(c); ok && unicode.IsUpper(c) {
			look = with
		}
		reading.WriteString(look)
	}
	key := r.keyOf(reading.String())
	return key != r.keyOf(name) && isASCII(unaccent(key))
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c >= utf8.RuneSelf })
}
