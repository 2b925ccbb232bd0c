package names

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
)

var (
	asciiPieces = strings.Split("a|b|l|o|m|rn|I|O|Z|0|1|7|.|.|_|-| |'|\x00|\t|admin|r00t|example|@|@a.b|xn--|@xn--bcher-kva.de|4", "|")
	otherPieces = strings.Split("é|É|İ|ı|ß|ẞ|Σ|ς|σ|а|м|я|’|ʼ|Ａ|０|．|ｶ|ﾞ|한|\u1112|\u1161|\u0301|\u0307|\u0323|\u0345|\u200c|\u200d|"+
		"\u3000|\u00a0|क|्|े|ำ|ع|ی|۰|٤|\u0958|\u212a|\U0001d160|\U00010d50|\xff|\xc3|\xa9|\ufffd", "|")
)

// randomTexts calls f with seeded texts: ASCII, mixed, of any characters, and near the limits of length.
func randomTexts(n int, f func(text string)) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		var text string
		for range random.IntN(9) {
			switch p := random.IntN(8); {
			case i%2 == 0 || p < 3:
				text += asciiPieces[random.IntN(len(asciiPieces))]
			case p < 7:
				text += otherPieces[random.IntN(len(otherPieces))]
			default:
				text += string(rune(random.IntN(0x20000)))
			}
		}
		if i%199 == 0 && text != "" {
			text = strings.Repeat(text, []int{maxKey, maxText}[random.IntN(2)]/len(text)+random.IntN(2))
		}
		f(text)
	}
}

func allRules(t testing.TB) []*Rules {
	return []*Rules{
		load(t, "default"), load(t, "gmail"), load(t, "unicode"),
		parse(t, "lookalikes = 'none'\nmin_length = 1\ncharacters = 'a-z_é'\nseparators = ''"),
		parse(t, "preset = 'unicode'\nignored = '._'\nscripts = ['Latin', 'Arabic']"),
		load(t, "email"),
		parse(t, "scripts = ['any']\naccents = 'fold'\nneeds_letter = true\ndeny_words = ['bob', 'é7', '77']\ndeny = ['a*l', '*o.b*']"),
		parse(t, "preset = 'unicode'\nkeep_case = true\nignored = '.'\ndeny_words = ['mia', 'мама']\ndeny = ['*.a', 'li*']\nallow = ['*7']"),
	}
}

func checkProperties(t *testing.T, r *Rules, text string) {
	t.Helper()
	const prefix = "kept"
	name, key, v := r.Check([]byte(prefix), text)
	want := prefix + keyOf(r, text)
	if string(key) != want || string(r.AppendKey([]byte(prefix), text)) != want {
		t.Fatalf("%+q: Check gives the key %+q, AppendKey %+q", text, key, want)
	}
	if size := len(key) - len(prefix); size > maxKey || (size == 0) != (strings.TrimSpace(text) == "") {
		t.Fatalf("%+q has a key of %d bytes", text, size)
	}
	same := func(what, otherName string, otherKey []byte, other *Violation) {
		if otherName != name || string(otherKey) != want || (v == nil) != (other == nil) || v != nil && v.Reason != other.Reason {
			t.Fatalf("%+q gives %+q, %+q, %v, but %s gives %+q, %+q, %v", text, name, key, v, what, otherName, otherKey, other)
		}
	}
	otherName, otherKey, other := r.checkGeneral([]byte(prefix), strings.TrimSpace(text), true)
	same("the general path", otherName, otherKey, other)
	otherKey, other = r.CheckKey([]byte(prefix), text)
	same("CheckKey", name, otherKey, other)
	otherName, otherKey, other = r.Check([]byte(prefix), name)
	same("its stored form", otherName, otherKey, other)
	checkShortcuts(t, r, text)
}

// checkShortcuts compares each quick path with the code that defines it.
func checkShortcuts(t *testing.T, r *Rules, text string) {
	t.Helper()
	name := foldSlowly(text)
	if quick := fold(text); quick != name {
		t.Fatalf("%+q folds to %+q, want %+q", text, quick, name)
	}
	if key, ok := r.appendReplaced(nil, name); ok && string(key) != r.reduce(name) {
		t.Fatalf("%+q reduces to %+q, want %+q", name, key, r.reduce(name))
	}
	if r.words.foundIn(name) && !r.words.sift(name) {
		t.Fatalf("the sieve misses the word in %+q", name)
	}
}

func TestProperties(t *testing.T) {
	for _, r := range allRules(t) {
		randomTexts(20_000, func(text string) { checkProperties(t, r, text) })
	}
}

func TestPropertiesOfEveryCharacter(t *testing.T) {
	r := load(t, "unicode")
	for c := range rune(0x20000) {
		text := "a" + string(c)
		checkShortcuts(t, r, "க"+string(c)+string(c)+"\u0bbe")
		checkProperties(t, r, text)
		if key := keyOf(r, text); r.reduce(key) != key {
			t.Fatalf("the key of %U has not settled", c)
		}
	}
}

