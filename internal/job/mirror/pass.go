package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// jobName is the one job under which tables are attached, detached and read whole.
	jobName = "attach"
	// pause is the time between two looks at something that another process has to finish.
	pause = 50 * time.Millisecond
	// lockPatience is how long to try for a moment in which no transaction uses the application's table.
	lockPatience = time.Minute
)

// errOvertaken ends a pass whose table has changed under it.
var errOvertaken = errors.New("the attached table was changed meanwhile")

// Summary counts what a pass over a table found.
type Summary struct {
	Rows       int64
	Skipped    int64 // rows without a name
	Added      int64
	Removed    int64
	Collisions int64 // keys that a row shares with another owner
}

// worker is the process that has the job.
type worker struct {
	*Mirror
	job.Options
	job *job.Job

	doubted map[int]bool // the tables to compare even if nothing is due
	read    map[store.Target]Summary
	kept    int64 // names that became claims
}

func (m *Mirror) newWorker(o job.Options) *worker {
	return &worker{Mirror: m, Options: o, doubted: map[int]bool{}, read: map[store.Target]Summary{}}
}

// run calls fn once it has the job. It stops waiting for it when needed, which may be nil, says so.
func (w *worker) run(ctx context.Context, needed func(state) bool, fn func(context.Context) error) error {
	for {
		if needed != nil {
			if s, err := w.look(ctx); err != nil || !needed(s) {
				return err
			}
		}
		err := job.Run(ctx, w.db, jobName, 0, func(ctx context.Context, j *job.Job) error {
			w.job = j
			return fn(ctx)
		})
		if !errors.Is(err, job.ErrBusy) && !errors.Is(err, job.ErrSuperseded) {
			return err
		}
		if err := txn.Sleep(ctx, 2*pause); err != nil {
			return err
		}
	}
}

// finishPasses returns once no pass is due, through this process or another.
func (m *Mirror) finishPasses(ctx context.Context, o job.Options) (*worker, error) {
	w := m.newWorker(o)
	return w, w.run(ctx, state.passDue, w.finish)
}

// update runs the job's next transaction, as often as it takes to get the locks.
func (w *worker) update(ctx context.Context, fn func(*txn.Txn, store.Inbox, state) error) error {
	for deadline := time.Now().Add(lockPatience); ; {
		_, err := w.job.Update(ctx, func(t *txn.Txn) error {
			in, s, err := lookIn(t)
			if err != nil {
				return err
			}
			return fn(t, in, s)
		})
		if !errors.Is(err, store.ErrLocked) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("for %v there was always an open transaction on the table: try again when it has ended", lockPatience)
		}
		if err := txn.Sleep(ctx, 10*pause); err != nil {
			return err
		}
	}
}

// finish does all the work that is due, and drains the inbox. It passes over tables that cannot be trusted. A pass that
// fails is reported last, since other spaces may be waiting for theirs.
func (w *worker) finish(ctx context.Context) error {
	var failure error
	failed := map[int]bool{}
	for drained := false; ; {
		s, err := w.look(ctx)
		due := slices.IndexFunc(s.Tables, func(a store.Attachment) bool {
			return !a.Leaving && a.Broken == nil && !failed[a.Number] && (a.Due != store.Nothing || w.doubted[a.Number])
		})
		switch {
		case err != nil:
		case due >= 0:
			number := s.Tables[due].Number
			drained, err = false, w.pass(ctx, number)
			if err != nil && !overtaken(err) && !errors.Is(err, job.ErrSuperseded) {
				failed[number], failure, err = true, cmp.Or(failure, err), nil
			}
		case s.leaving():
			err = w.keepAsClaims(ctx)
		case drained:
			return failure
		default:
			drained, err = true, w.drainAll(ctx)
		}
		if err != nil && !overtaken(err) {
			return err
		}
	}
}

// overtaken reports whether work should be started again.
func overtaken(err error) bool {
	return errors.Is(err, errOvertaken) || errors.Is(err, job.ErrRekeyed) || errors.Is(err, store.ErrRewritten)
}

// drainAll goes on past tables that are not current, since no other process can be backfilling them.
func (w *worker) drainAll(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		err = w.update(ctx, func(t *txn.Txn, in store.Inbox, s state) error {
			d, err := drain(t, in, s)
			more = d.More
			return err
		})
	}
	return err
}

// pass does the work that is due on one table, and confirms the stamp from before it.
func (w *worker) pass(ctx context.Context, number int) error {
	var a store.Attachment
	err := w.update(ctx, func(t *txn.Txn, in store.Inbox, s state) (err error) {
		if s.table(number) == nil || s.table(number).Broken != nil {
			return errOvertaken
		}
		if err := in.Repair(s.table(number).Source); err != nil {
			return err
		}
		if _, s, err = lookIn(t); err != nil {
			return err
		}
		if a = *s.table(number); a.Due != store.Backfill {
			return nil
		}
		a.Confirmed = fmt.Sprint("backfill ", store.NewToken())
		return in.Confirm(number, a.Confirmed)
	})
	if err != nil {
		return err
	}
	stamp := a.Current
	switch a.Due {
	case store.Backfill:
		err = w.backfill(ctx, a)
	case store.Partitions:
		if stamp, err = w.feed.RecheckNew(ctx, number); err != nil && ctx.Err() == nil {
			stamp, err = "", nil // a partition may be closed to dibs, and open through its table
		} else if err == nil {
			err = w.drainAll(ctx) // a look may have counted the marks before these, and yet read the confirmed stamp
		}
	default:
		err = w.reconcile(ctx, a)
	}
	if err != nil {
		return err
	}
	if a.Due != store.Partitions {
		delete(w.doubted, number)
	}
	return w.update(ctx, func(_ *txn.Txn, in store.Inbox, s state) error {
		if now := s.table(number); now == nil || now.Confirmed != a.Confirmed {
			return errOvertaken
		}
		return in.Confirm(number, stamp)
	})
}

