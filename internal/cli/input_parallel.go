package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
)

// EachBatchInParallel is EachBatch on every core, in no order. newWorker is called for each goroutine, and returns its
// use. If the result is an error, some calls of use may still be running.
func (f *Input) EachBatchInParallel(ctx context.Context, label string, newWorker func() (use func(keys [][]byte) error)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	progress := NewProgressReader(f.Progress, label, f.Reader)
	var reading sync.Mutex
	lines := sync.OnceValue(func() *keyLines { return newKeyLines(progress) })
	// Each goroutine reads its own blocks, which are then in its core's cache.
	work := func() {
		use := newWorker()
		for b := new(keyBlock); ctx.Err() == nil; {
			reading.Lock()
			err := lines().fill(b)
			reading.Unlock()
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				stop(fmt.Errorf("%s: %w", f.Name, err))
				return
			}
			b.split()
			if err := use(b.keys); err != nil {
				stop(err)
			}
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer progress.Finish()
		var workers sync.WaitGroup
		for range runtime.GOMAXPROCS(0) {
			workers.Go(work)
		}
		workers.Wait()
	}()
	select {
	case <-done:
	case <-ctx.Done(): // even if the input is silent
	}
	return context.Cause(ctx)
}
