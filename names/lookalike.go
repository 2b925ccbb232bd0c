package names

import (
	"sort"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// invisible is Unicode's Default_Ignorable_Code_Point, spelled out so that keys do not follow Go's tables.
var invisible = spans{
	{0x00AD, 0x00AD}, {0x034F, 0x034F}, {0x061C, 0x061C}, {0x115F, 0x1160},
	{0x17B4, 0x17B5}, {0x180B, 0x180F}, {0x200B, 0x200F}, {0x202A, 0x202E},
	{0x2060, 0x206F}, {0x3164, 0x3164}, {0xFE00, 0xFE0F}, {0xFEFF, 0xFEFF}, {0xFFA0, 0xFFA0},
	{0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A}, {0xE0000, 0xE0FFF},
}

// distinct holds letters that the table merges with others of their own alphabet, although readers tell
// them apart and ordinary names differ by them.
var distinct = spans{
	{0x0566, 0x0566},                   // Armenian za, against gim
	{0x05DF, 0x05DF},                   // Hebrew final nun, against vav: Idan and Ido
	{0x067E, 0x067E},                   // Persian pe, against se: Pariya and Soraya
	{0x06BA, 0x06BA}, {0x06D2, 0x06D2}, // Urdu nun ghunna and bari ye, against ye
	{0x0B9C, 0x0B9C}, {0x0BB0, 0x0BB0}, {0x0BB8, 0x0BB8}, // Tamil ja, ra and sa
	{0x0BBE, 0x0BBE}, {0x0BC8, 0x0BC8}, // Tamil vowel signs aa and ai
	{0x0D31, 0x0D31}, {0x0D40, 0x0D43}, // Malayalam rra and vowel signs
	{0x0E01, 0x0E2E}, // Thai consonants
	{0x1100, 0x11FF}, // the parts of Korean syllables, whose place in the syllable the table forgets
}

// spans is a set of characters, as first and last of each range, in order.
type spans [][2]rune

func (s spans) has(c rune) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i][1] >= c })
	return i < len(s) && s[i][0] <= c
}

func decompose(s string) string { return norm.NFD.String(s) }

// skeleton gives what stands for c in a key. It replaces until nothing changes, since a replacement may
// be a capital, or have a lookalike of its own.
func skeleton(c rune) (with string, replaced bool) {
	const maxRounds = 8 // the table's longest chain is shorter
	with = string(c)
	for range maxRounds {
		var b strings.Builder
		for _, c := range with {
			b.WriteString(skeletonStep(c))
		}
		next := b.String()
		if next == with {
			break
		}
		with = next
	}
	return with, with != decompose(string(c))
}

func skeletonStep(c rune) string {
	s := string(c)
	if !isKnown(c) {
		return s
	}
	if simpler := decompose(foldWidth(string(variantOf(toLower(c), unicodeLookalikes)))); simpler != s {
		return simpler
	}
	if with, ok := lookalike(c); ok {
		return with
	}
	return s
}

// lookalike gives what stands for a decomposed character, by the confusables of UTS #39.
// ASCII is left to variantOf, so that it has the same keys as without this table.
func lookalike(c rune) (string, bool) {
	if invisible.has(c) {
		return "", true
	}
	if c < utf8.RuneSelf || distinct.has(c) {
		return "", false
	}
	// The table spells m as rn, which would merge amie with arnie; here letters like m stay with m.
	with := strings.ReplaceAll(confusables()[c], "rn", "m")
	return with, with != ""
}
