package bloom

// Classic is the filter of the textbooks: m bits, of which each key sets k,
// anywhere among them. It is the smallest Bloom filter, and the one that other libraries'
// files hold. A lookup touches k cache lines where a [Filter] touches one.
//
// Lookups may overlap each other but not a write. Make one with [NewClassic] or
// [NewClassicSized]: the zero value is only a target for unmarshalling.
type Classic[K Key] struct{ cells cells }

// NewClassic returns an empty filter for capacity keys at the given
// false-positive rate. With the default scheme that rate is kept, which takes a
// few more bits than [Optimal] gives. See [WithScheme] for the others.
func NewClassic[K Key](capacity uint64, rate float64, opts ...Option) (*Classic[K], error) {
	return classicOf[K](newCells(planLayout(KindClassic, capacity, rate, opts)))
}

// NewClassicSized returns an empty filter of m bits and k probes. Its [Info] has
// no capacity and no rate.
func NewClassicSized[K Key](m uint64, k int, opts ...Option) (*Classic[K], error) {
	return classicOf[K](newCells(sizedLayout(KindClassic, m, k, opts)))
}

func classicOf[K Key](c cells, err error) (*Classic[K], error) {
	if err != nil {
		return nil, err
	}
	c.sign = signBitOf[K]()
	return &Classic[K]{c}, nil
}

// PlanClassic returns the size of the filter that [NewClassic] makes, or its
// error, unless that is a lack of memory. Under another library's scheme, the
// plan's rate can be above the one asked.
func PlanClassic(capacity uint64, rate float64, opts ...Option) (Plan, error) {
	return planCells(KindClassic, capacity, rate, opts)
}

// Add records key.
func (f *Classic[K]) Add(key K) { addCell(&f.cells, key) }

// AddAll is Add for each key, and faster.
func (f *Classic[K]) AddAll(keys []K) { addCells(&f.cells, keys) }

// MayContain is false only if key was never added.
func (f *Classic[K]) MayContain(key K) bool { return hasCell(&f.cells, key) }

// MayContainAll sets out[i] to MayContain(keys[i]), and is faster. It panics if
// out is shorter than keys.
func (f *Classic[K]) MayContainAll(keys []K, out []bool) { hasCells(&f.cells, keys, out) }

// TestAndAdd is like [Filter.TestAndAdd].
func (f *Classic[K]) TestAndAdd(key K) bool {
	return f.cells.testAndAdd(keyBytes(key, new(integerBytes)))
}

// Reset is like [Filter.Reset].
func (f *Classic[K]) Reset() { f.cells.reset() }

// Clone is like [Filter.Clone].
func (f *Classic[K]) Clone() (*Classic[K], error) { return classicOf[K](f.cells.clone()) }

// Info describes the filter. Its Bits is m, and its Probes is k.
func (f *Classic[K]) Info() Info { return f.cells.info() }

// Cells returns m, the number of bits.
func (f *Classic[K]) Cells() uint64 { return f.cells.m }

// Positions returns the k bits that key sets, in the order they are probed. Some
// may be the same.
func (f *Classic[K]) Positions(key K) []uint64 {
	return f.cells.positions(nil, keyBytes(key, new(integerBytes)))
}

// Bit reports whether bit i is set. It panics unless i < m.
func (f *Classic[K]) Bit(i uint64) bool { return f.cells.cell(i) != 0 }

// Union adds every key of other, which must have the same m, k, scheme and seed;
// if not, the error is [ErrUnlike]. The capacity must cover the keys of both.
func (f *Classic[K]) Union(other *Classic[K]) error { return f.cells.union(&other.cells) }

// Intersect is like [Filter.Intersect].
func (f *Classic[K]) Intersect(other *Classic[K]) error {
	if err := f.cells.checkAlike(&other.cells); err != nil {
		return err
	}
	f.cells.and(&other.cells.memory)
	return nil
}

// EstimatedKeys is like [Filter.EstimatedKeys].
func (f *Classic[K]) EstimatedKeys() uint64 {
	keys, _ := f.cells.census()
	return keys
}

// EstimatedRate is like [Filter.EstimatedRate].
func (f *Classic[K]) EstimatedRate() float64 {
	_, rate := f.cells.census()
	return rate
}
