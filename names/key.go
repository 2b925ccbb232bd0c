package names

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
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
	keyOptions
}

// keyOptions are all false in the keys of version 1.
type keyOptions struct {
	foldsAccents bool
	dropsJoiners bool // set only where a name may have joiners, and lookalikes do not drop them already
	mergesI      bool // with l, since a capital I may be shown
	email        bool
}

func newKeyer(s *settings, a *alphabet) (keyer, error) {
	for _, choice := range []struct {
		setting, value string
		values         []string
	}{
		{"lookalikes", s.Lookalikes, lookalikeNames},
		{"accents", s.Accents, []string{"keep", "fold"}},
		{"joiners", s.Joiners, []string{"ignore", "keep"}},
		{"format", s.Format, []string{"name", "email"}},
	} {
		if !slices.Contains(choice.values, choice.value) {
			return keyer{}, fmt.Errorf("%s is %q; it must be one of %s", choice.setting, choice.value, strings.Join(choice.values, ", "))
		}
	}
	for _, c := range s.Ignored {
		if !isPunctuation(c) || !a.isSeparator(c) && !a.hasCharacter(c) {
			return keyer{}, fmt.Errorf("ignored holds %q, which is not punctuation from separators or characters", c)
		}
	}
	k := keyer{lookalikes: lookalikeLevel(slices.Index(lookalikeNames, s.Lookalikes)), ignored: sortedSet(s.Ignored)}
	k.keyOptions = keyOptions{
		foldsAccents: s.Accents == "fold",
		dropsJoiners: s.Joiners == "ignore" && k.couldCountJoiners(a),
		mergesI:      s.KeepCase && k.lookalikes != noLookalikes,
		email:        s.Format == "email",
	}
	switch {
	case k.email && k.ignored != "":
		return k, errors.New(`ignored cannot be used with format = "email", since it would merge different domains`)
	case k.email && (!a.allows('@') || !a.allows('.')):
		return k, errors.New(`format is "email", but characters lacks "@" or "."; start from preset = "email"`)
	}
	return k, nil
}

func (k *keyer) couldCountJoiners(a *alphabet) bool {
	return k.lookalikes != unicodeLookalikes && (len(a.scripts) > 0 || a.hasCharacter(nonJoiner) || a.hasCharacter(joiner))
}

// KeyVersion is a short text of all that keys depend on. Rules with the same one give every text the
// same key. It does not change with the version of Go or of any library.
func (r *Rules) KeyVersion() string {
	version := fmt.Sprintf("unicode=%s ignored=%q lookalikes=%s", unicodeVersion, r.ignored, lookalikeNames[r.lookalikes])
	add := func(text string, holds bool) {
		if holds {
			version += text
		}
	}
	add(":"+lookalikeDigest, r.lookalikes == unicodeLookalikes)
	add(" accents=fold", r.foldsAccents)
	add(" joiners=ignore", r.dropsJoiners)
	add(" i=l", r.mergesI)
	add(" format=email", r.email)
	return version
}

// AppendKey appends the key of any text to dst, whether or not the text may be a new name.
// A key holds any bytes, at most 512, and is empty only for blank text.
func (r *Rules) AppendKey(dst []byte, text string) []byte {
	text = Trim(text)
	if len(text) <= maxKey {
		var ends [maxRuns]tally
		key := slices.Grow(dst, len(text))
		own := key[len(dst) : len(dst)+len(text)]
		if classes, _ := r.scanASCII(own, text, &ends); classes&(needsGeneralPath|ignored) != 0 || r.email {
			own = r.finishKey(own, classes)
		}
		if len(own) > 0 {
			return key[:len(dst)+len(own)]
		}
	}
	return r.appendFoldedKey(dst, storedForm(text))
}

