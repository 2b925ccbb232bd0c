package txn

import (
	"context"
	"maps"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/store"
)

// The log keeps a day, but no more than about five million keys. A node or a snapshot that is further behind has to be
// built anew.
const (
	LogAge   = 24 * time.Hour
	LogBytes = 64 << 20
)

const (
	// trimEvery is the growth of the log between two trims.
	trimEvery = 1 << 20

	countsRecord = "counts"
)

// Counts are numbers of rows, by generation. Each entry of the log has its own changes to them, and a record has the
// sums up to the last trim.
type Counts map[int64]int64

type countsSoFar struct {
	Seq    int64
	Counts Counts
}

func (c Counts) encode() []byte {
	maps.DeleteFunc(c, func(_, n int64) bool { return n == 0 })
	if len(c) == 0 {
		return nil
	}
	return Encode(c)
}

// Seed returns the records with which a database starts. Any rows are of the first generation.
func Seed(c *catalog.Catalog, rows int64) []store.Record {
	return []store.Record{
		{Name: catalog.Record, Value: c.Encode()},
		{Name: countsRecord, Value: Encode(countsSoFar{Counts: Counts{0: rows}})},
	}
}

// Counts returns how many rows each generation had when the transaction began.
func (t *Txn) Counts() (Counts, error) {
	r, err := t.Reader()
	if err != nil {
		return nil, err
	}
	sum := countsSoFar{Counts: Counts{}}
	if err := t.JSON(countsRecord, &sum); err != nil {
		return nil, err
	}
	deltas, err := r.Counts(sum.Seq)
	for _, value := range deltas {
		var delta Counts
		if err := Decode(countsRecord, value, &delta); err != nil {
			return nil, err
		}
		for generation, n := range delta {
			sum.Counts[generation] += n
		}
	}
	maps.DeleteFunc(sum.Counts, func(_, n int64) bool { return n == 0 })
	return sum.Counts, err
}

// Trim drops what the log need not keep.
func (db *DB) Trim(ctx context.Context) error {
	_, err := db.Update(ctx, func(t *Txn) error {
		counts, err := t.Counts()
		if err != nil {
			return err
		}
		t.SetJSON(countsRecord, countsSoFar{t.Meta.Head.Seq, counts})
		t.out.TrimBefore, t.out.TrimBytes = t.Meta.Now.Add(-LogAge), max(t.Meta.LogBytes-LogBytes, 0)
		return nil
	})
	return err
}
