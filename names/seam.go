package names

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// seam describes the two ends of a piece of composed (NFC) text. From their seams alone a run of pieces can nearly
// always be shown to be composed too, which spares ordinary names the normalizer. It is the quick check of UAX #15.
type seam struct {
	usable      bool  // the piece is composed, and fold would not drop a part of it
	reachesBack bool  // its first character may combine with the one before
	closed      bool  // its last character combines with none after it
	lead, trail uint8 // the combining classes at its ends
}

func seamOf(piece string) seam {
	if piece == "" || !norm.NFC.IsNormalString(piece) || strings.ContainsRune(piece, dotAbove) && piece != string(dotAbove) {
		return seam{}
	}
	first, _ := utf8.DecodeRuneInString(piece)
	last, _ := utf8.DecodeLastRuneInString(piece)
	end := norm.NFC.PropertiesString(string(last))
	return seam{
		usable:      true,
		reachesBack: norm.NFC.QuickSpanString(string(first)) == 0,
		closed:      end.BoundaryAfter() && last >= utf8.RuneSelf, // a key may have a letter for an ASCII digit
		lead:        norm.NFC.PropertiesString(piece).LeadCCC(),
		trail:       end.TrailCCC(),
	}
}

// worst returns a seam that promises only what both do.
func (s seam) worst(t seam) seam {
	return seam{s.usable && t.usable && s.lead == t.lead, s.reachesBack || t.reachesBack, s.closed && t.closed, s.lead, max(s.trail, t.trail)}
}

// chain follows a run of pieces. Its zero value is the start of a text.
type chain struct {
	closed       bool
	trail, marks uint8
}

// add reports whether the text is surely still composed with a piece of seam s at its end.
func (c *chain) add(s *seam) bool {
	// The normalizer breaks up long runs of marks.
	const longestRun = 4
	ok := s.usable
	if s.lead == 0 && !s.reachesBack {
		c.marks = 0
	} else {
		c.marks++
		ok = ok && c.marks <= longestRun && (c.closed || !s.reachesBack && s.lead >= c.trail)
	}
	c.closed, c.trail = s.closed, s.trail
	return ok
}
