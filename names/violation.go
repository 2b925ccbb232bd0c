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

// Violation says why a text cannot be a new name.
type Violation struct {
	Reason    Reason
	Message   string // a sentence for the person who typed the name
	Limit     int    // the length that was missed, for TooShort and TooLong
	Character string // the character at fault, like "U+200B", for BadCharacter
}

func (v *Violation) Error() string { return v.Message }

func reservedName() *Violation {
	return &Violation{Reason: Reserved, Message: "That name is reserved."}
}

func badLength(reason Reason, bound string, limit int) *Violation {
	unit := " characters."
	if limit == 1 {
		unit = " character."
	}
	return &Violation{Reason: reason, Message: "Use " + bound + " " + strconv.Itoa(limit) + unit, Limit: limit}
}

// badCharacter blames c, a character of the folded name, in the form in which text has it.
func badCharacter(c rune, text string) *Violation {
	if i := strings.IndexFunc(text, func(typed rune) bool { return unicode.ToLower(typed) == c }); i >= 0 {
		c, _ = utf8.DecodeRuneInString(text[i:])
	}
	code := fmt.Sprintf("%U", c)
	what := "“" + string(c) + "”"
	switch {
	case c == ' ':
		what = "spaces"
	case unicode.IsSpace(c):
		what = "spaces (" + code + ")"
	case c == utf8.RuneError:
		what = "text that is not valid UTF-8 (" + code + ")"
	case invisible.has(c) || unicode.IsControl(c):
		what = "the invisible character " + code
	case !unicode.IsGraphic(c) || unicode.IsMark(c):
		what = "the character " + code
	case c >= utf8.RuneSelf:
		what += " (" + code + ")"
	}
	return &Violation{Reason: BadCharacter, Message: "A name cannot contain " + what + ".", Character: code}
}

func badShape(message string) *Violation { return &Violation{Reason: BadShape, Message: message} }
