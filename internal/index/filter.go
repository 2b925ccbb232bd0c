package index

import (
	"iter"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/store"
)

const (
	// rateAtCapacity takes 10.1 bits a key. With the headroom, that is 1.6 bytes a name.
	rateAtCapacity = 0.01
	headroom       = 1.3
	// tooRoomy is the capacity a name at which the filter would pass 1.9 bytes a name.
	tooRoomy = 1.5
	// spare keeps a young database from rebuilding all the time.
	spare = 1 << 17
	// rateAge is how long an estimate of the rate serves. Making one reads the whole filter.
	rateAge = 5 * time.Second
)

// filter holds the key of every row that was stored since its build began. Nothing is ever removed.
type filter struct {
	*bloom.Concurrent[[]byte]
	swept int64 // Meta.Swept at the build

	mu        sync.Mutex
	estimate  float64
	estimated time.Time
}

// newFilter takes a secret seed, so that nobody can work out names that pass the filter and reach the database.
func newFilter(meta store.Meta, capacity uint64) (*filter, error) {
	if capacity == 0 {
		capacity = uint64(float64(need(meta))*headroom) + spare
	}
	bits, err := bloom.NewConcurrent[[]byte](capacity, rateAtCapacity, bloom.WithSeed(rand.Uint64()))
	if err != nil {
		return nil, err
	}
	return &filter{Concurrent: bits, swept: meta.Swept}, nil
}

// need is the number of rows to make room for.
func need(meta store.Meta) int64 {
	if meta.InBulk() {
		return max(meta.Rows, meta.Expected)
	}
	return meta.Rows
}

// load counts the keys in the filter, those of swept rows included.
func (f *filter) load(meta store.Meta) int64 { return meta.Rows + meta.Swept - f.swept }

// fits reports whether the filter is neither too full nor wasteful.
func (f *filter) fits(meta store.Meta) bool {
	capacity := int64(f.Info().Capacity)
	return f.load(meta)-meta.Rows+need(meta) <= capacity && capacity <= int64(float64(need(meta))*tooRoomy)+16*spare
}

func (f *filter) addAll(keys iter.Seq[[]byte]) {
	var batch [256][]byte
	n := 0
	for key := range keys {
		if batch[n], n = key, n+1; n == len(batch) {
			f.AddAll(batch[:])
			n = 0
		}
	}
	f.AddAll(batch[:n])
}

func (f *filter) rate() float64 {
	const small = 1 << 23 // bits that are read in microseconds
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Info().Bits <= small || time.Since(f.estimated) > rateAge {
		f.estimate, f.estimated = f.EstimatedRate(), time.Now()
	}
	return f.estimate
}
