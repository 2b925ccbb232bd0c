package names

import (
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/bidi"
	"golang.org/x/text/unicode/norm"
)

// char is what Unicode's several tables say of one character. Searching them all for each character of
// each name would take ten times as long as the rest of a check.
type char struct {
	skeleton string   // what stands for it in a key with Unicode lookalikes, if replaced; composed
	outline  string   // what stands for it in the search for words: see outlineOf
	scripts  []string // nil if all scripts use it
	weight   weight
	lower    rune
	traits   traits
	mixtures uint8 // bit i is set if it may stand in mixtures[i]

	lowerSeam, skeletonSeam seam
}

// traits is a set of facts about a character, or the union of those of a name's characters.
type traits uint16

const (
	isAssigned traits = 1 << iota // see isKnown
	isReplaced                    // by its skeleton
	inClass                       // see isIdentifier
	inProfile                     // in the class, and in everyday use
	needsContext
	isLetter
	isDigit
	isOtherDigit // not ASCII
	isMark
	isNonspacing
	isInvisible
	isComposed
	isRightToLeft
	cutsWords // see isCut
)

func (t traits) has(some traits) bool { return t&some != 0 }

const pageSize = 64

// pages are filled on first use. Goroutines that race to fill one store equal values.
var pages [(unicode.MaxRune + 1) / pageSize]atomic.Pointer[[pageSize]char]

// laterPage serves every page without a known character, so that odd input cannot fill memory.
var laterPage [pageSize]char

func charOf(c rune) *char { return findChar(c, fillPage) }

// findChar takes fillPage as an argument because the compiler then inlines charOf, which saves a sixth of a check.
func findChar(c rune, fill func(rune) *char) *char {
	if page := pages[uint32(c)/pageSize].Load(); page != nil {
		return &page[uint32(c)%pageSize]
	}
	return fill(c)
}

// fillPage fills the page of wanted, and returns its entry.
func fillPage(wanted rune) *char {
	page, first := &laterPage, wanted&^(pageSize-1)
	for i := range rune(pageSize) {
		if !isKnown(first + i) {
			continue
		}
		if page == &laterPage {
			page = new([pageSize]char)
		}
		page[i] = newChar(first + i)
	}
	pages[first/pageSize].Store(page)
	return &page[wanted-first]
}

func newChar(c rune) char {
	info := char{lower: toLower(c), scripts: scriptsOf(c), traits: traitsOf(c), outline: outlineOf(c)}
	info.weight = weigh([]byte(info.outline))
	for i, mixture := range mixtures {
		if info.scripts == nil || overlap(info.scripts, mixture) {
			info.mixtures |= 1 << i
		}
	}
	if foldWidth(string(c)) == string(c) {
		info.lowerSeam = seamOf(string(c)).worst(seamOf(string(info.lower)))
	}
	if with, replaced := skeleton(c); replaced {
		info.traits |= isReplaced
		info.skeleton = with
		switch {
		case !strings.ContainsFunc(with, func(c rune) bool { return !isKnown(c) }):
			info.skeleton = norm.NFC.String(with)
			info.skeletonSeam = seamOf(info.skeleton)
		case utf8.RuneCountInString(with) == 1: // fold leaves a later character alone
			info.skeletonSeam = seam{usable: true, closed: true}
		}
	}
	return info
}

func traitsOf(c rune) traits {
	t := isAssigned
	add := func(trait traits, holds bool) {
		if holds {
			t |= trait
		}
	}
	direction, _ := bidi.LookupRune(c)
	add(inClass, isIdentifier(c))
	add(inProfile, t.has(inClass) && isEveryday(c))
	add(needsContext, contextual.has(c))
	add(isLetter, unicode.IsLetter(c))
	add(isDigit, unicode.IsDigit(c))
	add(cutsWords, isCut(c))
	add(isOtherDigit, unicode.IsDigit(c) && c > unicode.MaxASCII)
	add(isMark, unicode.IsMark(c))
	add(isNonspacing, unicode.Is(unicode.Mn, c))
	add(isInvisible, invisible.has(c))
	add(isComposed, !norm.NFD.IsNormalString(string(c)))
	add(isRightToLeft, direction.Class() == bidi.R || direction.Class() == bidi.AL || direction.Class() == bidi.AN)
	return t
}
