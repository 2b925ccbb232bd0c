package bloom

import (
	"fmt"
	"math"
	"unsafe"
)

// Each stage holds twice the keys of the last at a tighter rate. The rates are a
// geometric series whose sum is the rate asked (Almeida, Baquero, Preguiça and
// Hutchison, "Scalable Bloom Filters").
const (
	stageGrowth     = 2
	stageTightening = 0.85

	// maxStages is more than can fit under MaxBits.
	maxStages = 48
)

// Scalable is a filter for when the number of keys is unknown. It is a series of
// blocked tables: when one is full it starts a larger one, and the rate of all
// together stays within the one asked. That takes more memory and time than a
// [Filter] of the right size. Two of them have no union that keeps the rate.
//
// Lookups may overlap each other but not a write. Make one with [NewScalable]:
// the zero value is only a target for unmarshalling.
type Scalable[K Key] struct{ series series }

// A series is the state of a Scalable.
type series struct {
	stages []table // oldest first, never empty, all with one seed
	rate   float64 // of all stages together
	filled uint64  // keys in the last stage
	err    error   // why a stage is over its capacity
}

// NewScalable returns an empty filter with room for capacity keys before it
// first grows. Its false-positive rate is at most rate however many are added.
func NewScalable[K Key](capacity uint64, rate float64, opts ...Option) (*Scalable[K], error) {
	if err := checkRequest(capacity, rate); err != nil {
		return nil, err
	}
	first, err := planTable(KindScalable, capacity, stageRate(rate, 0), opts)
	if err != nil {
		return nil, stageError(err, 0)
	}
	return &Scalable[K]{series{stages: []table{first}, rate: rate}}, nil
}

// PlanScalable returns the size that the filter of [NewScalable] reaches with
// the given number of keys. Bits is of all stages; Probes and Lines are of the
// last, where new keys go.
func PlanScalable(capacity uint64, rate float64, keys uint64) (Plan, error) {
	if err := checkRequest(capacity, rate); err != nil {
		return Plan{}, err
	}
	var total Plan
	for stage := 0; ; stage, capacity = stage+1, capacity*stageGrowth {
		s, err := planShape(capacity, stageRate(rate, stage), 0)
		if err != nil {
			return Plan{}, stageError(err, stage)
		}
		p := s.plan(min(keys, capacity))
		total = Plan{Bits: total.Bits + p.Bits, Probes: p.Probes, Lines: p.Lines, Rate: either(total.Rate, p.Rate)}
		if keys <= capacity {
			return total, nil
		}
		keys -= capacity
	}
}

// Add records key. A key that the filter already passes takes no room.
func (s *Scalable[K]) Add(key K) { s.series.add(hashKey(s.series.last().hasher, key)) }

// AddAll is Add for each key, and faster.
func (s *Scalable[K]) AddAll(keys []K) { s.series.addAll(batchOf(keys), nil) }

// MayContain is false only if key was never added.
func (s *Scalable[K]) MayContain(key K) bool {
	return s.series.hasHash(hashKey(s.series.last().hasher, key))
}

// MayContainAll sets out[i] to MayContain(keys[i]), and is faster. It panics if
// out is shorter than keys.
func (s *Scalable[K]) MayContainAll(keys []K, out []bool) {
	anyHasAll(s.series.stages, batchOf(keys), out)
}

// TestAndAdd is like [Filter.TestAndAdd].
func (s *Scalable[K]) TestAndAdd(key K) bool {
	return s.series.add(hashKey(s.series.last().hasher, key))
}

// TestAndAddAll sets out[i] to TestAndAdd(keys[i]), in order, and is faster. It
// panics if out is shorter than keys.
func (s *Scalable[K]) TestAndAddAll(keys []K, out []bool) {
	checkOut(len(keys), len(out))
	s.series.addAll(batchOf(keys), out)
}

// Reset empties the filter, and shrinks it to its first capacity.
func (s *Scalable[K]) Reset() {
	s.series = series{stages: []table{s.series.stages[0]}, rate: s.series.rate}
	s.series.last().reset()
}

// Clone is like [Filter.Clone].
func (s *Scalable[K]) Clone() (_ *Scalable[K], err error) {
	copied := *s
	copied.series.stages = make([]table, len(s.series.stages))
	for i := range s.series.stages {
		if copied.series.stages[i], err = s.series.stages[i].clone(); err != nil {
			return nil, err
		}
	}
	return &copied, nil
}

// Info describes the filter as it is now. Capacity and Bits are of all stages;
// Probes and Lines are of the last, where new keys go.
func (s *Scalable[K]) Info() Info { return s.series.info() }

// Err reports why the filter could not grow, for lack of memory or because the
// hash cannot deliver the next stage's rate. It then overfills its last stage
// until it can: no key is lost, but the rate rises. If that has never happened,
// Err is nil.
func (s *Scalable[K]) Err() error { return s.series.err }

