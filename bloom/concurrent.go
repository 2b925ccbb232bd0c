package bloom

// Concurrent is a [Filter] whose methods any number of goroutines may call at
// once, without a lock. It sets the same bits, but atomically, so adding is
// slower and looking up is not.
//
// Once Add has returned, every call that starts later sees the key. Make one
// with [NewConcurrent]: the zero value is only a target for unmarshalling.
type Concurrent[K Key] struct{ table table }

// NewConcurrent is like [New].
func NewConcurrent[K Key](capacity uint64, rate float64, opts ...Option) (*Concurrent[K], error) {
	return concurrentOf[K](planTable(KindConcurrent, capacity, rate, opts))
}

func concurrentOf[K Key](t table, err error) (*Concurrent[K], error) {
	if err != nil {
		return nil, err
	}
	t.sign = signBitOf[K]()
	return &Concurrent[K]{t}, nil
}

// Add records key.
func (c *Concurrent[K]) Add(key K) { c.table.setShared(hashKey(c.table.hasher, key)) }

// AddAll is Add for each key, and faster. Others may see the keys in any order.
func (c *Concurrent[K]) AddAll(keys []K) { c.table.setAllShared(batchOf(keys)) }

// MayContain is false only if no Add of key had returned when it was called.
func (c *Concurrent[K]) MayContain(key K) bool { return hasKey(&c.table, key) }

// MayContainAll sets out[i] to MayContain(keys[i]), and is several times faster.
// It panics if out is shorter than keys.
func (c *Concurrent[K]) MayContainAll(keys []K, out []bool) { hasKeys(&c.table, keys, out) }

// TestAndAdd is MayContain and then Add, with one hash. The two are not one atomic
// step: goroutines that bring the same new key at once may each get false.
func (c *Concurrent[K]) TestAndAdd(key K) bool {
	return c.table.setShared(hashKey(c.table.hasher, key))
}

// Reset empties the filter. A key that is added meanwhile may be kept or lost.
func (c *Concurrent[K]) Reset() { c.table.reset() }

// Clone is like [Filter.Clone]. The copy holds every key whose Add had returned
// when it was called, and maybe later ones.
func (c *Concurrent[K]) Clone() (*Concurrent[K], error) { return concurrentOf[K](c.table.clone()) }

// Info describes the filter.
func (c *Concurrent[K]) Info() Info { return c.table.info(KindConcurrent) }

// Union is like [Filter.Union]. Both filters may be in use meanwhile.
func (c *Concurrent[K]) Union(other *Concurrent[K]) error { return c.table.union(&other.table) }

// EstimatedKeys is like [Filter.EstimatedKeys].
func (c *Concurrent[K]) EstimatedKeys() uint64 {
	keys, _ := c.table.census()
	return keys
}

// EstimatedRate is like [Filter.EstimatedRate].
func (c *Concurrent[K]) EstimatedRate() float64 {
	_, rate := c.table.census()
	return rate
}
