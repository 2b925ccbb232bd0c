// Package bulk holds what long jobs over all names share: sorting them by key, and storing them in transactions so
// short that claims go on meanwhile.
package bulk

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

const (
	// Turn is how long a job goes on adding work to one transaction.
	Turn = 200 * time.Millisecond
	// pause is the gap after a transaction, in which another process can take SQLite's write lock.
	pause = 2500 * time.Microsecond
	// timeout bounds one transaction.
	timeout = 5 * time.Minute
	// heartbeat is how long after its last transaction a job counts as running.
	heartbeat = 30 * time.Second
)

// ErrChanged ends a job whose keys have lost their meaning.
var ErrChanged = errors.New("the database's rules were changed, or its tables restored, meanwhile")

// Update runs one transaction, and then lets other writers in.
func Update(ctx context.Context, s store.Store, fn func(*store.Edit) error) (store.Meta, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	meta, err := store.Update(ctx, s, fn)
	time.Sleep(pause)
	return meta, err
}

// Job is a series of transactions under one set of rules.
type Job struct {
	Store    store.Store
	Identity store.Identity
	// Last is the state that the last transaction committed.
	Last store.Meta
	// Interrupted says that the job once seemed dead, so that what it prepared may have been tidied away.
	Interrupted bool

	until ledger.Time
}

// Update runs the job's next transaction.
func (j *Job) Update(ctx context.Context, fn func(*store.Edit) error) error {
	meta, err := Update(ctx, j.Store, func(e *store.Edit) error {
		if e.State.Identity != j.Identity {
			return ErrChanged
		}
		j.Interrupted = j.Interrupted || j.until != 0 && e.State.Now >= j.until
		e.State.BulkUntil = max(e.State.BulkUntil, e.State.Now.Add(heartbeat))
		return fn(e)
	})
	if err == nil {
		j.Last, j.until = meta, meta.BulkUntil
	}
	return err
}

// Each stores chunks, as many in each transaction as fit a Turn, while the next ones are made on another goroutine.
// It calls committed after each transaction.
func Each[T any](ctx context.Context, j *Job, chunks iter.Seq2[T, error], save func(*store.Edit, T) error, committed func() error) error {
	next, stop := ahead(chunks)
	defer stop()
	chunk, more, err := next()
	for more && err == nil {
		err = j.Update(ctx, func(e *store.Edit) error {
			for started := time.Now(); more && time.Since(started) < Turn; {
				if err := save(e, chunk); err != nil {
					return err
				}
				if chunk, more, err = next(); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil {
			err = committed()
		}
	}
	return err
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
