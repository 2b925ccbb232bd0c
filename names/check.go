package names

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// An entry of Rules.ascii is a byte's form in a key, with these classes above it.
const (
	ignored          = 1 << (8 + iota) // not in the key
	capital                            // the name differs from the text
	refused                            // not in the alphabet
	needsGeneralPath                   // not ASCII
	separator
)

// fillASCII derives the fast path's table from the general path, so that the rules are written once.
func (r *Rules) fillASCII() {
	for b := range r.ascii {
		if b >= utf8.RuneSelf {
			r.ascii[b] = needsGeneralPath
			continue
		}
		c := unicode.ToLower(rune(b))
		entry := uint16(c) | ignored
		if key := r.appendReduced(nil, string(c)); len(key) > 0 {
			entry = uint16(key[0])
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

// scanASCII writes each byte's form in a key to room, in one pass without a branch. It returns the classes that it met
// and the tally of text, and leaves in ends the tally at the end of each run of letters.
func (r *Rules) scanASCII(room []byte, text string, ends *[maxRuns]tally) (classes uint16, total tally) {
	room = room[:len(text)]
	entries, tallies := &r.ascii, &asciiTallies
	for i := range len(text) {
		entry := entries[text[i]]
		room[i] = byte(entry)
		classes |= entry
		total += tallies[text[i]]
		ends[total%maxRuns] = total
	}
	return classes, total
}

// finishKey turns what scanASCII wrote into the key. That is empty if the text needs the general path.
func (r *Rules) finishKey(room []byte, classes uint16) []byte {
	if classes&needsGeneralPath != 0 || r.email && bytes.Contains(room, []byte(acePrefix)) {
		return nil
	}
	size := 0
	for _, b := range room {
		room[size] = b
		size += int(^r.ascii[b] / ignored & 1)
	}
	return room[:size]
}

// Check applies the rules for new names. It returns the form of text to store and show, and
// AppendKey(dst, text), both also with a violation. Reserved is the last rule, so it says that all the
// others passed. A valid lower-case ASCII name allocates nothing if dst has room for it.
func (r *Rules) Check(dst []byte, text string) (name string, key []byte, v *Violation) {
	return r.check(dst, text, true)
}

// CheckKey is Check without the name, so that it allocates nothing for valid ASCII in any letter case.
func (r *Rules) CheckKey(dst []byte, text string) (key []byte, v *Violation) {
	_, key, v = r.check(dst, text, false)
	return key, v
}

func (r *Rules) check(dst []byte, text string, named bool) (name string, key []byte, v *Violation) {
	text = Trim(text)
	if len(text) > lengthLimit || text == "" || text[0] >= utf8.RuneSelf {
		return r.checkGeneral(dst, text, named)
	}
	var ends [maxRuns]tally
	key = slices.Grow(dst, len(text))
	own := key[len(dst) : len(dst)+len(text)]
	classes, total := r.scanASCII(own, text, &ends)
	if classes&(needsGeneralPath|ignored) != 0 || r.email {
		if own = r.finishKey(own, classes); len(own) == 0 {
			return r.checkGeneral(dst, text, named)
		}
	}
	key = key[:len(dst)+len(own)]
	switch {
	case classes&refused != 0 || len(own) < r.minLength || len(text) > r.maxLength || r.needsLetter && total.letters() == 0:
		v = r.violation(strings.ToLower(text), text)
	case total.punctuation() > 1 && classes&separator != 0 || (r.ascii[text[0]]|r.ascii[text[len(text)-1]])&separator != 0:
		v = r.misplacedSeparator(text)
	}
	if r.email && v == nil {
		v = addressViolation(text)
	}
	if v == nil {
		suspect := r.sieve.mayHave(total.weight()) || r.deny.mayMatch(own) || r.words.longest > 0 && r.words.siftASCII(text, total, &ends)
		if suspect && r.refuses(text, own) {
			v = reservedName()
		}
	}
	if classes&capital != 0 && named && !r.keepCase {
		text = lowerASCII(text)
	}
	return text, key, v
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
func (r *Rules) checkGeneral(dst []byte, text string, named bool) (name string, key []byte, v *Violation) {
	name = storedForm(text)
	if r.email && len(name) <= maxText {
		name = plainDots(name)
	}
	key = r.appendFoldedKey(dst, name)
	if v = r.violation(name, text); v == nil && r.refuses(name, key[len(dst):]) {
		v = reservedName()
	}
	if named && r.keepCase {
		name = r.spelling(text, name)
	}
	return name, key, v
}
