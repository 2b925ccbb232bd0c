package names

import (
	"fmt"
	"slices"
	"strings"
)

// usualSeparators do not count in a reserved name, whichever the rules allow: "no-reply" reserves "noreply" under all.
const usualSeparators = "._-"

// blocklist is all that makes a name reserved.
type blocklist struct {
	reserved    map[string]struct{} // bare keys
	sieve       sieve               // of their weights
	punctuation string              // what a bare key lacks

	words       wordSet
	deny, allow patternSet

	unreserved map[string]struct{} // the keys that Unreserve has freed
}

// Reserves reports whether text is reserved or denied, whatever other rule it breaks.
func (r *Rules) Reserves(text string) bool {
	name := storedForm(Trim(text))
	return name != "" && len(name) <= maxText && r.refuses(name, r.appendFoldedKey(make([]byte, 0, 128), name))
}

// refuses takes a name that is in its stored form or is ASCII, and its key.
func (r *Rules) refuses(name string, key []byte) bool {
	if !r.lists(key) && !r.denies(name, key) {
		return false
	}
	_, freed := r.unreserved[string(key)]
	return !freed
}

func (r *Rules) denies(name string, key []byte) bool {
	return (r.deny.matches(name, key) || r.words.sift(name) && r.words.foundIn(name)) && !r.allow.matches(name, key)
}

// lists reports whether the reserved list has a key.
func (r *Rules) lists(key []byte) bool {
	if !r.sieve.mayHave(weighKey(key)) {
		return false
	}
	_, ok := r.reserved[string(r.appendBare(make([]byte, 0, maxKey), key))]
	return ok
}

func (r *Rules) appendBare(dst, key []byte) []byte {
	for _, b := range key {
		if strings.IndexByte(r.punctuation, b) < 0 {
			dst = append(dst, b)
		}
	}
	return dst
}

func (r *Rules) keyOf(text string) string { return string(r.AppendKey(nil, text)) }

func (r *Rules) bareKeyOf(text string) string {
	return string(r.appendBare(nil, r.AppendKey(nil, text)))
}

// fillBlocklist builds the blocklist, and leaves the lists in s in their canonical form.
func (r *Rules) fillBlocklist(s *settings) error {
	if !r.email {
		r.punctuation = usualSeparators + r.separators
	}
	if err := r.checkLists(s); err != nil {
		return err
	}
	usable := slices.DeleteFunc(s.fileWords, func(word string) bool { return r.foreignPunctuation(word) != "" })
	s.DenyWords = canonical(s.DenyWords, s.inherited.DenyWords, usable)
	s.Deny, s.Allow = canonical(s.Deny, s.inherited.Deny), canonical(s.Allow, s.inherited.Allow)
	r.words, r.deny, r.allow = newWordSet(s.DenyWords, r.keyer), newPatternSet(s.Deny, r.keyer), newPatternSet(s.Allow, r.keyer)
	if err := r.applyUnreserved(s); err != nil {
		return err
	}
	r.later = amendments{canonical(s.ReservedLater), canonical(s.UnreservedLater)}
	r.reserved, r.unreserved = make(map[string]struct{}, len(s.Reserved)), map[string]struct{}{}
	var weights []weight
	for _, text := range slices.Concat(s.Reserved, r.later.reserved) {
		key := r.bareKeyOf(text)
		r.reserved[key] = struct{}{}
		weights = append(weights, weighKey([]byte(key)))
	}
	r.sieve = newSieve(weights)
	for _, text := range r.later.unreserved {
		r.unreserved[r.keyOf(text)] = struct{}{}
	}
	return nil
}

// applyUnreserved takes names off the preset's list, and allows those that are denied too.
func (r *Rules) applyUnreserved(s *settings) error {
	keyOf := r.bareKeyOf
	if s.mode == asVersion1 {
		keyOf = r.keyOf
	}
	matched, exact := map[string]bool{}, map[string]bool{}
	for _, text := range s.Unreserved {
		matched[keyOf(text)], exact[r.keyOf(text)] = false, true
	}
	for _, text := range s.Reserved {
		if len(exact) > 0 && exact[r.keyOf(text)] {
			return fmt.Errorf("%q is in both reserved and unreserved", text)
		}
	}
	kept := slices.DeleteFunc(s.inherited.Reserved, func(text string) bool {
		_, freed := matched[keyOf(text)]
		if freed {
			matched[keyOf(text)] = true
		}
		return freed
	})
	for _, text := range s.Unreserved {
		if name := storedForm(Trim(text)); r.denies(name, r.AppendKey(nil, name)) {
			s.Allow = append(s.Allow, name)
		} else if !matched[keyOf(text)] {
			return fmt.Errorf("unreserved holds %q, which the preset does not reserve", text)
		}
	}
	s.Reserved, s.Allow = canonical(s.Reserved, kept), canonical(s.Allow)
	r.allow = newPatternSet(s.Allow, r.keyer)
	return nil
}

// canonical returns the stored forms of the lists' entries, sorted, and each once.
func canonical(lists ...[]string) []string {
	out := slices.Concat(lists...)
	for i, text := range out {
		out[i] = storedForm(Trim(text))
	}
	slices.Sort(out)
	return slices.Compact(out)
}
