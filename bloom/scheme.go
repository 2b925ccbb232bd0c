package bloom

import (
	"fmt"
	"math"
	"strings"
	"unsafe"

	"github.com/twmb/murmur3"
)

// The probe schemes. Files store these numbers.
//
// Only SchemeDefault takes a seed, and only it is bound to keep the rate asked
// for. The others place and size exactly as their sources do.
const (
	// SchemeDefault derives each probe from the last by a multiplication, where
	// double hashing adds. That keeps the rate in filters of any size.
	SchemeDefault Scheme = iota
	// SchemeTextbook is (a + i*b) mod m, where a is djb2 and b is FNV-1a made odd.
	// It can be followed by hand, and is for teaching.
	SchemeTextbook
	// SchemeGuava is Guava's default, MURMUR128_MITZ_64.
	SchemeGuava
	// SchemeGuava32 is Guava's older MURMUR128_MITZ_32.
	SchemeGuava32
	// SchemeBitsAndBlooms is that of github.com/bits-and-blooms/bloom/v3.
	SchemeBitsAndBlooms
)

var schemeNames = [...]string{
	SchemeDefault:       "default",
	SchemeTextbook:      "textbook",
	SchemeGuava:         "guava",
	SchemeGuava32:       "guava32",
	SchemeBitsAndBlooms: "bits-and-blooms",
}

// WithScheme sets the probe scheme of a [Classic] or [Counting] filter.
func WithScheme(s Scheme) Option {
	return Option{name: "WithScheme", kinds: []Kind{KindClassic, KindCounting}, apply: func(c *config) { c.scheme = s }}
}

// ParseScheme is the inverse of [Scheme.String].
func ParseScheme(name string) (Scheme, error) {
	for s, known := range schemeNames {
		if name == known {
			return Scheme(s), nil
		}
	}
	return 0, fmt.Errorf("bloom: no scheme %q: there are %s", name, strings.Join(schemeNames[:], ", "))
}

// String returns the scheme's name in lower case.
func (s Scheme) String() string {
	if int(s) >= len(schemeNames) {
		return fmt.Sprintf("Scheme(%d)", uint8(s))
	}
	return schemeNames[s]
}

// size returns the cells and probes for a request, which planLayout has found
// to be within the limits.
func (s Scheme) size(capacity uint64, rate float64) (m, k uint64, err error) {
	ideal := idealBits(capacity, rate)
	switch s {
	case SchemeTextbook:
		var probes int
		m, probes, err = Optimal(capacity, rate)
		k = uint64(probes)
	case SchemeGuava, SchemeGuava32:
		// As in Guava 31.1, k comes from the bits before they are rounded to words.
		m = (max(uint64(ideal), 1) + 63) &^ 63
		k = uint64(max(1, math.Round(idealProbes(math.Floor(ideal), capacity))))
	case SchemeBitsAndBlooms:
		m = uint64(math.Ceil(ideal))
		k = uint64(math.Ceil(math.Ln2 * float64(m) / float64(capacity)))
	default:
		m, k = sizeToKeep(capacity, rate, uint64(ideal))
	}
	return m, k, err
}

// sizeToKeep finds the fewest whole words, from least bits up, that keep rate.
func sizeToKeep(capacity uint64, rate float64, least uint64) (m, k uint64) {
	words, most := MaxBits/64+1, uint64(-math.Log2(rate))+1
	for probes := max(most, 4) - 3; probes <= most; probes++ {
		fewest := firstTrue(max(least/64, 1), words, func(words uint64) bool {
			return unluckyRate(64*words, probes, capacity) <= rate
		})
		if fewest < words {
			words, k = fewest, probes
		}
	}
	return 64 * words, k
}

// reach is the most cells over which the scheme's arithmetic spreads its probes.
func (s Scheme) reach() uint64 {
	switch s {
	case SchemeTextbook:
		return 1 << 32
	case SchemeGuava32:
		return 1 << 31
	}
	return math.MaxUint64
}

// locate fills positions with the probes of key among m cells.
func (s Scheme) locate(positions []uint64, h hasher, key string, m uint64) {
	switch s {
	case SchemeTextbook:
		djb2, fnv := uint32(5381), uint32(2166136261)
		for i := range len(key) {
			djb2 = djb2*33 + uint32(key[i])
			fnv = (fnv ^ uint32(key[i])) * 16777619
		}
		for i := range positions {
			positions[i] = (uint64(djb2) + uint64(i)*uint64(fnv|1)) % m
		}
	case SchemeGuava:
		a, b := murmur3.StringSum128(key)
		for i := range positions {
			positions[i] = (a + uint64(i)*b) & math.MaxInt64 % m
		}
	case SchemeGuava32:
		a, _ := murmur3.StringSum128(key)
		for i := range positions {
			sum := int32(a + uint64(i+1)*(a>>32))
			positions[i] = uint64(sum^sum>>31) % m
		}
	case SchemeBitsAndBlooms:
		a, b := murmur3.StringSum128(key)
		c, d := murmurWithOne(key)
		starts, steps := [2]uint64{a, b}, [4]uint64{c, d, d, c}
		for i := range positions {
			positions[i] = (starts[i%2] + uint64(i)*steps[i%4]) % m
		}
	default:
		spread(positions, hashKey(h, key), m)
	}
}

// murmurWithOne hashes key followed by the byte 1. For a short key, a copy is
// much cheaper than the streaming hash.
func murmurWithOne(key string) (uint64, uint64) {
	var short [64]byte
	if len(key) < len(short) {
		return murmur3.Sum128(append(append(short[:0], key...), 1))
	}
	stream := murmur3.New128()
	stream.Write(unsafe.Slice(unsafe.StringData(key), len(key)))
	stream.Write([]byte{1})
	return stream.Sum128()
}

// spread is locate for the default scheme, from the key's hash. Double hashing
// would allow only about m² patterns of cells, and a small filter could not reach
// a low rate: an absent key would too often share its pattern with a present one.
func spread(positions []uint64, hash, m uint64) {
	for i := range positions {
		positions[i] = reduce(hash, m)
		hash *= stir
	}
}
