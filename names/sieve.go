package names

import (
	"math/bits"
	"math/rand/v2"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A weight is the sum of a random number for each byte of a text. So the weight of any stretch of a name is the
// difference of two running sums, and one pass hashes all the stretches that might be words.
type weight uint32

var byteWeights = func() (table [256]weight) {
	random := rand.NewPCG(1, 1)
	for i := range table {
		table[i] = weight(random.Uint64())
	}
	return table
}()

func weigh(text []byte) (sum weight) {
	for _, b := range text {
		sum += byteWeights[b]
	}
	return sum
}

// A tally packs five sums over ASCII text, so that one addition keeps them all: the weight of its outline, and its
// numbers of cuts (see isCut), bytes, letters and punctuation. The counts have room for lengthLimit.
type tally uint64

// maxRuns bounds the runs of letters that siftASCII can rule on. Two cuts in a row have an empty run between them.
const maxRuns = 16

func (t tally) cuts() uint        { return uint(uint8(t)) }
func (t tally) length() uint      { return uint(uint8(t >> 8)) }
func (t tally) letters() uint     { return uint(uint8(t >> 16)) }
func (t tally) punctuation() uint { return uint(uint8(t >> 24)) }
func (t tally) weight() weight    { return weight(t >> 32) }

// asciiTallies also gives the other bytes a weight, for the sake of weighKey.
var asciiTallies = func() (table [256]tally) {
	for b := range table {
		c := rune(b)
		if c >= utf8.RuneSelf {
			table[b] = tally(byteWeights[b]) << 32
			continue
		}
		table[b] = tally(weigh([]byte(strings.Map(outlineASCII, string(c)))))<<32 | 1<<8
		if unicode.IsLetter(c) {
			table[b] |= 1 << 16
		}
		if isPunctuation(c) {
			table[b] |= 1 << 24
		}
		if isCut(c) {
			table[b] |= 1
		}
	}
	return table
}()

// weighKey gives the key of an ASCII name the weight of the name's tally.
func weighKey(key []byte) (sum weight) {
	for _, b := range key {
		sum += asciiTallies[b].weight()
	}
	return sum
}

// sieve is a Bloom filter of weights, with two bits in one word for each.
type sieve []uint64

func newSieve(weights []weight) sieve {
	s := make(sieve, 1<<max(7, bits.Len(uint(len(weights)))))
	for _, w := range weights {
		s[s.index(w)] |= 1<<(w&63) | 1<<(w>>6&63)
	}
	return s
}

func (s sieve) index(w weight) uint64 { return uint64(w) * uint64(len(s)) >> 32 }

func (s sieve) mayHave(w weight) bool {
	word := s[s.index(w)]
	return word>>(w&63)&1 != 0 && word>>(w>>6&63)&1 != 0
}

func (s sieve) mayHaveAny(starts []weight, end weight) bool {
	for _, start := range starts {
		if s.mayHave(end - start) {
			return true
		}
	}
	return false
}
