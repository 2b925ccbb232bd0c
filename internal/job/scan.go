package job

import (
	"slices"

	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// ScanKeys gives fn every key of a view, in batches that suit a filter, and counts them. The keys are fn's only until
// it returns.
func ScanKeys(t *txn.Txn, fn func(keys [][]byte)) (seen int64, err error) {
	const batch = 8192
	r, err := t.Reader()
	if err != nil {
		return 0, err
	}
	var list store.KeyList
	var keys [][]byte
	flush := func() {
		keys = slices.AppendSeq(keys[:0], list.All())
		fn(keys)
		list = list[:0]
	}
	err = r.Keys(func(key []byte) error {
		list = list.Append(string(key))
		if seen++; seen%batch == 0 {
			flush()
		}
		return nil
	})
	flush()
	return seen, err
}
