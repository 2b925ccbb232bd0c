package names

import (
	"bytes"
	"strings"
)

// pattern is the keys of the pieces between the stars of an entry of deny or allow.
type pattern struct {
	pieces [][]byte
	// spelt has the pieces with the characters that keys ignore, if the entry has any. Where dots are ignored,
	// "*.js" must still not match every name that ends in js.
	spelt [][]byte
}

// patternSet files each pattern under two bytes that a matching key must have, so that a check tries few or none.
type patternSet struct {
	byEnd, byStart, byMiddle *buckets // nil if empty
	rest                     []*pattern

	// These sum up the above for mayMatch.
	unanchored    bool
	firsts, lasts pairSet

	keyer keyer
}

// pairSet holds pairs of bytes, of whose second it keeps only enough to tell letters apart.
type pairSet [256]uint32

func (s *pairSet) add(pair []byte)      { s[pair[0]] |= 1 << (pair[1] % 32) }
func (s *pairSet) has(pair []byte) bool { return s[pair[0]]>>(pair[1]%32)&1 != 0 }

type buckets [1024][]*pattern

func (b *buckets) at(pair []byte) *[]*pattern {
	return &b[(uint(pair[0])*33+uint(pair[1]))%uint(len(b))]
}

func file(b **buckets, pair []byte, p *pattern) {
	if *b == nil {
		*b = new(buckets)
	}
	list := (*b).at(pair)
	*list = append(*list, p)
}

func newPatternSet(list []string, k keyer) patternSet {
	s := patternSet{keyer: k}
	for _, text := range list {
		p := &pattern{}
		var longest []byte
		for piece := range strings.SplitSeq(text, "*") {
			key := k.appendReduced(nil, piece)
			p.pieces = append(p.pieces, key)
			if strings.ContainsAny(text, k.ignored) {
				p.spelt = append(p.spelt, k.appendSpelt(nil, piece))
			}
			if len(key) > len(longest) {
				longest = key
			}
		}
		switch first, last := p.pieces[0], p.pieces[len(p.pieces)-1]; {
		case len(first) >= 2:
			file(&s.byStart, first, p)
			s.firsts.add(first)
		case len(last) >= 2 && k.email: // most addresses end alike
			file(&s.byMiddle, last[min(1, len(last)-2):], p)
		case len(last) >= 2:
			file(&s.byEnd, last[len(last)-2:], p)
			s.lasts.add(last[len(last)-2:])
		case len(longest) >= 2:
			file(&s.byMiddle, longest, p)
		default:
			s.rest = append(s.rest, p)
		}
	}
	s.unanchored = s.byMiddle != nil || s.rest != nil
	return s
}

// mayMatch is false for most keys that match nothing.
func (s *patternSet) mayMatch(key []byte) bool {
	return s.unanchored || len(key) > 1 && (s.firsts.has(key) || s.lasts.has(key[len(key)-2:]))
}

// matches reports whether some pattern matches a name, which is in its stored form or is ASCII.
func (s *patternSet) matches(name string, key []byte) bool {
	if len(key) >= 2 {
		if s.byEnd != nil && s.anyOf(*s.byEnd.at(key[len(key)-2:]), name, key) || s.byStart != nil && s.anyOf(*s.byStart.at(key), name, key) {
			return true
		}
		for i := 0; s.byMiddle != nil && i < len(key)-1; i++ {
			if list := *s.byMiddle.at(key[i:]); list != nil && s.anyOf(list, name, key) {
				return true
			}
		}
	}
	return s.anyOf(s.rest, name, key)
}

func (s *patternSet) anyOf(list []*pattern, name string, key []byte) bool {
	for _, p := range list {
		if glob(p.pieces, key) && (p.spelt == nil || glob(p.spelt, s.keyer.appendSpelt(make([]byte, 0, 256), name))) {
			return true
		}
	}
	return false
}

// glob reports whether text is the pieces in order, with any text between them.
func glob(pieces [][]byte, text []byte) bool {
	last := len(pieces) - 1
	if last == 0 {
		return bytes.Equal(text, pieces[0])
	}
	text, ok := bytes.CutSuffix(text, pieces[last])
	if !ok {
		return false
	}
	text, ok = bytes.CutPrefix(text, pieces[0])
	for i := 1; ok && i < last; i++ {
		_, text, ok = bytes.Cut(text, pieces[i])
	}
	return ok
}
