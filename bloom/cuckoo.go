package bloom

// Cuckoo is a filter that can remove keys, in about the memory of a [Filter]. It
// stores a short fingerprint for each Add, so a key added twice takes room twice,
// and must be removed twice.
//
// Add never fails, and never loses a key. What finds no place in the table, past
// the capacity or as a key's ninth copy, is counted in a list beside it. Each
// distinct key there takes tens of bytes, and makes calls slower.
//
// Lookups may overlap each other but not a write. Make one with [NewCuckoo]: the
// zero value is only a target for unmarshalling.
type Cuckoo[K Key] struct{ nest nest }

// NewCuckoo returns an empty filter whose false-positive rate is at most rate while
// it holds at most capacity keys, repeats included.
func NewCuckoo[K Key](capacity uint64, rate float64, opts ...Option) (*Cuckoo[K], error) {
	c, err := configure(KindCuckoo, opts)
	if err != nil {
		return nil, err
	}
	s, err := planNest(capacity, rate, c.seed)
	if err != nil {
		return nil, err
	}
	return cuckooOf[K](newNest(s))
}

func cuckooOf[K Key](n nest, err error) (*Cuckoo[K], error) {
	if err != nil {
		return nil, err
	}
	n.sign = signBitOf[K]()
	return &Cuckoo[K]{n}, nil
}

// PlanCuckoo is [PlanBlocked] for [NewCuckoo].
func PlanCuckoo(capacity uint64, rate float64) (Plan, error) {
	s, err := planNest(capacity, rate, 0)
	if err != nil {
		return Plan{}, err
	}
	return Plan{Bits: 8 * s.size(), Probes: int(s.printBits), Rate: s.rateWith(capacity)}, nil
}

// Add records key.
func (c *Cuckoo[K]) Add(key K) { addNestKey(&c.nest, key) }

// AddAll is Add for each key, and faster.
func (c *Cuckoo[K]) AddAll(keys []K) {
	if len(keys) >= fewKeys {
		c.nest.addAll(batchOf(keys))
		return
	}
	for _, key := range keys {
		addNestKey(&c.nest, key)
	}
}

// Remove undoes one Add of key. If key is surely absent, it changes nothing and
// returns false.
//
// Remove only keys that you know were added. The filter cannot tell a false
// positive from a key, and removing one makes another key read as absent.
func (c *Cuckoo[K]) Remove(key K) bool { return c.nest.remove(hashKey(c.nest.hasher, key)) }

// MayContain is false only if key was never added, or was removed as often.
func (c *Cuckoo[K]) MayContain(key K) bool { return hasNestKey(&c.nest, key) }

// MayContainAll sets out[i] to MayContain(keys[i]), and is faster. It panics if
// out is shorter than keys.
func (c *Cuckoo[K]) MayContainAll(keys []K, out []bool) { hasNestKeys(&c.nest, keys, out) }

// TestAndAdd is MayContain and then Add. It stores the key either way.
func (c *Cuckoo[K]) TestAndAdd(key K) bool {
	maybe := c.MayContain(key)
	c.Add(key)
	return maybe
}

// Reset is like [Filter.Reset].
func (c *Cuckoo[K]) Reset() { c.nest.reset() }

// Clone is like [Filter.Clone].
func (c *Cuckoo[K]) Clone() (*Cuckoo[K], error) { return cuckooOf[K](c.nest.clone()) }

// Info describes the filter. Its Bits includes the list beside the table, at the
// size that a file gives it.
func (c *Cuckoo[K]) Info() Info { return c.nest.info() }

// EstimatedKeys returns the number of adds less the number of removals. It is exact.
func (c *Cuckoo[K]) EstimatedKeys() uint64 { return c.nest.keys }

// EstimatedRate is the false-positive rate at present. Repeated keys make it too high.
func (c *Cuckoo[K]) EstimatedRate() float64 {
	return c.nest.rateWith(c.nest.keys - c.nest.overflow.copies + c.nest.overflow.homeless)
}
