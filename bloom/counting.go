package bloom

// Counting is a [Classic] filter with a 4-bit counter in place of each bit, so
// that keys can be removed, at four times the memory. A counter that reaches 15
// stays there, so overflow never loses a key.
//
// Lookups may overlap each other but not a write. Make one with [NewCounting] or
// [NewCountingSized]: the zero value is only a target for unmarshalling.
type Counting[K Key] struct{ cells cells }

// NewCounting is like [NewClassic]. The capacity is the most keys held at once.
func NewCounting[K Key](capacity uint64, rate float64, opts ...Option) (*Counting[K], error) {
	return countingOf[K](newCells(planLayout(KindCounting, capacity, rate, opts)))
}

// NewCountingSized returns an empty filter of m counters and k probes. Its [Info]
// has no capacity and no rate.
func NewCountingSized[K Key](m uint64, k int, opts ...Option) (*Counting[K], error) {
	return countingOf[K](newCells(sizedLayout(KindCounting, m, k, opts)))
}

func countingOf[K Key](c cells, err error) (*Counting[K], error) {
	if err != nil {
		return nil, err
	}
	c.sign = signBitOf[K]()
	return &Counting[K]{c}, nil
}

// PlanCounting is [PlanClassic] for [NewCounting].
func PlanCounting(capacity uint64, rate float64, opts ...Option) (Plan, error) {
	return planCells(KindCounting, capacity, rate, opts)
}

// Add records key. A key added twice must be removed twice.
func (f *Counting[K]) Add(key K) { addCell(&f.cells, key) }

// AddAll is Add for each key, and faster.
func (f *Counting[K]) AddAll(keys []K) { addCells(&f.cells, keys) }

// Remove undoes one Add of key. If key is surely absent, it changes nothing and
// returns false.
//
// Remove only keys that you know were added. The filter cannot tell a false
// positive from a key, and removing one can make other keys read as absent.
func (f *Counting[K]) Remove(key K) bool { return f.cells.remove(keyBytes(key, new(integerBytes))) }

// MayContain is false only if key was never added, or was removed as often.
func (f *Counting[K]) MayContain(key K) bool { return hasCell(&f.cells, key) }

// MayContainAll sets out[i] to MayContain(keys[i]), and is faster. It panics if
// out is shorter than keys.
func (f *Counting[K]) MayContainAll(keys []K, out []bool) { hasCells(&f.cells, keys, out) }

// TestAndAdd is MayContain and then Add, with one hash. It counts the key either way.
func (f *Counting[K]) TestAndAdd(key K) bool {
	return f.cells.testAndAdd(keyBytes(key, new(integerBytes)))
}

// Reset is like [Filter.Reset].
func (f *Counting[K]) Reset() { f.cells.reset() }

// Clone is like [Filter.Clone].
func (f *Counting[K]) Clone() (*Counting[K], error) { return countingOf[K](f.cells.clone()) }

// Info describes the filter. Its Bits is 4m, and its Probes is k.
func (f *Counting[K]) Info() Info { return f.cells.info() }

// Cells returns m, the number of counters.
func (f *Counting[K]) Cells() uint64 { return f.cells.m }

// Positions is like [Classic.Positions].
func (f *Counting[K]) Positions(key K) []uint64 {
	return f.cells.positions(nil, keyBytes(key, new(integerBytes)))
}

// Counter returns counter i, from 0 to 15. It panics unless i < m.
func (f *Counting[K]) Counter(i uint64) int { return int(f.cells.cell(i)) }

// Union is like [Classic.Union]. It adds the counters, so a key that was in both
// filters must be removed twice.
func (f *Counting[K]) Union(other *Counting[K]) error { return f.cells.union(&other.cells) }

// EstimatedKeys is like [Filter.EstimatedKeys].
func (f *Counting[K]) EstimatedKeys() uint64 {
	keys, _ := f.cells.census()
	return keys
}

// EstimatedRate is like [Filter.EstimatedRate].
func (f *Counting[K]) EstimatedRate() float64 {
	_, rate := f.cells.census()
	return rate
}
