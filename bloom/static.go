package bloom

import "runtime"

// Static is the smallest filter, for a set that is known in advance: no key can be
// added later. It is a Ribbon filter, and takes at most 9% more than log2(1/rate)
// bits a key, rounded up to whole bits, from a million keys. A Bloom filter takes
// 44% more.
//
// It is safe for concurrent use. Make one with [NewStatic] or a [StaticBuilder]:
// the zero value is only a target for unmarshalling.
type Static[K Key] struct{ ribbon ribbon }

// NewStatic returns a filter of keys whose false-positive rate is at most rate.
// There may be no keys, and repeats take no room. The same set of keys always gives
// the same filter.
func NewStatic[K Key](keys []K, rate float64, opts ...Option) (*Static[K], error) {
	b, err := NewStaticBuilder[K](rate, opts...)
	if err != nil {
		return nil, err
	}
	b.AddAll(keys)
	return b.Build()
}

// MayContain is false only if key was not among the keys.
func (s *Static[K]) MayContain(key K) bool { return hasRibbonKey(&s.ribbon, key) }

// MayContainAll sets out[i] to MayContain(keys[i]), and is faster. It panics if
// out is shorter than keys.
func (s *Static[K]) MayContainAll(keys []K, out []bool) { hasRibbonKeys(&s.ribbon, keys, out) }

// Info describes the filter. Its Capacity is the number of distinct keys.
func (s *Static[K]) Info() Info { return s.ribbon.info() }

// EstimatedKeys returns the number of distinct keys.
func (s *Static[K]) EstimatedKeys() uint64 { return s.ribbon.keys }

// EstimatedRate returns the false-positive rate, which is a power of two.
func (s *Static[K]) EstimatedRate() float64 { return s.ribbon.actualRate() }

// A StaticBuilder makes a [Static] filter of keys that come as a stream. It keeps
// 8 bytes for each key added, and not the key. It is not safe for concurrent use.
type StaticBuilder[K Key] struct {
	rate   float64
	seed   uint64
	hashes hashRuns
}

// NewStaticBuilder returns a builder with no keys.
func NewStaticBuilder[K Key](rate float64, opts ...Option) (*StaticBuilder[K], error) {
	c, err := configure(KindStatic, opts)
	if err != nil {
		return nil, err
	}
	if _, err := ribbonColumns(1, rate); err != nil {
		return nil, err
	}
	return &StaticBuilder[K]{rate: rate, seed: c.seed, hashes: hashRuns{hasher: newHasher(c.seed)}}, nil
}

// Add records key.
func (b *StaticBuilder[K]) Add(key K) {
	if room := b.hashes.extend(1); len(room) > 0 {
		room[0] = hashKey(b.hashes.hasher, key)
	}
	runtime.KeepAlive(b)
}

// AddAll is Add for each key, and faster.
func (b *StaticBuilder[K]) AddAll(keys []K) { b.hashes.addAll(batchOf(keys)) }

// Build makes the filter, on every core, and leaves the builder empty. It fails
// only for lack of memory, or if the rate is too low for so many keys.
func (b *StaticBuilder[K]) Build() (*Static[K], error) {
	r, err := buildRibbon(&b.hashes, b.rate, b.seed)
	if err != nil {
		return nil, err
	}
	r.sign = signBitOf[K]()
	return &Static[K]{r}, nil
}

// PlanStatic returns about the size of a [Static] filter of so many distinct keys.
// The true size depends a little on the keys.
func PlanStatic(keys uint64, rate float64) (Plan, error) {
	columns, err := ribbonColumns(keys, rate)
	if err != nil {
		return Plan{}, err
	}
	if float64(keys)*float64(columns) > float64(MaxBits) {
		return Plan{}, errPastLimit(keys, rate)
	}
	s := ribbonShape{columns: columns, shards: shardsFor(keys), keys: keys, rate: rate}
	if s.blocks = blocksFor(keys); s.shards > 1 {
		// Each shard is rounded up, by half a block on average.
		s.blocks += s.shards / 2
	}
	return Plan{Bits: 8 * s.size(), Probes: int(columns), Rate: s.actualRate()}, nil
}