// differences compares a table with the names. It calls fn with each key's rows to add, and then with those to remove,
// as Left.
func (w *worker) differences(ctx context.Context, a store.Attachment, fn func(key string, m ledger.Member) error) (*catalog.Space, error) {
	c := comparison{sorted: job.NewSorter(w.TempDir)}
	defer c.sorted.Close()
	err := w.db.View(ctx, func(t *txn.Txn) error {
		in, s, err := lookIn(t)
		if now := s.table(a.Number); err != nil || now == nil || now.Broken != nil {
			return cmp.Or(err, errOvertaken)
		}
		return c.read(t, in, s, []*store.Attachment{s.table(a.Number)}, w.Options)
	})
	if err != nil {
		return nil, err
	}
	sum := Summary{Rows: c.rows, Skipped: c.skipped}
	err = c.each(func(t *tally) error {
		if sharers, _ := t.sharers(); sharers != nil {
			sum.Collisions++
		}
		for _, m := range t.missing() {
			sum.Added++
			if err := fn(t.key, m); err != nil {
				return err
			}
		}
		for _, m := range t.extra() {
			sum.Removed++
			m.Role = ledger.Left
			if err := fn(t.key, m); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	w.read[a.Target] = sum
	return c.space, err
}

// backfill makes the names those of one state of the table. The marks of all later changes wait for it, deferred if
// another space's drain has met them.
func (w *worker) backfill(ctx context.Context, a store.Attachment) error {
	if err := w.feed.Clear(ctx, a.Number, a.Confirmed); err != nil {
		return err
	}
	// A drain may have read those marks before they went. The comparison must see the names that it stores.
	if _, err := w.job.Update(ctx, func(*txn.Txn) error { return nil }); err != nil {
		return err
	}
	changes := job.NewSorter(w.TempDir)
	defer changes.Close()
	var room []byte
	space, err := w.differences(ctx, a, func(key string, m ledger.Member) error {
		room = append(room[:0], key...)
		return changes.Add(room, ledger.Entry{Member: m}, 0)
	})
	if err != nil {
		return err
	}
	var done int64
	w.Tell("storing names", done, changes.Len())
	err = job.Load(ctx, w.job, changes, func(t *txn.Txn, c job.Chunk, rows []txn.Change) (int, error) {
		if t.Catalog.SpaceOf(space.ID) == nil {
			return 0, job.ErrRekeyed
		}
		for i, g := range c.Groups {
			var fix correction
			for _, e := range c.Entries[g.From:g.To] {
				if e.Role == ledger.Left {
					fix.drop = append(fix.drop, attached(e.Member))
				} else {
					fix.keep = append(fix.keep, e.Member)
				}
			}
			rows[i].New = settle(t, rows[i].Old, fix)
		}
		return len(c.Entries), nil
	}, func(n int) error {
		done += int64(n)
		w.Tell("storing names", done, changes.Len())
		return nil
	})
	if err != nil {
		return err
	}
	return w.replayDeferred(ctx, a)
}

// replayDeferred ends a backfill. A deferred mark holds up no answer, since its new name was stored, but the backfill may
// have removed that name again.
func (w *worker) replayDeferred(ctx context.Context, a store.Attachment) (err error) {
	for more := true; more && err == nil; {
		err = w.update(ctx, func(t *txn.Txn, in store.Inbox, s state) error {
			now := s.table(a.Number)
			if now == nil || now.Confirmed != a.Confirmed {
				return errOvertaken
			}
			if more = s.Deferred; !more {
				return nil
			}
			now.Due = store.Nothing
			d, err := drain(t, in, s)
			if more = d.More; !current(*now) || d.Unread[a.Number] != nil {
				return cmp.Or(err, errOvertaken)
			}
			return err
		})
	}
	return err
}

// reconcile runs beside the drains, so it stores nothing of its own state of the table: it has the rows that differed
// read again.
func (w *worker) reconcile(ctx context.Context, a store.Attachment) error {
	if err := w.drainAll(ctx); err != nil {
		return err
	}
	var rows []store.TableRow
	flush := func() error {
		err := w.update(ctx, func(_ *txn.Txn, in store.Inbox, _ state) error { return in.Recheck(a.Number, rows) })
		if rows = rows[:0]; err != nil {
			return err
		}
		return w.drainAll(ctx)
	}
	_, err := w.differences(ctx, a, func(key string, m ledger.Member) error {
		row := store.TableRow{ID: strings.TrimPrefix(m.Owner, a.Prefix), Name: m.Name}
		if a.ScopeColumn != "" {
			row.Scope = scopeOf(key)
		}
		if rows = append(rows, row); len(rows) < store.MaxMarks/5 {
			return nil
		}
		return flush()
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return flush()
}
