package index

import (
	"crypto/sha256"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

const (
	// 262,144 answers take 11 MB. A cache library would take five times as much, and give the collector pointers to follow.
	cacheSets = 1 << 15
	cacheWays = 8
	// maxUses bounds how long a name that was once popular outlasts the others of its set.
	maxUses = 15
)

// cache keeps recent answers of the database, so that popular names do not reach it at every keystroke. An answer is
// the moment at which the key is free: in the past for a free key, and never for a claimed one.
type cache struct {
	seed maphash.Seed
	size atomic.Int64
	// sets may be read once size has been above zero. The first put makes them, by when the cache before this one is
	// garbage: two at once would double the collector's goal.
	sets []cacheSet

	mu      sync.Mutex
	applied int64 // the log is evicted up to here
}

// cacheSet holds the answers whose keys hash to it. A search reads only its first line of memory until a tag matches.
type cacheSet struct {
	mu     sync.Mutex
	tags   [cacheWays]uint8 // of the keys' hashes
	uses   [cacheWays]uint8 // zero for an empty way
	ids    [cacheWays]keyID
	freeAt [cacheWays]ledger.Time
}

// keyID is a key's length and bytes, or a mark and the SHA-256 of a key that is too long for that.
type keyID [32]byte

func idOf[K string | []byte](key K) (id keyID) {
	if len(key) < len(id) {
		id[0] = byte(len(key))
		copy(id[1:], key)
		return id
	}
	id = sha256.Sum256([]byte(key))
	id[0] = byte(len(id))
	return id
}

func newCache(applied int64) *cache {
	return &cache{seed: maphash.MakeSeed(), applied: applied}
}

// lock returns a key's set, locked, with the key's tag and its way, or -1.
func (c *cache) lock(id *keyID) (s *cacheSet, tag uint8, way int) {
	hash := maphash.Bytes(c.seed, id[:])
	s, tag = &c.sets[hash%cacheSets], uint8(hash>>56)
	s.mu.Lock()
	for way := range cacheWays {
		if s.tags[way] == tag && s.uses[way] > 0 && s.ids[way] == *id {
			return s, tag, way
		}
	}
	return s, tag, -1
}

func (c *cache) get(key string) (freeAt ledger.Time, ok bool) {
	if c.size.Load() == 0 {
		return 0, false
	}
	id := idOf(key)
	s, _, way := c.lock(&id)
	defer s.mu.Unlock()
	if way < 0 {
		return 0, false
	}
	s.uses[way] = min(s.uses[way]+1, maxUses)
	return s.freeAt[way], true
}

// put keeps rows that were read at entry seq, unless the log has moved on: the eviction of a newer change would then
// have come and gone.
func (c *cache) put(seq int64, rows []ledger.Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if seq < c.applied {
		return
	}
	if c.sets == nil {
		c.sets = make([]cacheSet, cacheSets)
	}
	for _, row := range rows {
		if row.Ticket != "" { // its transaction's end leaves no entry in the log until somebody looks
			continue
		}
		id := idOf(row.Key)
		s, tag, way := c.lock(&id)
		if way < 0 {
			if way = s.leastUsed(); s.uses[way] == 0 {
				c.size.Add(1)
			}
			s.tags[way], s.uses[way], s.ids[way] = tag, 1, id
		}
		s.freeAt[way] = row.FreeAt()
		s.mu.Unlock()
	}
}

// leastUsed picks the way for a new key, by lot among equals. Names that were asked for once replace each other, and
// only now and then does a set forget a use of each, so that a stream of them cannot push the popular ones out.
func (s *cacheSet) leastUsed() int {
	first := rand.IntN(cacheWays)
	way := first
	for i := range cacheWays {
		if other := (first + i) % cacheWays; s.uses[other] < s.uses[way] {
			way = other
		}
	}
	if s.uses[way] > 0 && rand.IntN(cacheWays) == 0 {
		for i, uses := range s.uses {
			s.uses[i] = max(uses-1, 1)
		}
	}
	return way
}

func (c *cache) evict(e store.Entry) {
	c.mu.Lock()
	c.applied = e.Seq
	c.mu.Unlock()
	if c.size.Load() == 0 {
		return
	}
	for key := range e.Keys.All() {
		id := idOf(key)
		s, _, way := c.lock(&id)
		if way >= 0 {
			s.uses[way] = 0
			c.size.Add(-1)
		}
		s.mu.Unlock()
	}
}
