package names

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Reason is the stable name of a broken rule.
type Reason string

// The reasons for which Check refuses a name.
const (
	Reserved     Reason = "reserved"
	TooShort     Reason = "too_short"
	TooLong      Reason = "too_long"
	BadCharacter Reason = "bad_character"
	BadShape     Reason = "bad_shape"
	MixedScripts Reason = "mixed_scripts"
)

// Violation says why a text cannot be a new name. All but Message is stable, for clients that write their own sentences.
type Violation struct {
	Reason    Reason
	Message   string // a sentence for the person who typed the name
	Limit     int    // the length that was missed, for TooShort and TooLong
	Character string // the character at fault, like "U+200B", for BadCharacter and a misplaced separator
	Rule      string // the precise rule, like "starts_with_separator"; docs/rules.md lists them
	// Allowed lists, between spaces, what a name may hold (for BadCharacter) the separators (for a misplaced one),
	// or the characters that did not count (for TooShort).
	// An item is a character, a range like "a-z", a script like "Greek", or "any" for all scripts.
	Allowed string
}

func (v *Violation) Error() string { return v.Message }

func reservedName() *Violation {
	return &Violation{Reason: Reserved, Rule: "reserved", Message: "That name is reserved."}
}

func badLength(reason Reason, bound string, limit int) *Violation {
	unit := " characters."
	if limit == 1 {
		unit = " character."
	}
	return &Violation{Reason: reason, Rule: string(reason), Message: "Use " + bound + " " + strconv.Itoa(limit) + unit, Limit: limit}
}

func tooShortWithout(ignored string, limit int) *Violation {
	v := badLength(TooShort, "at least", limit)
	each := strings.Split(ignored, "")
	v.Rule, v.Allowed = "too_short_without_ignored", strings.Join(each, " ")
	v.Message = strings.TrimSuffix(v.Message, ".") + ", not counting “" + strings.Join(each, "” or “") + "”."
	return v
}

// badCharacter blames c, a character of the folded name, in the form in which text has it.
func (a *alphabet) badCharacter(c rune, text string) *Violation {
	if i := strings.IndexFunc(text, func(typed rune) bool { return unicode.ToLower(typed) == c }); i >= 0 {
		c, _ = utf8.DecodeRuneInString(text[i:])
	}
	code := fmt.Sprintf("%U", c)
	rule, what := "character", "“"+string(c)+"”"
	switch {
	case c == ' ':
		rule, what = "space", "spaces"
	case unicode.IsSpace(c):
		rule, what = "space", "spaces ("+code+")"
	case c == utf8.RuneError:
		rule, what = "invalid_utf8", "text that is not valid UTF-8 ("+code+")"
	case invisible.has(c) || unicode.IsControl(c):
		rule, what = "invisible", "the invisible character "+code
	case !unicode.IsGraphic(c) || unicode.IsMark(c):
		rule, what = "unprintable", "the character "+code
	case c >= utf8.RuneSelf:
		what += " (" + code + ")"
	}
	return &Violation{Reason: BadCharacter, Rule: rule, Message: "A name cannot contain " + what + ".", Character: code, Allowed: a.summary}
}

// badSeparator blames the first character of found.
func (a *alphabet) badSeparator(rule, verb, found string) *Violation {
	v := badShape(rule, "A name cannot "+verb+" “"+found+"”.")
	v.Character, v.Allowed = fmt.Sprintf("%U", found[0]), strings.Join(strings.Split(a.separators, ""), " ")
	return v
}

func badShape(rule, message string) *Violation {
	return &Violation{Reason: BadShape, Rule: rule, Message: message}
}