// EstimatedKeys estimates the number of distinct keys added, from the bits that
// are set. It reads every stage.
func (s *Scalable[K]) EstimatedKeys() uint64 {
	keys, _ := s.series.census()
	return keys
}

// EstimatedRate is the false-positive rate at present, from the bits that are
// set. It reads every stage.
func (s *Scalable[K]) EstimatedRate() float64 {
	_, rate := s.series.census()
	return rate
}

func stageRate(rate float64, stage int) float64 {
	return max(rate*(1-stageTightening)*math.Pow(stageTightening, float64(stage)), math.SmallestNonzeroFloat64)
}

// stageError explains why err speaks of a rate that the caller did not give.
func stageError(err error, stage int) error {
	return fmt.Errorf("%w (in stage %d of a scalable filter, which has a share of the rate)", err, stage+1)
}

// either is the chance that one of two independent tables passes a key.
func either(p, q float64) float64 { return p + q - p*q }

func (s *series) last() *table { return &s.stages[len(s.stages)-1] }

func (s *series) info() Info {
	info := s.last().info(KindScalable)
	info.Rate, info.Stages = s.rate, len(s.stages)
	for i := range len(s.stages) - 1 {
		info.Capacity += s.stages[i].capacity
		info.Bits += s.stages[i].lines * lineBits
	}
	return info
}

func (s *series) census() (keys uint64, rate float64) {
	var count float64
	for i := range s.stages {
		n, p := s.stages[i].census()
		// Keys that an older stage passed never reached this one.
		count += float64(n) / max(1-rate, 1-s.rate)
		rate = either(rate, p)
	}
	return uint64(math.Round(count)), rate
}

// grow starts a new stage, or records why it cannot.
func (s *series) grow() {
	last, stage := s.last(), len(s.stages)
	next, err := planTable(KindScalable, last.capacity*stageGrowth, stageRate(s.rate, stage), []Option{WithSeed(last.seed)})
	if err != nil {
		s.err = stageError(err, stage)
		return
	}
	s.stages, s.filled = append(s.stages, next), 0
}

func (s *series) hasHash(hash uint64) bool { return anyHas(s.stages, hash) }

// anyHas does not stop at a stage that passes the key: a branch on that would be
// mispredicted, and keep the stages' cache misses from overlapping.
func anyHas(stages []table, hash uint64) (has bool) {
	if n := len(stages); n > 1 && !stages[n-1].cached() {
		for i := range stages {
			stages[i].prefetch(hash)
		}
	}
	for i := range stages {
		passes := hasHash(&stages[i], hash)
		has = has || passes
	}
	return has
}

func (s *series) add(hash uint64) (had bool) { return s.addUnlessIn(s.stages, hash) }

func (s *series) addUnlessIn(stages []table, hash uint64) (had bool) {
	if anyHas(stages, hash) {
		return true
	}
	// Memory may come free, so a filter that failed to grow tries now and then.
	if room := s.last().capacity; s.filled >= room && (s.err == nil || s.filled%(room/16+1) == 0) {
		s.grow()
	}
	setHash(s.last(), hash)
	s.filled++
	return false
}

// addAll puts in had, unless it is nil, whether each key was there before.
func (s *series) addAll(keys batch, had []bool) {
	var present [chunkKeys]bool
	p := pipeline{hasher: s.last().hasher, keys: keys}
	for p.next() {
		anyHasChunk(s.stages, &p, present[:])
		// The chunk's own keys change the last stage, and may start others.
		open := len(s.stages) - 1
		for i, hash := range p.chunk() {
			if !present[i] {
				present[i] = s.addUnlessIn(s.stages[open:], hash)
			}
		}
		if had != nil {
			copy(had[p.offset:p.end], present[:])
		}
	}
}

func anyHasAll(stages []table, keys batch, out []bool) {
	checkOut(keys.count, len(out))
	if len(stages) == 0 {
		clear(out[:keys.count])
		return
	}
	p := pipeline{hasher: stages[0].hasher, keys: keys}
	for p.next() {
		anyHasChunk(stages, &p, out[p.offset:])
	}
}

func anyHasChunk(stages []table, p *pipeline, out []bool) {
	// Each bool is a byte, so eight of them are merged as one word.
	var stage, merged [chunkKeys / 8]uint64
	for i := range stages {
		hasHashes(&stages[i], p.chunk(), p.ahead(&stages[i]), asBools(&stage))
		for j, word := range &stage {
			merged[j] |= word
		}
	}
	copy(out, asBools(&merged)[:len(p.chunk())])
}

func asBools(words *[chunkKeys / 8]uint64) []bool {
	return (*[chunkKeys]bool)(unsafe.Pointer(words))[:]
}
