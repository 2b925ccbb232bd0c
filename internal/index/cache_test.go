package index

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

func heldRow(key string, until ledger.Time) []ledger.Row {
	return []ledger.Row{{Key: key, HeldUntil: until, Members: []ledger.Member{{Role: ledger.Waiting}}}}
}

func TestTheCacheGivesOnlyTheLastAnswerForTheSameKey(t *testing.T) {
	// Keys that differ only in their length, by a zero byte, or past the part that fits in an id.
	var keys []string
	for size := range 70 {
		keys = append(keys, strings.Repeat("a", size), strings.Repeat("a", size)+"\x00", strings.Repeat("a", size)+"b")
	}
	c, want, random := newCache(0), map[string]ledger.Time{}, rand.New(rand.NewPCG(1, 2))
	for step := range int64(20_000) {
		switch key := keys[random.IntN(len(keys))]; random.IntN(3) {
		case 0:
			want[key] = ledger.Time(step + 1)
			c.put(step, heldRow(key, want[key]))
		case 1:
			delete(want, key)
			c.evict(store.Entry{Cursor: store.Cursor{Seq: step}, Keys: store.KeyList{}.Append(key)})
		default:
			if got, ok := c.get(key); got != want[key] || ok != (want[key] != 0) {
				t.Fatalf("step %d: get(%q) = %d, %v, want %d", step, key, got, ok, want[key])
			}
		}
	}
	if got := c.size.Load(); got != int64(len(want)) {
		t.Errorf("size = %d, want %d", got, len(want))
	}
}

func TestPopularKeysOutlastAStreamOfOthers(t *testing.T) {
	const popular, rounds, room = 10_000, 8, cacheSets * cacheWays
	c, hits := newCache(0), 0
	for round := range rounds {
		hits = 0
		for i := range 3 * popular {
			key := "popular" + strconv.Itoa(i%popular)
			if _, ok := c.get(key); !ok {
				c.put(0, heldRow(key, 1))
			} else if i < popular {
				hits++
			}
		}
		for i := range room {
			c.put(0, heldRow(strconv.Itoa(round*room+i), 1))
		}
	}
	if hits < popular*95/100 {
		t.Errorf("%d of %d popular keys outlasted a cacheful of others", hits, popular)
	}
	if got := c.size.Load(); got != room {
		t.Errorf("size = %d, want %d", got, room)
	}
}
