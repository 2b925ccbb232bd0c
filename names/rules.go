// Package names turns text into a username and its key, or says which rule the text breaks.
//
// The name is what is stored and shown. The key decides sameness: two texts with one key are one name.
// Any text has a key, so that old names which break today's rules still keep others away.
// The package is pure: but for Load and Matches, nothing reads a file, a clock or a database.
package names

import (
	"bytes"
	"errors"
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

	day            = 24 * time.Hour
	defaultHistory = 365 * day

	// lengthLimit bounds max_length, so that every valid name is far shorter than maxText.
	lengthLimit = 255
)

// Rules says which names may be claimed, and which texts are the same name.
// Get one from Load or Parse. It is immutable, and safe for any goroutines.
type Rules struct {
	minLength, maxLength    int
	needsLetter, keepCase   bool
	cooldown, hold, history time.Duration

	alphabet
	keyer
	blocklist

	// ascii holds, for each byte, its form in a key and its class: see the flags in check.go.
	ascii [256]uint16
	style style
	base  []byte // the canonical file, without the amendments
	later amendments
}

// compile checks the settings against each other and builds the tables.
func compile(s *settings) (*Rules, error) {
	r := &Rules{minLength: s.MinLength, maxLength: s.MaxLength, needsLetter: s.NeedsLetter, keepCase: s.KeepCase}
	switch {
	case len(s.DenyFiles) > 0:
		return nil, errors.New("deny_files needs a rules file that is read with Load; else give the words in deny_words")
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
	if r.history, err = parsePeriod(s.History); err != nil {
		return nil, fmt.Errorf("history: %w", err)
	}
	if r.alphabet, err = newAlphabet(s.Characters, s.Separators, s.Scripts); err != nil {
		return nil, err
	}
	if r.keyer, err = newKeyer(s, &r.alphabet); err != nil {
		return nil, err
	}
	r.fillASCII()
	if err := r.fillBlocklist(s); err != nil {
		return nil, err
	}
	r.style = newStyle(&r.alphabet)
	r.base = r.format(s)
	return r, nil
}

// TOML returns the rules as a complete file that depends on no preset. Parse gives them back.
func (r *Rules) TOML() []byte { return slices.Concat(r.base, r.later.format()) }

// Equal reports whether both have the same settings, however their files were written.
func (r *Rules) Equal(other *Rules) bool {
	return bytes.Equal(r.base, other.base) && bytes.Equal(r.later.format(), other.later.format())
}

// Cooldown is how long a released name stays closed to others. It may be 0, or Forever.
func (r *Rules) Cooldown() time.Duration { return r.cooldown }

// HoldPeriod is how long a hold lasts unless the caller says otherwise.
func (r *Rules) HoldPeriod() time.Duration { return r.hold }

// History is how long a name's history is kept. It may be 0, which keeps none, or Forever.
func (r *Rules) History() time.Duration { return r.history }

// MinLength is the fewest characters in a new name.
func (r *Rules) MinLength() int { return r.minLength }

// MaxLength is the most characters in a new name.
func (r *Rules) MaxLength() int { return r.maxLength }
