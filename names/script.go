package names

import (
	"cmp"
	"slices"
	"sort"
	"sync"
	"unicode"
)

// scriptSpan is a range of characters that the same scripts use.
type scriptSpan struct {
	first, last rune
	scripts     []string
}

var kana = []string{"Hiragana", "Katakana"}

// extensions narrows the characters that Go's tables call common to all scripts but that only a few use
// (Unicode's Script_Extensions), and widens digits and signs that neighbouring scripts borrow.
var extensions = []scriptSpan{
	{0x02BB, 0x02BB, []string{"Latin"}},
	{0x02BC, 0x02BC, []string{"Bengali", "Cyrillic", "Devanagari", "Latin", "Lisu", "Thai"}},
	{0x0342, 0x0345, []string{"Greek"}},
	{0x0363, 0x036F, []string{"Latin"}},
	{0x0485, 0x0486, []string{"Cyrillic", "Latin"}},
	{0x064B, 0x0655, []string{"Arabic", "Syriac"}},
	{0x0660, 0x0669, []string{"Arabic", "Thaana", "Yezidi"}},
	{0x0670, 0x0670, []string{"Arabic", "Syriac"}},
	{0x0951, 0x0952, []string{"Bengali", "Devanagari", "Gujarati", "Gurmukhi", "Kannada", "Malayalam", "Oriya", "Tamil", "Telugu"}},
	{0x09E6, 0x09EF, []string{"Bengali", "Chakma", "Syloti_Nagri"}},
	{0x1CD0, 0x1CFA, []string{"Devanagari"}},
	{0x3006, 0x3006, []string{"Han"}},
	{0x302A, 0x302D, []string{"Bopomofo", "Han"}},
	{0x3031, 0x3035, kana},
	{0x303C, 0x303C, []string{"Han", "Hiragana", "Katakana"}},
	{0x3099, 0x309A, kana},
	{0x30FB, 0x30FB, []string{"Han", "Hiragana", "Katakana"}},
	{0x30FC, 0x30FC, kana},
}

// allScripts is unicode.Scripts as one sorted list, to search at once and not script by script.
var allScripts = sync.OnceValue(func() []scriptSpan {
	var list []scriptSpan
	for name, table := range unicode.Scripts {
		if name == "Common" || name == "Inherited" {
			continue
		}
		scripts := []string{name}
		add := func(first, last, stride rune) {
			if stride == 1 {
				list = append(list, scriptSpan{first, last, scripts})
				return
			}
			for c := first; c <= last; c += stride {
				list = append(list, scriptSpan{c, c, scripts})
			}
		}
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	slices.SortFunc(list, func(a, b scriptSpan) int { return cmp.Compare(a.first, b.first) })
	return list
})

// scriptsOf returns the scripts that use c, or nil if all do.
func scriptsOf(c rune) []string {
	for _, list := range [...][]scriptSpan{extensions, allScripts()} {
		i := sort.Search(len(list), func(i int) bool { return list[i].last >= c })
		if i < len(list) && list[i].first <= c {
			return list[i].scripts
		}
	}
	return nil
}

// mixtures are the scripts that UTS #39's "highly restrictive" level lets mix: Japanese, Chinese, Korean.
var mixtures = [][]string{
	{"Latin", "Han", "Hiragana", "Katakana"},
	{"Latin", "Han", "Bopomofo"},
	{"Latin", "Han", "Hangul"},
}

// mixesScripts reports whether name is neither of one script nor of one of the mixtures.
func mixesScripts(name string) bool {
	used := make([][]string, 0, 8)
	for _, c := range name {
		if scripts := charOf(c).scripts; scripts != nil && (len(used) == 0 || &scripts[0] != &used[len(used)-1][0]) {
			used = append(used, scripts)
		}
	}
	if len(used) <= 1 {
		return false
	}
	covers := func(set []string) bool {
		for _, scripts := range used {
			if !overlap(scripts, set) {
				return false
			}
		}
		return true
	}
	for i := range used[0] {
		if covers(used[0][i : i+1]) {
			return false
		}
	}
	return !slices.ContainsFunc(mixtures, covers)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(script string) bool { return slices.Contains(b, script) })
}

// mixesDigits reports whether name has digits of two systems, such as 8 and the Bengali four that looks like it.
func mixesDigits(name string) bool {
	var system rune
	for _, c := range name {
		if !charOf(c).traits.has(isDigit) {
			continue
		}
		// The ten digits of a system share all but their last four bits.
		if system != 0 && system != c>>4 {
			return true
		}
		system = c >> 4
	}
	return false
}
