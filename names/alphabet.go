package names

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/secure/precis"
)

const anyScript = "any"

// identifier is the class of RFC 8265 without its mappings, which fold has made, and without its
// Bidi Rule, which the library would apply to left-to-right names too.
var (
	identifier      = precis.NewIdentifier()
	identifierClass = identifier.Allowed()
)

// everydayCompatible holds Thai and Lao letters that the RFC refuses only because they have a
// compatibility form, though keyboards type them and common names need them.
const everydayCompatible = "\u0E33\u0EB3\u0EDC\u0EDD"

// contextual holds the characters that RFC 5892 allows only beside certain others.
var contextual = spans{
	{0x00B7, 0x00B7}, {0x0375, 0x0375}, {0x05F3, 0x05F4}, {0x0660, 0x0669}, {0x06F0, 0x06F9},
	{0x200C, 0x200D}, {0x30FB, 0x30FB},
}

// alphabet is the characters of new names.
type alphabet struct {
	characters []rune   // sorted
	separators string   // ASCII punctuation, sorted
	scripts    []string // sorted; their letters beyond ASCII are allowed besides characters
	anyScript  bool
	rare       []string // those of scripts that the profile leaves out, and that are thus allowed whole
	summary    string   // for Violation.Allowed
}

func newAlphabet(characters, separators string, scripts []string) (a alphabet, err error) {
	if a.characters, err = parseRanges(characters); err != nil {
		return a, fmt.Errorf("characters: %w", err)
	}
	a.separators = sortedSet(separators)
	for _, c := range a.separators {
		if !isPunctuation(c) {
			return a, fmt.Errorf("separators holds %q; only ASCII punctuation can separate", c)
		}
		if a.hasCharacter(c) {
			return a, fmt.Errorf("%q is in both characters and separators", c)
		}
	}
	a.scripts = slices.Compact(slices.Sorted(slices.Values(scripts)))
	a.anyScript = slices.Contains(a.scripts, anyScript)
	for _, script := range a.scripts {
		switch {
		case script == anyScript:
		case unicode.Scripts[script] == nil:
			return a, fmt.Errorf(`scripts holds %q; give "any", or Unicode's names such as "Latin", "Cyrillic" or "Han"`, script)
		case isRare(script):
			a.rare = append(a.rare, script)
		case a.anyScript:
			return a, fmt.Errorf(`scripts holds "any", which covers %q; give one or the other`, script)
		}
	}
	if len(a.characters) == 0 && len(a.scripts) == 0 {
		return a, errors.New("characters and scripts are both empty, so there could be no name")
	}
	a.summary = strings.Join(slices.Concat(rangesOf(a.characters), strings.Split(a.separators, ""), a.scripts), " ")
	return a, nil
}

func (a *alphabet) isSeparator(c rune) bool {
	return c < utf8.RuneSelf && strings.IndexByte(a.separators, byte(c)) >= 0
}

func (a *alphabet) hasCharacter(c rune) bool {
	_, found := slices.BinarySearch(a.characters, c)
	return found
}

// allows reports whether a folded character may stand in a name, given the right neighbours.
func (a *alphabet) allows(c rune) bool {
	info := charOf(c)
	if c >= utf8.RuneSelf && info.traits.has(inClass) && len(a.scripts) > 0 {
		forAll := info.scripts == nil && info.traits.has(isMark|needsContext)
		if info.traits.has(inProfile) && (a.anyScript || forAll || overlap(info.scripts, a.scripts)) || overlap(info.scripts, a.rare) {
			return true
		}
	}
	return a.isSeparator(c) || a.hasCharacter(c)
}

func isIdentifier(c rune) bool {
	return isKnown(c) && (identifierClass.Contains(c) || contextual.has(c) || strings.ContainsRune(everydayCompatible, c))
}

// outOfContext finds a character, such as a joiner, that lacks the neighbours which the RFC asks for.
func outOfContext(name string) (rune, bool) {
	i := strings.IndexFunc(name, func(c rune) bool { return charOf(c).traits.has(needsContext) })
	if i < 0 {
		return 0, false
	}
	_, err := identifier.String(strings.Map(func(c rune) rune {
		if strings.ContainsRune(everydayCompatible, c) {
			return '\u0E32'
		}
		return c
	}, name))
	c, _ := utf8.DecodeRuneInString(name[i:])
	return c, err != nil
}

func isPunctuation(c rune) bool {
	return '!' <= c && c <= '~' && !unicode.IsLetter(c) && !unicode.IsDigit(c)
}

func sortedSet(s string) string {
	return string(slices.Compact(slices.Sorted(slices.Values([]rune(s)))))
}

// parseRanges reads characters and ranges, such as "a-z0-9_". A hyphen at either end stands for itself.
func parseRanges(text string) ([]rune, error) {
	set := map[rune]bool{}
	for rest := []rune(text); len(rest) > 0; rest = rest[1:] {
		first, last := rest[0], rest[0]
		if len(rest) > 2 && rest[1] == '-' {
			last, rest = rest[2], rest[2:]
		}
		if first > last {
			return nil, fmt.Errorf("the range %c-%c runs backwards", first, last)
		}
		for c := first; c <= last; c++ {
			if set[c] {
				continue
			}
			if !isIdentifier(c) {
				return nil, fmt.Errorf("%#U cannot be part of a name", c)
			}
			if folded := fold(string(c)); folded != string(c) {
				return nil, fmt.Errorf("%#U is stored as %q; list only that", c, folded)
			}
			set[c] = true
		}
	}
	return slices.Sorted(maps.Keys(set)), nil
}

// formatRanges is the inverse of parseRanges.
func formatRanges(set []rune) string { return strings.Join(rangesOf(set), "") }

// rangesOf lists a sorted set as ranges and single characters, with a hyphen last.
func rangesOf(set []rune) (list []string) {
	hyphen := slices.Contains(set, '-')
	set = slices.DeleteFunc(slices.Clone(set), func(c rune) bool { return c == '-' })
	for len(set) > 0 {
		n := 1
		for n < len(set) && set[n] == set[n-1]+1 {
			n++
		}
		if n > 3 {
			list = append(list, string([]rune{set[0], '-', set[n-1]}))
		} else {
			list = append(list, strings.Split(string(set[:n]), "")...)
		}
		set = set[n:]
	}
	if hyphen {
		list = append(list, "-")
	}
	return list
}
