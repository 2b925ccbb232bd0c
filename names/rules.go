// Package names turns text into a username and its key, or says which rule the text breaks.
//
// The name is what is stored and shown. The key decides sameness: two texts with one key are one name.
// Any text has a key, so that old names which break today's rules still keep others away.
// The package is pure: but for Load, nothing reads a file, a clock or a database.
package names

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// Forever is the cooldown of rules under which a name is never reused.
	Forever = time.Duration(math.MaxInt64)
	// MinHold is the shortest hold.
	MinHold = time.Second
	// MaxHold is the longest hold.
	MaxHold = 7 * day

	day = 24 * time.Hour

	// lengthLimit bounds max_length, so that every valid name is far shorter than maxText.
	lengthLimit = 255
)

// Rules says which names may be claimed, and which texts are the same name.
// Get one from Load or Parse. It is immutable, and safe for any goroutines.
type Rules struct {
	minLength, maxLength int
	cooldown, hold       time.Duration

	alphabet
	keyer
	reserved keySet

	// ascii holds, for each byte, its form in a key and its class: see the flags in check.go.
	ascii [256]uint16
	style style
	toml  []byte
}

// compile checks the settings against each other and builds the tables.
func compile(s settings) (*Rules, error) {
	r := &Rules{minLength: s.MinLength, maxLength: s.MaxLength}
	switch {
	case s.MinLength < 1:
		return nil, fmt.Errorf("min_length is %d; it must be at least 1", s.MinLength)
	case s.MaxLength > lengthLimit:
		return nil, fmt.Errorf("max_length is %d; it can be at most %d", s.MaxLength, lengthLimit)
	case s.MinLength > s.MaxLength:
		return nil, fmt.Errorf("min_length (%d) is greater than max_length (%d)", s.MinLength, s.MaxLength)
	}
	var err error
	if r.cooldown, err = parsePeriod(s.Cooldown); err != nil {
		return nil, fmt.Errorf("cooldown: %w", err)
	}
	if r.hold, err = parsePeriod(s.Hold); err != nil {
		return nil, fmt.Errorf("hold: %w", err)
	}
	if r.hold < MinHold || r.hold > MaxHold {
		return nil, fmt.Errorf("hold is %q; it must be from %s to %s", s.Hold, formatPeriod(MinHold), formatPeriod(MaxHold))
	}
	if r.alphabet, err = newAlphabet(s.Characters, s.Separators, s.Scripts); err != nil {
		return nil, err
	}
	if r.keyer, err = newKeyer(s.Lookalikes, s.Ignored, &r.alphabet); err != nil {
		return nil, err
	}
	r.fillASCII()
	reserved, err := r.reserve(s)
	if err != nil {
		return nil, err
	}
	r.style = newStyle(&r.alphabet)
	r.toml = r.format(reserved)
	return r, nil
}

// reserve fills the set of reserved keys, and returns the list in its canonical form.
func (r *Rules) reserve(s settings) ([]string, error) {
	keyOf := func(text string) string { return string(r.AppendKey(nil, text)) }
	matched := map[string]bool{}
	for _, text := range s.Unreserved {
		matched[keyOf(text)] = false
	}
	var list []string
	for i, text := range slices.Concat(s.Reserved, s.inherited) {
		key := keyOf(text)
		_, freed := matched[key]
		switch {
		case key == "":
			return nil, fmt.Errorf("reserved holds the blank name %q", text)
		case freed && i < len(s.Reserved):
			return nil, fmt.Errorf("%q is in both reserved and unreserved", text)
		case freed:
			matched[key] = true
		default:
			r.reserved.add(key)
			list = append(list, storedForm(Trim(text)))
		}
	}
	for _, text := range s.Unreserved {
		if !matched[keyOf(text)] {
			return nil, fmt.Errorf("unreserved holds %q, which the preset does not reserve", text)
		}
	}
	slices.Sort(list)
	return slices.Compact(list), nil
}

// TOML returns the rules as a complete file that depends on no preset. Parse gives them back.
func (r *Rules) TOML() []byte { return bytes.Clone(r.toml) }

// Equal reports whether both have the same settings, however their files were written.
func (r *Rules) Equal(other *Rules) bool { return bytes.Equal(r.toml, other.toml) }

// Cooldown is how long a released name stays closed to others. It may be 0, or Forever.
func (r *Rules) Cooldown() time.Duration { return r.cooldown }

// HoldPeriod is how long a hold lasts unless the caller says otherwise.
func (r *Rules) HoldPeriod() time.Duration { return r.hold }

// MinLength is the fewest characters in a new name.
func (r *Rules) MinLength() int { return r.minLength }

// MaxLength is the most characters in a new name.
func (r *Rules) MaxLength() int { return r.maxLength }

// keySet is a set of keys with a sieve in front, which spares nearly every other key the map's hashing.
type keySet struct {
	sieve [256]uint64
	keys  map[string]struct{}
}

func sieveBit(key []byte) (word uint8, mask uint64) {
	n := len(key)
	h := (uint32(key[0]) | uint32(key[n/2])<<8 | uint32(key[n-1])<<16 | uint32(n)<<24) * 0x9E3779B1
	return uint8(h >> 24), 1 << (h >> 18 & 63)
}

func (s *keySet) add(key string) {
	if s.keys == nil {
		s.keys = map[string]struct{}{}
	}
	s.keys[key] = struct{}{}
	word, mask := sieveBit([]byte(key))
	s.sieve[word] |= mask
}

// has needs a key that is not empty.
func (s *keySet) has(key []byte) bool {
	if word, mask := sieveBit(key); s.sieve[word]&mask == 0 {
		return false
	}
	_, ok := s.keys[string(key)]
	return ok
}
