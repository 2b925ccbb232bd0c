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
	removed int64 // Meta.Removed at the build
	from    int64 // the log's head at the build, or later

	mu        sync.Mutex
	estimate  float64
	estimated time.Time
}

// newFilter makes room for the rows that there are, and those that jobs expect to add. It takes a secret seed, so that
// nobody can work out names that pass the filter and reach the database.
func newFilter(meta store.Meta, expected int64, capacity uint64) (*filter, error) {
	if capacity == 0 {
		capacity = uint64(float64(meta.Rows()+expected)*headroom) + spare
	}
	bits, err := bloom.NewConcurrent[[]byte](capacity, rateAtCapacity, bloom.WithSeed(rand.Uint64()))
	if err != nil {
		return nil, err
	}
	return &filter{Concurrent: bits, removed: meta.Removed}, nil
}

// load counts the keys in the filter, those of removed rows included.
func (f *filter) load(meta store.Meta) int64 { return meta.Added - f.removed }

func (f *filter) size() size { return size{int64(f.Info().Capacity), f.removed} }

// size is what tells whether a filter suits a database.
type size struct{ Capacity, Removed int64 }

// fits reports whether the filter is neither too full nor wasteful.
func (s size) fits(meta store.Meta, expected int64) bool {
	return meta.Added-s.Removed <= s.Capacity && s.Capacity <= int64(float64(meta.Rows()+expected)*tooRoomy)+16*spare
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