func FuzzCheck(f *testing.F) {
	randomTexts(40, func(text string) { f.Add(text) })
	f.Add("i" + strings.Repeat("\u0307\u0323", 40))
	rules := allRules(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range rules {
			checkProperties(t, r, text)
		}
	})
}

// Stored keys must outlive upgrades of Go and of the libraries. If a digest changes, so must KeyVersion.
func TestKeysAreStable(t *testing.T) {
	for rules, want := range map[string]string{
		"preset = 'email'\naccents = 'fold'\nlookalikes = 'digits'\nkeep_case = true": `unicode=15.0.0 ignored="" lookalikes=digits accents=fold joiners=ignore i=l format=email 41b9e47bb2e64ccc`,
		"preset = 'default'": `unicode=15.0.0 ignored="" lookalikes=digits 572ee74afc842f32`,
		"preset = 'unicode'": `unicode=15.0.0 ignored="" lookalikes=unicode:75ffcb6caf52 0da5b29ea3faae06`,
	} {
		r, h := parse(t, rules), sha256.New()
		var key []byte
		for c := range rune(unicode.MaxRune) {
			if c < 0x20000 || c>>12 == 0x2F || c%64 == 0 {
				key = r.AppendKey(key[:0], "E"+string(c)+"\u0323"+string(c))
				h.Write(key)
			}
		}
		if got := fmt.Sprintf("%s %x", r.KeyVersion(), h.Sum(nil)[:8]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestKeyVersionFollowsKeys(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range allRules(t) {
		seen[r.KeyVersion()] = true
	}
	if len(seen) != len(allRules(t)) {
		t.Errorf("rules with different keys share a version: %v", seen)
	}
	if r := parse(t, "min_length = 5\nreserved = ['acme']\ncooldown = '0'"); r.KeyVersion() != load(t, "default").KeyVersion() {
		t.Error("settings that keys do not depend on changed the version")
	}
}

func TestRekey(t *testing.T) {
	rules := allRules(t)
	for _, old := range rules {
		for _, r := range rules {
			randomTexts(4000, func(text string) {
				if key, exact := r.Rekey(old, old.AppendKey(nil, text)); exact && string(key) != keyOf(r, text) {
					t.Fatalf("%+q from %s to %s: %+q is said to be exact, want %+q", text, old.KeyVersion(), r.KeyVersion(), key, keyOf(r, text))
				}
			})
		}
	}
	plain, gmail, wide, none := rules[0], rules[1], rules[2], rules[3]
	for _, c := range []struct {
		from, to   *Rules
		text, want string
		exact      bool
	}{
		{plain, gmail, "Jane.R0e", "janeroe", true},
		{plain, wide, "ѕсоре", "scope", true},
		{gmail, plain, "jane.roe", "janeroe", false},
		{plain, none, "maria", "maria", true},
		{plain, none, "r0bin", "robin", false},
		{wide, plain, "scope", "scope", false},
		{wide, wide, "scope", "scope", true},
	} {
		if key, exact := c.to.Rekey(c.from, c.from.AppendKey(nil, c.text)); string(key) != c.want || exact != c.exact {
			t.Errorf("%q: got %q, %v, want %q, %v", c.text, key, exact, c.want, c.exact)
		}
	}
}

func TestNearMissesDoNotAllocate(t *testing.T) {
	r := load(t, "gmail")
	for _, text := range []string{"marlowjson", "amdin1x", "1.2.3.4.5.6.7.8.9.0.stuff"} {
		if testing.AllocsPerRun(10, func() { _, _ = r.CheckKey(make([]byte, 0, 64), text) }) != 0 {
			t.Errorf("%q allocates", text)
		}
	}
}

func TestCheckAllocations(t *testing.T) {
	for _, preset := range presetList {
		r := load(t, preset)
		for text, want := range map[string]float64{"jane.r0e42": 0, "Jane.Roe": 1} {
			got := testing.AllocsPerRun(10, func() {
				var buffer [64]byte
				_, _, _ = r.Check(buffer[:0], text)
				r.AppendKey(buffer[:0], text)
				_, _ = r.CheckKey(buffer[:0], text)
			})
			if got != want {
				t.Errorf("%s: %q allocates %v times, want %v", preset, text, got, want)
			}
		}
	}
}

func TestLookalikeDigest(t *testing.T) {
	h := sha256.New()
	for c := rune(0x80); c < 0x40000; c++ {
		if with, ok := lookalike(c); ok {
			fmt.Fprintf(h, "%c%s\n", c, with)
		}
	}
	if got := fmt.Sprintf("%x", h.Sum(nil)[:6]); got != lookalikeDigest {
		t.Errorf("the table's digest is %s, but key versions say %s", got, lookalikeDigest)
	}
}