// appendFoldedKey is the general path, for the result of storedForm.
func (k *keyer) appendFoldedKey(dst []byte, name string) []byte {
	key := dst
	if len(name) <= maxText {
		key = k.appendReduced(dst, name)
	}
	var sum [sha256.Size]byte
	switch size := len(key) - len(dst); {
	case size > maxKey:
		sum = sha256.Sum256(key[len(dst):])
	case size > 0:
		return key
	case len(name) > maxKey:
		sum = sha256.Sum256([]byte(name))
	default:
		return append(dst, name...)
	}
	return hex.AppendEncode(append(dst, hashedPrefix...), sum[:])
}

// appendReduced appends the key of a folded name, which may be empty or too long.
func (k *keyer) appendReduced(dst []byte, name string) []byte {
	if k.email {
		name = unicodeDomain(name)
	}
	if k.foldsAccents {
		name = unaccent(name)
	}
	key, ok := k.appendReplaced(dst, name)
	if !ok {
		key = append(key[:len(dst)], k.reduce(name)...)
	}
	k.mergeI(key[len(dst):])
	return key
}

// appendSpelt is appendReduced with the ignored characters left in. It also takes ASCII in any letter case.
func (k *keyer) appendSpelt(dst []byte, name string) []byte {
	if !isASCII(name) {
		whole := *k
		whole.ignored = ""
		return whole.appendReduced(dst, name)
	}
	for _, c := range name {
		dst = append(dst, byte(variantOf(unicode.ToLower(c), k.lookalikes)))
	}
	k.mergeI(dst[len(dst)-len(name):])
	return dst
}

func (k *keyer) mergeI(key []byte) {
	if !k.mergesI {
		return
	}
	for i, b := range key {
		if b == 'i' {
			key[i] = 'l'
		}
	}
}

// appendReplaced appends reduce(name) in one pass, unless the result might need folding again.
func (k *keyer) appendReplaced(dst []byte, name string) (key []byte, ok bool) {
	var run chain
	for _, c := range name {
		info := charOf(c)
		s := &info.lowerSeam
		switch {
		case info.lower != c:
			return dst, false
		case c >= utf8.RuneSelf && k.lookalikes == unicodeLookalikes && info.traits.has(isReplaced):
			if info.skeleton == "" {
				continue
			}
			if k.ignored != "" && strings.ContainsAny(info.skeleton, k.ignored) {
				return dst, false
			}
			dst, s = append(dst, info.skeleton...), &info.skeletonSeam
		default:
			c = variantOf(c, k.lookalikes)
			if k.drops(c) {
				continue
			}
			dst = utf8.AppendRune(dst, c)
		}
		if !run.add(s) {
			return dst, false
		}
	}
	return dst, true
}

func (k *keyer) drops(c rune) bool {
	return k.ignored != "" && strings.ContainsRune(k.ignored, c) || k.dropsJoiners && (c == nonJoiner || c == joiner)
}

// reduce replaces the lookalikes of a folded name, and drops what does not count.
func (k *keyer) reduce(name string) string {
	reduced := mapKnown(name, k.replace)
	if reduced == name {
		return name
	}
	return fold(reduced) // a replacement may have brought a letter and a mark together
}

func (k *keyer) replace(s string) string {
	out := make([]byte, 0, 128)
	for _, c := range s {
		with := string(variantOf(c, k.lookalikes))
		if info := charOf(c); k.lookalikes == unicodeLookalikes && info.traits.has(isReplaced) {
			with = info.skeleton
		}
		for _, c := range with {
			if !k.drops(c) {
				out = utf8.AppendRune(out, c)
			}
		}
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
	// The options are not traced through an old key: to say "not exact" is always safe.
	keepsOptions := old.keyOptions == keyOptions{} && !r.email && (!r.foldsAccents || isASCII(text) && old.lookalikes != unicodeLookalikes)
	// Text of ignored characters alone is its own key, so there the dropped ones would have counted.
	return r.appendFoldedKey(nil, text), keepsMerges && keepsIgnoring && keepsOptions && len(r.appendReduced(nil, text)) > 0
}
