package names

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/secure/bidirule"
	"golang.org/x/text/unicode/bidi"
)

// An entry of Rules.ascii is a byte's form in a key, with these classes above it.
const (
	inKey            = 1 << (8 + iota) // not ignored
	capital                            // the name differs from the text
	refused                            // not in the alphabet
	needsGeneralPath                   // not ASCII
	separator
	badSeparator = separator << 1 // in no entry: scanASCII sets it
)

// maxMarks is the most marks on one letter that UTS #39 advises.
const maxMarks = 4

// fillASCII derives the fast path's table from the general path, so that the rules are written once.
func (r *Rules) fillASCII() {
	for b := range r.ascii {
		if b >= utf8.RuneSelf {
			r.ascii[b] = needsGeneralPath
			continue
		}
		c := unicode.ToLower(rune(b))
		var entry uint16
		if key := r.reduce(string(c)); key != "" {
			entry = uint16(key[0]) | inKey
		}
		if c != rune(b) {
			entry |= capital
		}
		if r.isSeparator(c) {
			entry |= separator
		}
		if !r.allows(c) {
			entry |= refused
		}
		r.ascii[b] = entry
	}
}

// scanASCII appends the key of trimmed text in one pass without a branch, and returns the classes that
// it met. With needsGeneralPath among them the key is of no use.
func (r *Rules) scanASCII(dst []byte, text string) (key []byte, classes uint) {
	if len(text) > maxKey {
		return nil, needsGeneralPath
	}
	key = slices.Grow(dst, len(text))[:len(dst)+len(text)]
	n := len(dst)
	previous, pairs := uint(separator), uint(0) // the start counts as a separator, so none may follow it
	for i := range len(text) {
		entry := uint(r.ascii[text[i]])
		key[n] = byte(entry)
		n += int(entry / inKey & 1)
		classes |= entry
		pairs |= previous & entry
		previous = entry
	}
	if classes&inKey == 0 {
		return nil, needsGeneralPath
	}
	return key[:n], classes | (pairs|previous)&separator<<1
}

// Check applies the rules for new names. It returns the form of text to store and show, and
// AppendKey(dst, text), both also with a violation. Reserved is the last rule, so it says that all the
// others passed. A valid lower-case ASCII name allocates nothing if dst has room for it.
func (r *Rules) Check(dst []byte, text string) (name string, key []byte, v *Violation) {
	text = Trim(text)
	key, classes := r.scanASCII(dst, text)
	if !r.passes(classes, len(text)) || r.reserved.has(key[len(dst):]) {
		return r.checkSlowly(dst, text, key, classes)
	}
	if classes&capital != 0 {
		text = lowerASCII(text)
	}
	return text, key, nil
}

// CheckKey is Check without the name, so that it allocates nothing for valid ASCII in any letter case.
func (r *Rules) CheckKey(dst []byte, text string) (key []byte, v *Violation) {
	text = Trim(text)
	key, classes := r.scanASCII(dst, text)
	if !r.passes(classes, len(text)) || r.reserved.has(key[len(dst):]) {
		_, key, v = r.checkSlowly(dst, text, key, classes)
	}
	return key, v
}

func (r *Rules) passes(classes uint, length int) bool {
	return classes&(needsGeneralPath|refused|badSeparator) == 0 && r.minLength <= length && length <= r.maxLength
}

// checkSlowly takes over when the scan has found text that is not ASCII, or some fault that needs naming.
func (r *Rules) checkSlowly(dst []byte, text string, key []byte, classes uint) (string, []byte, *Violation) {
	if classes&needsGeneralPath != 0 {
		return r.checkGeneral(dst, text)
	}
	name := strings.ToLower(text)
	if r.passes(classes, len(text)) {
		return name, key, reservedName()
	}
	return name, key, r.violation(name, text)
}

// lowerASCII is strings.ToLower without a branch on each letter, which halves its time.
func lowerASCII(text string) string {
	b := make([]byte, len(text))
	for i := range b {
		c := text[i]
		b[i] = c | (c+0x80-'A')&^(c+0x7F-'Z')&0x80>>2
	}
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// checkGeneral is Check for any trimmed text.
func (r *Rules) checkGeneral(dst []byte, text string) (name string, key []byte, v *Violation) {
	name = storedForm(text)
	key = r.appendFoldedKey(dst, name)
	if v = r.violation(name, text); v == nil && r.reserved.has(key[len(dst):]) {
		v = reservedName()
	}
	return name, key, v
}

// violation applies every rule but the reserved list. A bad character comes before too short a length,
// since typing on would not mend it.
func (r *Rules) violation(name, text string) *Violation {
	length := utf8.RuneCountInString(name[:min(len(name), maxText)])
	if length > r.maxLength {
		return badLength(TooLong, "at most", r.maxLength)
	}
	for _, c := range name {
		if !r.allows(c) {
			return r.badCharacter(c, text)
		}
	}
	if c, found := outOfContext(name); found {
		return r.badCharacter(c, text)
	}
	if length < r.minLength {
		return badLength(TooShort, "at least", r.minLength)
	}
	if v := r.misplacedSeparator(name); v != nil || length == len(name) {
		return v
	}
	switch {
	case hasStrayMark(name):
		return badShape("stray_mark", "An accent or vowel sign must follow a letter, and cannot be repeated or piled up.")
	case mixesScripts(name):
		return &Violation{Reason: MixedScripts, Rule: "mixed_scripts", Message: "A name cannot mix letters of these alphabets."}
	case mixesDigits(name):
		return &Violation{Reason: MixedScripts, Rule: "mixed_digits", Message: "A name cannot mix two kinds of digits."}
	case bidirule.DirectionString(name) == bidi.RightToLeft && !bidirule.ValidString(name):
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
func hasStrayMark(name string) bool {
	if !strings.ContainsFunc(name, func(c rune) bool { return charOf(c).mark }) {
		return false
	}
	var previous rune
	onLetter, marks := false, 0
	for _, c := range decompose(name) {
		switch {
		case charOf(c).mark:
			if unicode.Is(unicode.Mn, c) {
				marks++
			}
			if !onLetter || c == previous && marks > 1 || marks > maxMarks {
				return true
			}
		case !invisible.has(c): // a joiner stands between a letter and its marks
			onLetter, marks = unicode.IsLetter(c), 0
		}
		previous = c
	}
	return false
}
