package bloom

// Filter is a blocked Bloom filter, and the fastest kind: a key's bits lie in
// one cache line, or in a few at low rates, and are tested at once.
//
// Lookups may overlap each other but not a write; for that, use [Concurrent].
// Make one with [New]: the zero value is only a target for unmarshalling.
type Filter[K Key] struct{ table table }

// New returns an empty filter whose false-positive rate is at most rate while it
// holds at most capacity keys. Past that the rate rises, but no key is lost.
func New[K Key](capacity uint64, rate float64, opts ...Option) (*Filter[K], error) {
	return filterOf[K](planTable(KindBlocked, capacity, rate, opts))
}

func filterOf[K Key](t table, err error) (*Filter[K], error) {
	if err != nil {
		return nil, err
	}
	t.sign = signBitOf[K]()
	return &Filter[K]{t}, nil
}

// Add records key.
func (f *Filter[K]) Add(key K) { setKey(&f.table, key) }

// AddAll is Add for each key, and several times faster.
func (f *Filter[K]) AddAll(keys []K) { setKeys(&f.table, keys) }

// MayContain is false only if key was never added.
func (f *Filter[K]) MayContain(key K) bool { return hasKey(&f.table, key) }

// MayContainAll sets out[i] to MayContain(keys[i]), and is several times faster.
// It panics if out is shorter than keys.
func (f *Filter[K]) MayContainAll(keys []K, out []bool) { hasKeys(&f.table, keys, out) }

// TestAndAdd is MayContain and then Add, with one hash. It is false only if key is
// new, which is what dropping duplicates needs.
func (f *Filter[K]) TestAndAdd(key K) bool {
	hash := hashKey(f.table.hasher, key)
	maybe := hasHash(&f.table, hash)
	setHash(&f.table, hash)
	return maybe
}

// Reset empties the filter, and keeps its memory.
func (f *Filter[K]) Reset() { f.table.reset() }

// Clone returns a copy that shares nothing with f. It fails only for lack of memory.
func (f *Filter[K]) Clone() (*Filter[K], error) { return filterOf[K](f.table.clone()) }

// Info describes the filter.
func (f *Filter[K]) Info() Info { return f.table.info(KindBlocked) }

// Union adds every key of other, which must have the same size and seed; if not,
// the error is [ErrUnlike]. The capacity must cover the keys of both.
func (f *Filter[K]) Union(other *Filter[K]) error { return f.table.union(&other.table) }

// Intersect makes f pass only the keys that both f and other passed. They must be
// alike, as for Union.
//
// Every key that was added to both is kept. A key that was added to one passes at
// the other's false-positive rate, and a key added to neither at no more than the
// lower of the two rates. That is higher than in a filter of the common keys alone,
// and so EstimatedKeys is too high afterwards.
func (f *Filter[K]) Intersect(other *Filter[K]) error {
	if err := f.table.checkAlike(&other.table); err != nil {
		return err
	}
	f.table.and(&other.table.memory)
	return nil
}

// EstimatedKeys estimates the number of distinct keys added, from the bits that
// are set. It reads the whole table. Once every bit is set, it is a lower bound.
func (f *Filter[K]) EstimatedKeys() uint64 {
	keys, _ := f.table.census()
	return keys
}

// EstimatedRate is the false-positive rate at present, from the bits that are
// set, so it holds past the capacity too. It reads the whole table.
func (f *Filter[K]) EstimatedRate() float64 {
	_, rate := f.table.census()
	return rate
}
