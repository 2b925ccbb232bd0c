package postgres

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/dibs/dibs/internal/store"
)

// Report implements store.Store. The table is unlogged, so the commit waits for no disk. Under an old snapshot, the
// versions of an updated row would all be read each time; new rows are at the end of the index, where reading starts.
func (s *Store) Report(ctx context.Context, reader int64, at store.Cursor) error {
	return s.briefly(ctx, func(t *tx) {
		t.queue(`WITH last AS (
				DELETE FROM dibs_reports WHERE ctid = (SELECT ctid FROM dibs_reports WHERE reader = $1 ORDER BY seq DESC LIMIT 1)
			) INSERT INTO dibs_reports (reader, seq, token) VALUES ($1, $2, $3)`, reader, at.Seq, at.Token)
	})
}

// Reports implements store.Store.
func (s *Store) Reports(ctx context.Context, readers []int64) (map[int64]int64, error) {
	reports := make(map[int64]int64, len(readers))
	err := s.briefly(ctx, func(t *tx) {
		var reader, seq int64
		t.queueEach(`SELECT id, r.seq FROM unnest($1::bigint[]) id,
				LATERAL (SELECT seq, token FROM dibs_reports WHERE reader = id ORDER BY seq DESC LIMIT 1) r
			WHERE r.token = (SELECT token FROM dibs_log WHERE seq = r.seq)`, []any{readers}, []any{&reader, &seq}, func() error {
			reports[reader] = seq
			return nil
		})
	})
	return reports, err
}

// channel differs between the schemas of one database, whose names may be too long to be part of it.
func (s *Store) channel() string {
	return fmt.Sprintf("dibs_%08x", crc32.ChecksumIEEE([]byte(s.schema)))
}

// Notify implements store.Notifier.
func (s *Store) Notify(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, "NOTIFY "+s.channel())
	return explain(err)
}

const relistenAfter = time.Second

// Listen implements store.Notifier, on a connection beyond the pool's.
func (s *Store) Listen(ctx context.Context, wake func()) {
	for !s.pooler {
		s.listen(ctx, wake)
		select {
		case <-ctx.Done():
			return
		case <-time.After(relistenAfter):
		}
	}
}

func (s *Store) listen(ctx context.Context, wake func()) {
	pooled, err := s.pool.Acquire(ctx)
	if err != nil {
		return
	}
	c := pooled.Hijack()
	defer c.Close(ctx)
	for _, err = c.Exec(ctx, "LISTEN "+s.channel()); err == nil; _, err = c.WaitForNotification(ctx) {
		wake() // the first time for the hints that were missed
	}
}
