package names

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxKey keeps a key well inside what PostgreSQL can index.
	maxKey = 512
	// hashedPrefix starts the key of a longer text. No other key holds a capital ASCII letter.
	hashedPrefix = "SHA256:"
)

// lookalikeLevel says which characters share a key. Each level merges all that the one before it does.
type lookalikeLevel int

const (
	noLookalikes lookalikeLevel = iota
	digitLookalikes
	unicodeLookalikes
)

var lookalikeNames = []string{"none", "digits", "unicode"}

// keyer holds every setting that keys depend on.
type keyer struct {
	lookalikes lookalikeLevel
	ignored    string // ASCII punctuation, sorted
}

func newKeyer(lookalikes, ignored string, a *alphabet) (keyer, error) {
	level := slices.Index(lookalikeNames, lookalikes)
	if level < 0 {
		return keyer{}, fmt.Errorf("lookalikes is %q; it must be one of %s", lookalikes, strings.Join(lookalikeNames, ", "))
	}
	for _, c := range ignored {
		if !isPunctuation(c) || !a.isSeparator(c) && !a.lists(c) {
			return keyer{}, fmt.Errorf("ignored holds %q, which is not punctuation from separators or characters", c)
		}
	}
	return keyer{lookalikeLevel(level), sortedSet(ignored)}, nil
}

// KeyVersion is a short text of all that keys depend on. Rules with the same one give every text the
// same key. It does not change with the version of Go or of any library.
func (r *Rules) KeyVersion() string {
	version := fmt.Sprintf("unicode=%s ignored=%q lookalikes=%s", unicodeVersion, r.ignored, lookalikeNames[r.lookalikes])
	if r.lookalikes == unicodeLookalikes {
		version += ":" + lookalikeDigest
	}
	return version
}

// AppendKey appends the key of any text to dst, whether or not the text may be a new name.
// A key holds any bytes, at most 512, and is empty only for blank text.
func (r *Rules) AppendKey(dst []byte, text string) []byte {
	text = Trim(text)
	if key, classes := r.scanASCII(dst, text); classes&needsGeneralPath == 0 {
		return key
	}
	return r.appendFoldedKey(dst, storedForm(text))
}

// appendFoldedKey is the general path, for the result of storedForm.
func (k keyer) appendFoldedKey(dst []byte, name string) []byte {
	if len(name) <= maxText {
		if key := k.reduce(name); key != "" {
			name = key
		}
	}
	if len(name) <= maxKey {
		return append(dst, name...)
	}
	sum := sha256.Sum256([]byte(name))
	return hex.AppendEncode(append(dst, hashedPrefix...), sum[:])
}

// reduce turns a folded name into its key, which may be empty.
func (k keyer) reduce(name string) string {
	reduced := mapKnown(name, k.replace)
	if reduced == name {
		return name
	}
	return fold(reduced) // a replacement may have brought a letter and a mark together
}

func (k keyer) replace(s string) string {
	out := make([]byte, 0, 128)
	for _, c := range s {
		if info := charOf(c); k.lookalikes == unicodeLookalikes && info.replaced {
			out = append(out, info.skeleton...)
		} else {
			out = utf8.AppendRune(out, variantOf(c, k.lookalikes))
		}
	}
	if k.ignored != "" {
		out = slices.DeleteFunc(out, func(c byte) bool { return strings.IndexByte(k.ignored, c) >= 0 })
	}
	if string(out) == s {
		return s
	}
	return string(out)
}

// variantOf makes the few replacements that need no table.
func variantOf(c rune, level lookalikeLevel) rune {
	switch {
	case c == '0' && level >= digitLookalikes:
		return 'o'
	case c == '1' && level >= digitLookalikes:
		return 'l'
	case c == 'ς':
		return 'σ'
	case c == apostropheLetter:
		return '\''
	}
	return c
}

// Rekey gives the best key under r for a name of which only its key under old is left.
// If exact, every spelling that had the old key has the new one; if not, some may now have another.
func (r *Rules) Rekey(old *Rules, key []byte) (newKey []byte, exact bool) {
	if r.keyer == old.keyer || bytes.HasPrefix(key, []byte(hashedPrefix)) {
		return bytes.Clone(key), r.keyer == old.keyer
	}
	text := string(key)
	keepsMerges := r.lookalikes >= old.lookalikes ||
		old.lookalikes == digitLookalikes && !strings.ContainsAny(decompose(text), "ol")
	keepsIgnoring := strings.Trim(old.ignored, r.ignored) == ""
	// Text of ignored characters alone is its own key, so there the dropped ones would have counted.
	return r.appendFoldedKey(nil, text), keepsMerges && keepsIgnoring && r.reduce(text) != ""
}
