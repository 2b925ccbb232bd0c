package names

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
	"golang.org/x/text/width"
)

// unicodeVersion pins the characters that are folded. Unicode promises never to change the normal forms
// or case pairs of those it has assigned, so treating later ones as opaque keeps every key the same
// whichever tables the compiler picks.
const unicodeVersion = "15.0.0"

var assigned = rangetable.Assigned(unicodeVersion)

// maxText is the longest text that is folded, in bytes. Longer text can be no name, and is hashed as it is.
const maxText = 4096

const (
	dotAbove         = '\u0307'
	nonJoiner        = '\u200C'
	joiner           = '\u200D'
	apostropheLetter = '\u02BC'
)

// Trim removes the space around text, Unicode's spaces too, as Check and AppendKey do.
func Trim(text string) string {
	if n := len(text); n > 0 && isGraphicASCII(text[0]) && isGraphicASCII(text[n-1]) {
		return text
	}
	return strings.TrimSpace(text)
}

func isGraphicASCII(c byte) bool { return c-'!' <= '~'-'!' }

// isKnown leaves out U+FFFD, which stands for invalid bytes, and private use, which has nothing to fold.
func isKnown(c rune) bool {
	return unicode.Is(assigned, c) && c != utf8.RuneError && !unicode.Is(unicode.Co, c)
}

func toLower(c rune) rune {
	if small := unicode.ToLower(c); isKnown(small) {
		return small
	}
	return c
}

// storedForm is the name for trimmed text. It has the text's key, even at the edge of maxText.
func storedForm(text string) string {
	if len(text) <= maxText {
		if name := spellApostrophes(fold(text)); len(name) <= maxText {
			return name
		}
	}
	return text
}

// spellApostrophes turns the ' or ’ that keyboards type in Ukrainian and Belarusian names, such as
// Мар'яна, into the letter ʼ that it stands for. It comes only between a consonant and these vowels.
func spellApostrophes(name string) string {
	if strings.IndexByte(name, '\'') < 0 && !strings.Contains(name, "’") {
		return name
	}
	return typedApostrophe.ReplaceAllString(name, "${1}"+string(apostropheLetter)+"${2}")
}

var typedApostrophe = regexp.MustCompile("([бвгґджзклмнпрстфхцчшщ])['’]([еєёіїюя])")

// fold maps full-width forms and letter case, and composes (NFC). Folding twice changes nothing more.
func fold(text string) string {
	var run chain
	changes := false
	for _, c := range text {
		info := charOf(c)
		if !run.add(&info.lowerSeam) {
			return foldSlowly(text)
		}
		changes = changes || info.lower != c
	}
	if changes {
		return lower(text)
	}
	return text
}

// foldSlowly defines fold.
func foldSlowly(text string) string {
	return mapKnown(text, func(s string) string {
		s = norm.NFC.String(foldWidth(s))
		if lowered := lower(s); lowered != s {
			return norm.NFC.String(lowered)
		}
		return s
	})
}

// mapKnown applies f to each stretch of known characters. Later ones and invalid bytes stay as they are.
func mapKnown(text string, f func(string) string) string {
	var out []byte
	start := 0
	for i, c := range text {
		if !charOf(c).traits.has(isAssigned) {
			_, size := utf8.DecodeRuneInString(text[i:])
			out = append(append(out, f(text[start:i])...), text[i:i+size]...)
			start = i + size
		}
	}
	if start == 0 {
		return f(text)
	}
	return string(out) + f(text[start:])
}

func foldWidth(s string) string {
	// Every wide or narrow form is U+3000 or starts with this byte.
	if strings.IndexByte(s, 0xEF) < 0 && !strings.Contains(s, "\u3000") {
		return s
	}
	return width.Fold.String(s)
}

// lower lowers known text. The dot of Turkish İ goes, since i has its own, and Σ ends a word as ς.
func lower(s string) string {
	out := make([]byte, 0, 128)
	var previous rune
	for i, c := range s {
		if c == dotAbove && previous == 'i' {
			continue
		}
		if c == 'Σ' && endsGreekWord(previous, s[i+len("Σ"):]) {
			c = 'ς'
		} else {
			c = charOf(c).lower
		}
		out = utf8.AppendRune(out, c)
		previous = c
	}
	if string(out) == s {
		return s
	}
	return string(out)
}

func endsGreekWord(previous rune, rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	return unicode.In(previous, unicode.L, unicode.M) && !unicode.IsLetter(next)
}
