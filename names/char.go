package names

import (
	"sync/atomic"
	"unicode"
)

// char is what Unicode's several tables say of one character. Searching them all for each character of
// each name would take ten times as long as the rest of a check.
type char struct {
	skeleton string   // what stands for it in a key with Unicode lookalikes, if replaced
	scripts  []string // nil if all scripts use it
	lower    rune

	known, replaced, identifier, contextual, mark, digit bool
}

const pageSize = 64

// pages are filled on first use. Goroutines that race to fill one store equal values.
var pages [(unicode.MaxRune + 1) / pageSize]atomic.Pointer[[pageSize]char]

// laterPage serves every page without a known character, so that odd input cannot fill memory.
var laterPage [pageSize]char

func charOf(c rune) *char {
	page := pages[uint32(c)/pageSize].Load()
	if page == nil {
		page = fillPage(c &^ (pageSize - 1))
	}
	return &page[uint32(c)%pageSize]
}

func fillPage(first rune) *[pageSize]char {
	page := &laterPage
	for i := range rune(pageSize) {
		c := first + i
		if !isKnown(c) {
			continue
		}
		if page == &laterPage {
			page = new([pageSize]char)
		}
		page[i] = char{
			known: true, lower: toLower(c), scripts: scriptsOf(c), identifier: isIdentifier(c),
			contextual: contextual.has(c), mark: unicode.IsMark(c), digit: unicode.IsDigit(c),
		}
		page[i].skeleton, page[i].replaced = skeleton(c)
	}
	pages[first/pageSize].Store(page)
	return page
}
