// Package job runs the work that takes many transactions. One process at a time has a job, by a lease that it renews.
// Each of its transactions checks a fencing token, so that a process which was stopped for too long cannot go on.
package job

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// Term is how long after its last transaction a job counts as running.
	Term = 4 * time.Second
	// turn is how long a job goes on adding work to one transaction, while claims wait.
	turn = 200 * time.Millisecond
	// pause is the gap after a transaction, in which another process can take SQLite's write lock.
	pause = 2500 * time.Microsecond
	// timeout bounds one transaction.
	timeout = 5 * time.Minute

	prefix = "job/"
)

var (
	// ErrBusy says that another process has the job.
	ErrBusy = errors.New("another process is doing the same work")
	// ErrSuperseded says that the job was lost to another process.
	ErrSuperseded = errors.New("this process was stopped for too long, or the database was restored, and the work is no longer its own")
	// ErrRekeyed ends a job whose keys have lost their meaning.
	ErrRekeyed = errors.New("the space's rules were changed, or the space dropped, meanwhile")
)

// Options are what every job takes.
type Options struct {
	TempDir  string                                // takes what is sorted; empty means the system's
	Progress func(stage string, done, total int64) // may be nil; a total of zero is unknown
	Report   func(Finding)                         // may be nil; never called within a write transaction
}

// Tell calls Progress, if there is one.
func (o Options) Tell(stage string, done, total int64) {
	if o.Progress != nil {
		o.Progress(stage, done, total)
	}
}

// Found calls Report, if there is one.
func (o Options) Found(f Finding) {
	if o.Report != nil {
		o.Report(f)
	}
}

// Finding is something that a job's operator should hear of.
type Finding struct {
	Kind    string
	Key     string // as stored
	Members []ledger.Member
	Detail  string
	Line    int64 // of an imported file
}

// Job is a process's hold on some work.
type Job struct {
	DB *txn.DB

	record   string
	token    int64
	expected atomic.Int64
}

type lease struct {
	Token    int64
	Until    ledger.Time
	Expected int64 `json:",omitempty"` // rows that the job is yet to add
}

// live also sees through a lease from before the clock went back.
func (l lease) live(now ledger.Time) bool { return now < l.Until && l.Until < now.Add(time.Minute) }

// Run calls fn as the only process with the job of that name. It waits for another's up to patience, and is then
// ErrBusy. Fn's context ends if the job is lost.
func Run(ctx context.Context, db *txn.DB, name string, patience time.Duration, fn func(context.Context, *Job) error) error {
	j := &Job{DB: db, record: prefix + name, token: store.NewToken()}
	deadline := time.Now().Add(patience)
	err := j.take(ctx)
	for errors.Is(err, ErrBusy) && time.Now().Before(deadline) {
		if err = txn.Sleep(ctx, Term/40); err == nil {
			err = j.take(ctx)
		}
	}
	if err != nil {
		return err
	}
	defer j.release(ctx)

	running, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)
	renewing.Go(func() {
		for txn.Sleep(running, Term/4) == nil {
			if _, err := db.Try(running, j.renew); errors.Is(err, ErrSuperseded) {
				stop(err)
			}
		}
	})
	if err = fn(running, j); err != nil && errors.Is(context.Cause(running), ErrSuperseded) {
		return ErrSuperseded
	}
	return err
}

func (j *Job) take(ctx context.Context) error {
	_, err := j.DB.Try(ctx, func(t *txn.Txn) error {
		var l lease
		if err := t.JSON(j.record, &l); err != nil {
			return err
		}
		if l.live(t.Meta.Now) {
			return ErrBusy
		}
		t.SetJSON(j.record, lease{Token: j.token, Until: t.Meta.Now.Add(Term)})
		return nil
	})
	return err
}

func (j *Job) renew(t *txn.Txn) error {
	var l lease
	if err := t.JSON(j.record, &l); err != nil {
		return err
	}
	if l.Token != j.token {
		return ErrSuperseded
	}
	t.SetJSON(j.record, lease{j.token, t.Meta.Now.Add(Term), j.expected.Load()})
	return nil
}

// release spares the next process the wait for the lease's end.
func (j *Job) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Term/2)
	defer cancel()
	_, _ = j.DB.Try(ctx, func(t *txn.Txn) error {
		err := j.renew(t)
		if err == nil {
			t.SetRecord(j.record, nil)
		}
		return err
	})
}

// Expect announces how many rows the job is yet to add, so that filters grow once and not many times.
func (j *Job) Expect(rows int64) { j.expected.Store(rows) }

// Update runs the job's next transaction, and then lets other writers in. Fn may be run again.
func (j *Job) Update(ctx context.Context, fn func(*txn.Txn) error) (store.Meta, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer time.Sleep(pause)
	return j.DB.Update(ctx, func(t *txn.Txn) error {
		if err := j.renew(t); err != nil {
			return err
		}
		return fn(t)
	})
}

// Survey is what the jobs' leases say at one moment.
type Survey struct {
	Running  map[string]bool // by name
	Expected int64           // rows that they are yet to add
	Dead     []store.Range   // the leases that lapsed long ago
}

// Look reads the leases. It needs a view, or the lock.
func Look(t *txn.Txn) (Survey, error) {
	s := Survey{Running: map[string]bool{}}
	r, err := t.Reader()
	if err != nil {
		return s, err
	}
	records, err := r.Records(store.Prefix(prefix), 0)
	for _, record := range records {
		var l lease
		if err := txn.Decode(record.Name, record.Value, &l); err != nil {
			return s, err
		}
		if l.live(t.Meta.Now) {
			s.Running[record.Name[len(prefix):]] = true
			s.Expected += l.Expected
		} else if l.Until < t.Meta.Now.Add(-txn.LogAge) {
			s.Dead = append(s.Dead, store.Range{From: record.Name, To: record.Name + "\x00"})
		}
	}
	return s, err
}
