package bloom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"slices"
)

// MaxProbes is the limit on k in a [Classic] or [Counting] filter.
const MaxProbes = 255

const (
	counterBits = 4
	counterFull = 1<<counterBits - 1
	// lowBits has the lowest bit of each counter in a word.
	lowBits = 0x1111111111111111
)

// A layout is all that decides where a Classic or Counting filter puts a key,
// and what it was made for.
type layout struct {
	kind     Kind
	scheme   Scheme
	m, k     uint64
	seed     uint64
	capacity uint64 // 0 if it was made from m and k, and then rate is too
	rate     float64
}

// planLayout sizes a filter for a request.
func planLayout(kind Kind, capacity uint64, rate float64, opts []Option) (layout, error) {
	c, err := configure(kind, opts)
	if err != nil {
		return layout{}, err
	}
	if err := checkRequest(capacity, rate); err != nil {
		return layout{}, err
	}
	l := layout{kind: kind, scheme: c.scheme, seed: c.seed, capacity: capacity, rate: rate}
	if idealBits(capacity, rate) > float64(l.mostCells()) {
		return layout{}, errPastLimit(capacity, rate)
	}
	if err := checkHashFloor(capacity, rate); err != nil {
		return layout{}, err
	}
	if l.m, l.k, err = l.scheme.size(capacity, rate); err != nil {
		return layout{}, err
	}
	return l, l.checkNew(c)
}

// sizedLayout takes m and k as they are given.
func sizedLayout(kind Kind, m uint64, k int, opts []Option) (layout, error) {
	c, err := configure(kind, opts)
	if err != nil {
		return layout{}, err
	}
	l := layout{kind: kind, scheme: c.scheme, seed: c.seed, m: m, k: uint64(k)}
	return l, l.checkNew(c)
}

// checkNew is stricter than check, which must accept whatever other libraries write.
func (l layout) checkNew(c config) error {
	if c.seeded && l.scheme != SchemeDefault {
		return fmt.Errorf("bloom: WithSeed does not apply to the %s scheme, whose hash is fixed", l.scheme)
	}
	if err := l.check(); err != nil {
		return err
	}
	if l.m > l.scheme.reach() {
		return fmt.Errorf("%w: the %s scheme's hash reaches only %d cells, not %d", ErrTooLarge, l.scheme, l.scheme.reach(), l.m)
	}
	return nil
}

// check refuses a layout that cannot be a filter.
func (l layout) check() error {
	switch {
	case int(l.scheme) >= len(schemeNames):
		return fmt.Errorf("bloom: unknown %s", l.scheme)
	case l.m == 0:
		return errors.New("bloom: m must be at least 1")
	case l.m > l.mostCells():
		return fmt.Errorf("%w: m = %d is past the limit of %d GiB", ErrTooLarge, l.m, MaxBits>>33)
	case l.k < 1 || l.k > MaxProbes:
		return fmt.Errorf("bloom: k must be from 1 to %d, not %d", MaxProbes, int64(l.k))
	case l.seed != 0 && l.scheme != SchemeDefault:
		return fmt.Errorf("bloom: the %s scheme has no seed", l.scheme)
	case l.capacity == 0 && math.Float64bits(l.rate) == 0:
		return nil
	}
	return checkRequest(l.capacity, l.rate)
}

func (l layout) cellBits() uint64 {
	if l.kind == KindCounting {
		return counterBits
	}
	return 1
}

func (l layout) mostCells() uint64 { return MaxBits / l.cellBits() }

// size is the table's length in bytes: whole 64-bit words.
func (l layout) size() uint64 { return (l.m*l.cellBits() + 63) / 64 * 8 }

func (l layout) info() Info {
	return Info{
		Kind: l.kind, Capacity: l.capacity, Rate: l.rate, Seed: l.seed,
		Bits: l.m * l.cellBits(), Probes: int(l.k), Scheme: l.scheme,
	}
}

func planCells(kind Kind, capacity uint64, rate float64, opts []Option) (Plan, error) {
	l, err := planLayout(kind, capacity, rate, opts)
	if err != nil {
		return Plan{}, err
	}
	expected := ExactRate(l.m, int(l.k), capacity) + collisionRate(float64(capacity))
	return Plan{Bits: l.m * l.cellBits(), Probes: int(l.k), Rate: expected}, nil
}

