package job

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// Repeat runs step until it says that nothing is left, as often in each transaction as fits a turn. Step keeps no
// state: it finds its work in the database.
func (j *Job) Repeat(ctx context.Context, step func(*txn.Txn) (more bool, err error)) (err error) {
	for more := true; more && err == nil; {
		_, err = j.Update(ctx, func(t *txn.Txn) (err error) {
			more = true
			for started := time.Now(); more && err == nil && time.Since(started) < turn; {
				if more, err = step(t); err == nil {
					err = t.Flush()
				}
			}
			return err
		})
	}
	return err
}

// Each saves chunks, as many in each transaction as fit a turn, while the next ones are made on another goroutine.
// After the commit it calls committed with what save returned for each. If the unique constraint refuses a row, the
// transaction's chunks are saved again with careful set.
func Each[C, R any](ctx context.Context, j *Job, chunks iter.Seq2[C, error],
	save func(t *txn.Txn, chunk C, careful bool) (R, error), committed func(R) error,
) error {
	next, stop := ahead(chunks)
	defer stop()
	for {
		first, more, err := next()
		if !more || err != nil {
			return err
		}
		taken, results := []C{first}, []R(nil)
		run := func(careful bool) error {
			_, err := j.Update(ctx, func(t *txn.Txn) error {
				results = results[:0]
				for started := time.Now(); len(results) < len(taken); {
					result, err := save(t, taken[len(results)], careful)
					if err == nil {
						err = t.Flush()
					}
					if results = append(results, result); err == nil && len(results) == len(taken) && time.Since(started) < turn {
						var chunk C
						if chunk, more, err = next(); more {
							taken = append(taken, chunk)
						}
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
			return err
		}
		if err = run(false); errors.Is(err, store.ErrConflict) {
			err = run(true)
		}
		for i := 0; err == nil && i < len(results); i++ {
			err = committed(results[i])
		}
		if err != nil {
			return err
		}
	}
}

// ahead is iter.Pull2 with the sequence running in parallel, a few items in front.
func ahead[T any](seq iter.Seq2[T, error]) (next func() (T, bool, error), stop func()) {
	type item struct {
		value T
		err   error
	}
	items, stopped := make(chan item, 4), make(chan struct{})
	go func() {
		defer close(items)
		for value, err := range seq {
			select {
			case items <- item{value, err}:
			case <-stopped:
				return
			}
		}
	}()
	next = func() (T, bool, error) {
		it, ok := <-items
		return it.value, ok, it.err
	}
	return next, func() {
		close(stopped)
		for _, more, _ := next(); more; {
			_, more, _ = next()
		}
	}
}

// Walk visits the rows in r in order, with all their members, some in each transaction. The last visit may have none.
func (j *Job) Walk(ctx context.Context, r store.Range, visit func(*txn.Txn, []ledger.Row) error) error {
	const batch = 4096
	for {
		var rows []ledger.Row
		_, err := j.Update(ctx, func(t *txn.Txn) (err error) {
			if rows, err = t.Whole(r, batch); err != nil {
				return err
			}
			return visit(t, rows)
		})
		if err != nil || len(rows) < batch {
			return err
		}
		r = r.After(rows[batch-1].Key)
	}
}
