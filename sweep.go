package dibs

import (
	"context"
	"time"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/rekey"
	"github.com/dibs/dibs/internal/store"
)

const (
	sweepPeriod = time.Minute
	sweepBatch  = 2000
)

// sweepEvery removes lapsed rows, old log entries, and what a killed change of rules left. No answer depends on it.
func (r *Registry) sweepEvery(ctx context.Context, period time.Duration) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if err := r.sweep(ctx); err != nil && ctx.Err() == nil {
				r.config.Logger.Warn("cannot sweep lapsed names", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (r *Registry) sweep(ctx context.Context) error {
	// Looking first keeps an idle database's log from growing.
	more := false
	lookCtx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := r.store.Write(lookCtx, func(tx store.Tx) error {
		rows, err := lapsed(tx, 1)
		if more = len(rows) > 0 || abandoned(tx.Meta()); err != nil {
			return err
		}
		return store.TrimLog(tx)
	})
	for err == nil && more {
		_, err = bulk.Update(ctx, r.store, func(e *store.Edit) error {
			if abandoned(e.State) {
				return rekey.Tidy(e)
			}
			rows, err := lapsed(e.Tx, sweepBatch)
			if err != nil {
				return err
			}
			more = len(rows) == sweepBatch
			changes := make([]store.Change, len(rows))
			for i, row := range rows {
				changes[i] = store.Change{Old: row, New: ledger.Row{Key: row.Key}}
			}
			return e.Save(changes, false)
		})
	}
	return err
}

func lapsed(tx store.Tx, limit int) ([]ledger.Row, error) {
	meta := tx.Meta()
	if meta.InBulk() {
		return nil, nil
	}
	return tx.Lapsed(meta.Now.Add(-ledger.RepeatWindow), limit)
}

func abandoned(meta store.Meta) bool { return meta.RekeyToken != 0 && !meta.InBulk() }
