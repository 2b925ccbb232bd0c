package names

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// accents holds the marks that writers may leave out: those of Latin, Greek and Cyrillic, and the vowel points of Hebrew
// and Arabic. The marks of other scripts are letters in all but name.
var accents = spans{{0x0300, 0x036F}, {0x0591, 0x05BD}, {0x05BF, 0x05BF}, {0x05C1, 0x05C2}, {0x05C7, 0x05C7}, {0x064B, 0x0652}, {0x0670, 0x0670}}

// plainLetters spells the letters that have no decomposition, as they are written where there is only ASCII.
var plainLetters = map[rune]string{
	'ß': "ss", 'æ': "ae", 'œ': "oe", 'þ': "th", 'ø': "o", 'ð': "d", 'đ': "d", 'ħ': "h", 'ı': "i", 'ł': "l", 'ŧ': "t",
}

// unaccent removes the accents from folded text. Keys depend on it.
func unaccent(name string) string {
	out := make([]byte, 0, 128)
	for rest := name; rest != ""; {
		c, size := utf8.DecodeRuneInString(rest)
		if c < utf8.RuneSelf || !isKnown(c) {
			out = append(out, rest[:size]...)
		} else if !accents.has(c) {
			out = appendBase(out, c, norm.NFD.PropertiesString(rest).Decomposition())
		}
		rest = rest[size:]
	}
	if string(out) == name {
		return name
	}
	return string(out)
}

func appendBase(dst []byte, c rune, parts []byte) []byte {
	const ownLetters = "йў" // Russian, Ukrainian and Belarusian never write these without their mark
	if last, _ := utf8.DecodeLastRune(parts); accents.has(last) && !strings.ContainsRune(ownLetters, c) {
		c, _ = utf8.DecodeRune(parts)
	}
	if plain, ok := plainLetters[c]; ok {
		return append(dst, plain...)
	}
	return utf8.AppendRune(dst, c)
}
