package names

import (
	"slices"
	"strings"
	"unicode"
)

// The identifier profile of UTS #39 keeps out of new names the characters that few but impostors type: small capitals,
// phonetic signs, dead scripts. These are the characters that it leaves out although ordinary names need them.
const (
	// The letters of Hausa, Fula, Akan, Ewe, Dagbani, Kabyle, Khoekhoe, Skolt Sami and other alphabets based on Latin.
	everydayLatin = "ɑɓɔɖɗɛǝƒɠɣǥɨɩƙɲɽʃʉʊʋʌⱳƴʒʔɂꞌǀǁǂǃʽʾʿ\u030D\u0329"
	// Hebrew's vowel points, and letters and signs of Sindhi, Urdu, Kashmiri, Punjabi, Sinhala and Khmer.
	everydayOthers = "\u05B0\u05B1\u05B2\u05B3\u05B5\u05B6\u05B7\u05B8\u05B9\u05BA\u05BB\u05BC\u05BF\u05C1\u05C2\u05C7" +
		"\u068E\u0656\u0657\u0658\u065F\u0A75\u0DA6\u0DDF\u17CE\u17CF"
)

// livingScripts are of limited use by the profile, but are the everyday scripts of large peoples, and cannot pass for Latin.
var livingScripts = []string{"Adlam", "Meetei_Mayek", "Mongolian", "Nko", "Ol_Chiki", "Syriac", "Tifinagh"}

func isEveryday(c rune) bool {
	return recommended().has(c) || contextual.has(c) || strings.ContainsRune(everydayCompatible+everydayLatin+everydayOthers, c) ||
		slices.ContainsFunc(livingScripts, func(script string) bool { return unicode.Is(unicode.Scripts[script], c) })
}

// isRare reports whether the profile leaves a script out altogether.
func isRare(script string) bool {
	return !slices.ContainsFunc(recommended(), func(span [2]rune) bool { return unicode.Is(unicode.Scripts[script], span[0]) })
}
