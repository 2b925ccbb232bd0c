package names

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// digitLetters gives the letter that each digit is used for.
const digitLetters = "olzeasgtbg"

// longWord is the length from which a word is also found with accents, with i and l swapped, and with rn for m. In a
// shorter word these make other words: mail and mall, ano and año.
const longWord = 5

// outlineOf returns what is left of a character when every way of disguising it is undone. Punctuation leaves nothing.
func outlineOf(c rune) string {
	with := string(toLower(c))
	if c >= utf8.RuneSelf {
		var b strings.Builder
		for _, c := range unaccent(with) {
			look, _ := skeleton(c)
			b.WriteString(look)
		}
		with = unaccent(b.String())
	}
	return strings.Map(outlineASCII, with)
}

func outlineASCII(c rune) rune {
	switch {
	case '0' <= c && c <= '9':
		return rune(digitLetters[c-'0'])
	case c == 'i' || c == 'I':
		return 'l'
	case 'A' <= c && c <= 'Z':
		return unicode.ToLower(c)
	case isPunctuation(c) || c == ' ':
		return -1
	}
	return c
}

// wordSet finds denied words. A word starts and ends at an end of the name, or beside punctuation or a digit.
// Punctuation inside it does not count.
type wordSet struct {
	byOutline map[string][]word
	sieve     sieve // of each outline's wordWeight
	longest   int   // of the outlines
	numbers   bool  // some word has no letter
	keyer     keyer
}

type word struct {
	letters string // see appendLetters
	long    bool
}

func newWordSet(list []string, k keyer) wordSet {
	s := wordSet{byOutline: make(map[string][]word, len(list)), keyer: k}
	var weights []weight
	add := func(text string, w word) {
		var outline []byte
		for _, c := range text {
			outline = append(outline, charOf(c).outline...)
		}
		if len(outline) == 0 {
			return
		}
		s.byOutline[string(outline)] = append(s.byOutline[string(outline)], w)
		s.longest = max(s.longest, len(outline))
		weights = append(weights, wordWeight(outline))
	}
	for _, text := range list {
		w := word{string(s.appendLetters(nil, text)), utf8.RuneCountInString(text) >= longWord}
		s.numbers = s.numbers || !hasLetter(text)
		add(text, w)
		for i := range len(text) {
			if w.long && text[i] == 'm' {
				add(text[:i]+"rn"+text[i+1:], w)
			}
		}
	}
	s.sieve = newSieve(weights)
	return s
}

// wordWeight counts the first byte twice, which tells most anagrams apart.
func wordWeight(outline []byte) weight { return weigh(outline) + byteWeights[outline[0]] }

// sift is false for nearly all names without a word.
func (s *wordSet) sift(name string) bool {
	starts := make([]weight, 0, maxRuns)
	var sum weight
	mayStart := true
	for _, c := range name {
		info := charOf(c)
		if info.traits.has(cutsWords) && s.sieve.mayHaveAny(starts, sum) {
			return true
		}
		if mayStart && info.outline != "" {
			starts, mayStart = append(starts, sum-byteWeights[info.outline[0]]), false
		}
		sum += info.weight
		mayStart = mayStart || info.traits.has(cutsWords)
	}
	return s.sieve.mayHaveAny(starts, sum)
}

// siftASCII is sift for a name whose tallies are known: the total, and that at the end of each run of letters.
func (s *wordSet) siftASCII(name string, total tally, ends *[maxRuns]tally) bool {
	cuts := total.cuts()
	if cuts >= maxRuns {
		return true
	}
	var start tally
	for i, sieve := uint(0), s.sieve; ; i++ {
		before := start.weight() - asciiTallies[name[start.length()]].weight()
		for j := i; j <= cuts; j++ {
			if sieve.mayHave(ends[j].weight() - before) {
				return true
			}
		}
		start = ends[i%maxRuns]
		if start.letters() == total.letters() && !s.numbers || start.length()+1 >= total.length() {
			return false
		}
		start += asciiTallies[name[start.length()]]
	}
}

// foundIn reports whether name holds a word.
func (s *wordSet) foundIn(name string) bool {
	mayStart := true
	for i, c := range name {
		info := charOf(c)
		if mayStart && info.outline != "" && s.starts(name[i:]) {
			return true
		}
		mayStart = info.traits.has(cutsWords) || mayStart && info.outline == ""
	}
	return false
}

// starts reports whether a word starts text.
func (s *wordSet) starts(text string) bool {
	outline := make([]byte, 0, 256)
	for i, c := range text {
		info := charOf(c)
		if info.traits.has(cutsWords) && s.has(text[:i], outline) {
			return true
		}
		outline = append(outline, info.outline...)
		if len(outline) > s.longest {
			return false
		}
	}
	return s.has(text, outline)
}

func (s *wordSet) has(text string, outline []byte) bool {
	if len(outline) == 0 || !s.sieve.mayHave(wordWeight(outline)) {
		return false
	}
	words := s.byOutline[string(outline)]
	if words == nil {
		return false
	}
	letters := s.appendLetters(make([]byte, 0, 256), text)
	// A number is not a disguise: 455 spells nothing.
	disguised := hasLetter(text)
	return slices.ContainsFunc(words, func(w word) bool {
		return string(letters) == w.letters || disguised && (w.long || spells(letters, w.letters))
	})
}

// spells reports whether text, which has the outline of word, differs from it only by digits.
func spells(text []byte, word string) bool {
	if len(text) != len(word) {
		return false
	}
	for i, c := range text {
		if c != word[i] && (c < '0' || c > '9') {
			return false
		}
	}
	return true
}

// appendLetters appends text without case, punctuation, lookalikes beyond ASCII, or what else keys ignore.
func (s *wordSet) appendLetters(dst []byte, text string) []byte {
	if s.keyer.foldsAccents && !isASCII(text) {
		text = unaccent(text)
	}
	for _, c := range text {
		switch info := charOf(c); {
		case info.outline == "" && c < utf8.RuneSelf:
		case info.traits.has(isReplaced) && c >= utf8.RuneSelf:
			dst = append(dst, info.skeleton...)
		default:
			dst = utf8.AppendRune(dst, info.lower)
		}
	}
	s.keyer.mergeI(dst)
	return dst
}

// isCut reports whether a word may start after c, or end before it.
func isCut(c rune) bool { return isPunctuation(c) || c == ' ' || unicode.IsDigit(c) }

func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }
