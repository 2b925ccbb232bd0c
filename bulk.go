package dibs

import (
	"context"
	"time"

	"github.com/dibs/dibs/internal/store"
)

const (
	// bulkTimeout bounds one transaction of a long job.
	bulkTimeout = time.Minute
	// bulkPause is the gap between two of them in which another process can take SQLite's write lock.
	bulkPause = 2500 * time.Microsecond
)

// bulkUpdate runs one transaction of a long job, and then lets other writers in.
func (r *Registry) bulkUpdate(ctx context.Context, fn func(*store.Edit) error) (store.Meta, error) {
	ctx, cancel := context.WithTimeout(ctx, bulkTimeout)
	defer cancel()
	meta, err := store.Update(ctx, r.store, fn)
	time.Sleep(bulkPause)
	return meta, err
}
