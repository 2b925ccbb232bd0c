package names

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// Words to put around a name that is taken. They say nothing of it: "the" or "hq" would pose as its official account.
var (
	prefixes = []string{"sunny", "lucky", "cosmic", "mellow", "jolly", "misty", "breezy", "quiet"}
	suffixes = []string{"fox", "otter", "maple", "comet", "finch", "pebble", "fern", "cedar"}
)

const (
	// giveUp is how many candidates in a row may fail before the stream ends.
	giveUp = 2000
	// perLength is how many candidates are tried before tails grow by a character. A caller that tries
	// a few hundred thus reaches tails that no set of names can fill.
	perLength = 12
	maxTail   = 9
)

// style is what an alphabet offers for making candidates.
type style struct {
	joints []string // separators, the most usual first; never empty
	digits []rune
}

func newStyle(a *alphabet) (s style) {
	for _, c := range "_.-" {
		if a.allows(c) {
			s.joints = append(s.joints, string(c))
		}
	}
	if s.joints == nil {
		s.joints = []string{""}
	}
	for _, c := range "0123456789" {
		if a.allows(c) {
			s.digits = append(s.digits, c)
		}
	}
	return s
}

// Suggests reports whether Candidates has anything to offer.
func (r *Rules) Suggests() bool { return !r.email }

// Candidates yields names that a person might pick in place of a valid name, the best first. Each passes
// Check unchanged and has another key than name, but two may share a key. The stream depends only on the
// rules and the name, and ends only where the rules leave no room.
func (r *Rules) Candidates(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !r.Suggests() {
			return
		}
		var ownBuffer, buffer [128]byte
		name, own, _ := r.Check(ownBuffer[:0], name)
		g := r.newGenerator(name)
		if folded := storedForm(name); len(folded) <= maxText && (r.words.foundIn(folded) || r.deny.matches(folded, own)) {
			g.startAfresh()
		}
		for i, failures := 0, 0; failures < giveUp; i++ {
			candidate := g.candidate(i, failures)
			stored, key, v := r.Check(buffer[:0], candidate)
			if v != nil || stored != candidate || string(key) == string(own) {
				failures++
				continue
			}
			failures = 0
			if !yield(candidate) {
				return
			}
		}
	}
}

// generator proposes variants of one name. It need not know every rule, since Check has the last word.
type generator struct {
	rules  *Rules
	name   string
	joint  string // the name's own separator, if it has one
	gap    string // keeps a number apart from one that ends the name
	digits []rune // of the name's own system, if it has digits
	latin  bool   // English words suit the name
	random rand.PCG
}

func (r *Rules) newGenerator(name string) generator {
	g := generator{rules: r, name: name, digits: r.style.digits, latin: true}
	g.random.Seed(xxh3.HashString(name), 0)
	for _, c := range name {
		switch {
		case c < utf8.RuneSelf:
		case unicode.IsDigit(c):
			g.digits = nil
			for d := c &^ 15; d <= c|15; d++ {
				if unicode.IsDigit(d) && r.allows(d) {
					g.digits = append(g.digits, d)
				}
			}
		case unicode.IsLetter(c) && !unicode.Is(unicode.Latin, c):
			g.latin = false
		}
	}
	if i := strings.IndexAny(name, r.separators); i >= 0 {
		g.joint = name[i : i+1]
	}
	if last, _ := utf8.DecodeLastRuneInString(name); unicode.IsDigit(last) {
		g.gap = cmp.Or(g.joint, r.style.joints[0])
	}
	return g
}

// startAfresh gives up a denied name, since whatever is left of it would still hint at it.
func (g *generator) startAfresh() {
	_, size := utf8.DecodeRuneInString(g.name)
	g.name, g.joint, g.gap = g.name[:size], "", ""
	if g.latin {
		g.name = suffixes[g.intn(len(suffixes))]
	}
}

// candidate takes the styles in turn, so that any few in a row differ in kind.
func (g *generator) candidate(i, failures int) string {
	if failures > 2*perLength {
		// The name's end may be what fails, as a joiner does: try other cuts and lengths.
		name := []rune(g.name)
		return g.withTail(string(name[:g.intn(len(name)+1)]), "", 1+g.intn(maxTail))
	}
	joints := g.rules.style.joints
	round := i / 4
	joint := cmp.Or(g.joint, joints[round%len(joints)])
	length := min(2+i/perLength, maxTail)
	switch i % 4 {
	case 0:
		if i == 0 {
			length = 1
		}
	case 1:
		if round < len(prefixes) && g.suits(prefixes[round], joint) {
			return prefixes[round] + joint + g.name
		}
	case 2:
		if g.joint != "" && round < 2*len(joints) {
			return g.rearranged(round)
		}
		return g.withTail(g.name, joint, length)
	case 3:
		if round < len(suffixes) && g.suits(suffixes[round], joint) {
			return g.name + joint + suffixes[round]
		}
	}
	return g.withTail(g.name, g.gap, length)
}

// rearranged varies a name of two parts: jane.roe gives roe.jane, jane_roe and so on.
func (g *generator) rearranged(round int) string {
	first, last, _ := strings.Cut(g.name, g.joint)
	if c, _ := utf8.DecodeRuneInString(last); round%2 == 0 && unicode.IsLetter(c) {
		first, last = last, first
	}
	if round == 0 {
		return first + g.joint + last
	}
	return first + g.rules.style.joints[(round-1)/2%len(g.rules.style.joints)] + last
}

func (g *generator) suits(word, joint string) bool {
	return g.latin && utf8.RuneCountInString(g.name)+len(joint)+len(word) <= g.rules.maxLength
}

// withTail adds a random number, or letters where the rules offer no digits, and shortens stem as far
// as the length limit demands.
func (g *generator) withTail(stem, joint string, length int) string {
	length = max(1, min(length, g.rules.maxLength-1))
	if room := g.rules.maxLength - len(joint) - length; len(stem) > room {
		for i := range stem {
			if room--; room < 0 {
				stem = strings.TrimRight(stem[:i], g.rules.separators)
				break
			}
		}
	}
	out := append(append(make([]byte, 0, 128), stem...), joint...)
	for i := range length {
		out = utf8.AppendRune(out, g.tailCharacter(i, length))
	}
	return string(out)
}

func (g *generator) tailCharacter(i, length int) rune {
	const consonants, vowels = "bdfgklmnprstvz", "aeiou"
	// Under a tight length limit there are too few numbers, so long tails there take letters too.
	cramped := length == g.rules.maxLength-1 && g.intn(2) == 0
	if n := len(g.digits); n > 2 && !cramped {
		if i == 0 {
			return g.digits[2+g.intn(n-2)] // after a letter, 0 and 1 read as o and l
		}
		return g.digits[g.intn(n)]
	}
	if g.latin {
		letters := [2]string{consonants, vowels}[i%2]
		if c := rune(letters[g.intn(len(letters))]); g.rules.allows(c) {
			return c
		}
	}
	if listed := g.rules.characters; g.name == "" || g.latin && len(listed) > 0 {
		if len(listed) == 0 {
			return 'x'
		}
		return listed[g.intn(len(listed))]
	}
	own := []rune(g.name)
	return own[g.intn(len(own))]
}

func (g *generator) intn(n int) int { return int(g.random.Uint64() >> 32 * uint64(n) >> 32) }
