package index

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/store"
)

// memory is a filter and a cache that follow one history of the log.
type memory struct {
	cache  *cache
	filter atomic.Pointer[filter] // nil until the first is ready

	// valid ends when the log no longer leads on from here.
	valid context.Context
	void  context.CancelFunc

	mu   sync.Mutex
	next *bloom.Loader[[]byte] // of the filter that is being made
}

func newMemory(ctx context.Context, head store.Cursor) *memory {
	m := &memory{cache: newCache(head.Seq)}
	m.valid, m.void = context.WithCancel(ctx)
	return m
}

func (m *memory) apply(e store.Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.filter.Load(); f != nil {
		f.addAll(e.Keys.All())
	}
	if m.next != nil {
		m.next.AddAll(slices.Collect(e.Keys.All()))
	}
	m.cache.evict(e)
}

// replace puts f in the filter's place, once fill has given it every key that was stored before fill was called. The
// later ones come from the log meanwhile, so there is no gap, however long it takes.
func (m *memory) replace(f *filter, fill func(add func(keys [][]byte)) error) error {
	loader := f.Loader()
	m.mu.Lock()
	m.next = &loader
	m.mu.Unlock()

	err := fill(loader.AddAll)

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.next = nil; err == nil {
		m.filter.Store(f)
	}
	return err
}
