package names

import (
	"unicode/utf8"

	"golang.org/x/text/secure/bidirule"
)

// maxMarks is the most marks on one letter that UTS #39 advises.
const maxMarks = 4

// survey is what one pass over a name finds, so that each rule is tried only on names that could break it.
type survey struct {
	traits          traits
	length, ignored int
	mixtures        uint8 // those that every character may stand in
	severalScripts  bool
	foreign         rune // the first character that is not allowed, or -1
}

func (r *Rules) survey(name string) survey {
	s := survey{foreign: -1, mixtures: 0xFF}
	var script *string
	for _, c := range name {
		info := charOf(c)
		s.traits |= info.traits
		s.mixtures &= info.mixtures
		s.length++
		if len(info.scripts) > 0 && &info.scripts[0] != script {
			s.severalScripts, script = script != nil, &info.scripts[0]
		}
		allowed := r.anyScript && info.traits.has(inProfile)
		if c < utf8.RuneSelf {
			allowed = r.ascii[c]&refused == 0
			s.ignored += int(r.ascii[c] / ignored & 1)
		}
		if !allowed && s.foreign < 0 && !r.allows(c) {
			s.foreign = c
		}
	}
	return s
}

// violation applies every rule but the blocklist. A bad character comes before too short a length,
// since typing on would not mend it.
func (r *Rules) violation(name, text string) *Violation {
	s := r.survey(name[:min(len(name), maxText)])
	switch {
	case s.length > r.maxLength:
		return badLength(TooLong, "at most", r.maxLength)
	case s.foreign >= 0:
		return r.badCharacter(s.foreign, text)
	}
	if s.traits.has(needsContext) {
		if c, found := outOfContext(name); found {
			return r.badCharacter(c, text)
		}
	}
	switch {
	case s.ignored > 0 && s.length-s.ignored < r.minLength:
		return tooShortWithout(r.ignored, r.minLength)
	case s.length < r.minLength:
		return badLength(TooShort, "at least", r.minLength)
	}
	if v := r.misplacedSeparator(name); v != nil {
		return v
	}
	switch {
	case r.needsLetter && !s.traits.has(isLetter):
		return badShape("needs_letter", "A name must have a letter.")
	case s.traits.has(isMark) && hasStrayMark(name, s.traits):
		return badShape("stray_mark", "An accent or vowel sign must follow a letter, and cannot be repeated or piled up.")
	case r.email: // the two parts of an address may be of different scripts
		return addressViolation(name)
	case s.severalScripts && s.mixtures == 0 && mixesScripts(name):
		return &Violation{Reason: MixedScripts, Rule: "mixed_scripts", Message: "A name cannot mix letters of these alphabets."}
	case s.traits.has(isOtherDigit) && mixesDigits(name):
		return &Violation{Reason: MixedScripts, Rule: "mixed_digits", Message: "A name cannot mix two kinds of digits."}
	case s.traits.has(isRightToLeft) && !bidirule.ValidString(name):
		return badShape("right_to_left", "A right-to-left name must start with a letter, and end with a letter or digit.")
	}
	return nil
}

func (r *Rules) misplacedSeparator(name string) *Violation {
	for i := range len(name) {
		switch {
		case r.ascii[name[i]]&separator == 0:
		case i == 0:
			return r.badSeparator("starts_with_separator", "start with", name[:1])
		case i == len(name)-1:
			return r.badSeparator("ends_with_separator", "end with", name[i:])
		case r.ascii[name[i+1]]&separator != 0:
			return r.badSeparator("adjacent_separators", "contain", name[i:i+2])
		}
	}
	return nil
}

// hasStrayMark finds marks that would hide or smear: on no letter, twice in a row, or too many.
func hasStrayMark(name string, all traits) bool {
	if all.has(isComposed) {
		name = decompose(name)
	}
	var previous rune
	onLetter, marks := false, 0
	for _, c := range name {
		switch t := charOf(c).traits; {
		case t.has(isMark):
			if t.has(isNonspacing) {
				marks++
			}
			if !onLetter || c == previous && marks > 1 || marks > maxMarks {
				return true
			}
		case !t.has(isInvisible): // a joiner stands between a letter and its marks
			onLetter, marks = t.has(isLetter), 0
		}
		previous = c
	}
	return false
}