// cells is the table under Classic and Counting: m bits or counters, packed from
// the low end of each byte. What is left of the last word stays zero.
type cells struct {
	layout
	hasher hasher
	sign   signBit // of the type of key
	memory
}

func cellsOver(l layout, m memory) cells {
	return cells{layout: l, hasher: newHasher(l.seed), memory: m}
}

// newCells takes the results of planLayout or sizedLayout.
func newCells(l layout, err error) (cells, error) {
	if err != nil {
		return cells{}, err
	}
	m, err := allocate(l.size())
	return cellsOver(l, m), err
}

func (c *cells) clone() (cells, error) {
	copied, err := newCells(c.layout, nil)
	copy(copied.bytes, c.bytes)
	runtime.KeepAlive(c)
	return copied, err
}

func (c *cells) reset() {
	clear(c.bytes)
	runtime.KeepAlive(c)
}

// checkPadding refuses a table that has something past its last cell.
func (c *cells) checkPadding() error {
	used := c.m * c.cellBits() % 64
	last := binary.LittleEndian.Uint64(c.bytes[len(c.bytes)-8:])
	runtime.KeepAlive(c)
	if used != 0 && last>>used != 0 {
		return corruptf("bits are set past the last of its %d cells", c.m)
	}
	return nil
}

// cell returns bit or counter i.
func (c *cells) cell(i uint64) uint8 {
	if i >= c.m {
		panic(fmt.Sprintf("bloom: cell %d of a filter with %d", i, c.m))
	}
	width := c.cellBits()
	value := c.bytes[i*width/8] >> (i * width % 8) & (1<<width - 1)
	runtime.KeepAlive(c)
	return value
}

// positions returns the probes of key, in buf if it has room.
func (c *cells) positions(buf []uint64, key string) []uint64 {
	buf = slices.Grow(buf[:0], int(c.k))[:c.k]
	c.scheme.locate(buf, c.hasher, key, c.m)
	return buf
}

func (c *cells) checkAlike(other *cells) error {
	switch {
	case c.m != other.m || c.k != other.k:
		return fmt.Errorf("%w: one has m = %d and k = %d, the other %d and %d", ErrUnlike, c.m, c.k, other.m, other.k)
	case c.scheme != other.scheme:
		return fmt.Errorf("%w: one has the %s scheme, the other %s", ErrUnlike, c.scheme, other.scheme)
	case c.seed != other.seed:
		return fmt.Errorf("%w: their seeds differ", ErrUnlike)
	}
	return nil
}

// union adds the keys of other.
func (c *cells) union(other *cells) error {
	if err := c.checkAlike(other); err != nil {
		return err
	}
	if c.kind == KindClassic {
		c.or(&other.memory)
		return nil
	}
	// No counter spans two bytes, so their order in a word does not matter.
	dst := c.words()
	for i, word := range other.words() {
		dst[i] = addCounters(dst[i], word)
	}
	runtime.KeepAlive(c)
	runtime.KeepAlive(other)
	return nil
}

// census reads the whole table, and returns the likeliest number of distinct
// keys in it and the chance that it passes an absent one.
func (c *cells) census() (keys uint64, rate float64) {
	var set uint64
	for b := c.bytes; len(b) >= 8; b = b[8:] {
		word := binary.LittleEndian.Uint64(b)
		if c.kind == KindCounting {
			word |= word >> 2
			word = (word | word>>1) & lowBits
		}
		set += uint64(bits.OnesCount64(word))
	}
	runtime.KeepAlive(c)
	if set == 0 {
		return 0, 0
	}
	// This inverts expectedFill. A table with no clear cell gives the count at
	// which that becomes likely.
	m, k := float64(c.m), float64(c.k)
	count := math.Log1p(-min(float64(set), m-0.5)/m) / math.Log1p(-1/m) / k
	return max(uint64(math.Round(count)), 1), min(math.Pow(float64(set)/m, k)+collisionRate(count), 1)
}
