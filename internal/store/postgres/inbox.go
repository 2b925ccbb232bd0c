package postgres

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs/internal/store"
)

// Following is a transaction's access to the attached table and its inbox.
type Following struct{ t *tx }

// In returns the access of an edit of this package's Store.
func In(e *store.Edit) Following { return Following{e.Tx.(*tx)} }

// seeAll makes a policy that would hide rows an error. A plan that has a scan in reserve is not worth compiling.
const seeAll = "SELECT set_config('row_security', 'off', true), set_config('jit', 'off', true)"

// unhurried lifts the limits that suit short statements.
const unhurried = `SELECT set_config('enable_seqscan', 'on', true), set_config('statement_timeout', '0', true),
	set_config('idle_in_transaction_session_timeout', '0', true)`

// Marked is what Take found.
type Marked struct {
	Names     map[string][]string // all that each marked owner has now, maybe none
	Truncated bool                // the table was emptied at some time
	More      bool                // the inbox may hold more
}

// Take removes the oldest marks and reads their rows. It is one statement, and so sees one state: a name that passed
// from one row to another is never missing from both.
func (f Following) Take(s Source) (Marked, error) {
	f.t.queue(seeAll)
	query := fmt.Sprintf(`WITH marks AS (
			DELETE FROM dibs_inbox WHERE seq = ANY(ARRAY(SELECT seq FROM dibs_inbox ORDER BY seq LIMIT %[1]d)) RETURNING old_id, new_id
		), ids AS (SELECT unnest(ARRAY[old_id, new_id]) AS id FROM marks)
		SELECT true, old_id COLLATE "C", convert_to(new_id, 'SQL_ASCII') FROM marks
		UNION ALL SELECT false, * FROM (
			%[2]s WHERE r.%[3]s = ANY(ARRAY(SELECT id::%[4]s FROM ids WHERE id <> '%[5]s'))
			UNION ALL %[2]s WHERE EXISTS (SELECT FROM ids WHERE id = '%[5]s') AND %[6]s = '%[5]s'
		) found`, MaxPending, s.selectRows(), quote(s.IDColumn), s.idType, NoID, s.ownerOf("r"))
	m, found, marks := Marked{Names: map[string][]string{}}, map[string][]string{}, 0
	var isMark bool
	var first, second []byte
	err := f.t.each(query, nil, []any{&isMark, &first, &second}, func() error {
		if !isMark {
			found[string(first)] = append(found[string(first)], nameOf(second))
			return nil
		}
		marks++
		m.Truncated = m.Truncated || first == nil && second == nil
		m.Names[string(first)], m.Names[string(second)] = nil, nil
		return nil
	})
	delete(m.Names, "")
	// An id that ignores case also finds rows that nobody marked, and they may be only some of their owner's.
	for owner := range m.Names {
		m.Names[owner] = found[owner]
	}
	m.More = marks >= MaxPending
	return m, err
}

// Mark has the rows of these owners read again.
func (f Following) Mark(owners []string) {
	f.t.queue("INSERT INTO dibs_inbox (new_id) SELECT unnest($1::text[])", owners)
}

// Confirm stores the stamp up to which no change was missed. The zero Stamp calls for a backfill.
func (f Following) Confirm(s Stamp) { f.t.queue("UPDATE dibs_attachment SET stamp = $1", s.encode()) }

// Appoint gives the passes over the table to a worker, for a while. Worker zero is nobody.
func (f Following) Appoint(worker int64, term time.Duration) {
	f.t.queue(appoint, worker, term.Seconds())
}

const appoint = "UPDATE dibs_attachment SET worker = $1, worker_until = clock_timestamp() + make_interval(secs => $2)"

// Extend lets a worker's term run from now, and reports whether the work is still that worker's.
func (s *Store) Extend(ctx context.Context, worker int64, term time.Duration) (still bool, err error) {
	err = s.with(ctx, func(c *pgx.Conn) error {
		tag, err := c.Exec(ctx, appoint+" WHERE worker = $1", worker, term.Seconds())
		still = tag.RowsAffected() > 0
		return err
	})
	return still, err
}

// ClearInbox drops the marks that a backfill which is about to start makes needless, unless another worker has taken
// over.
func (s *Store) ClearInbox(ctx context.Context, worker int64) error {
	return s.transactAs(ctx, []string{beginWrite[0], unhurried}, func(t *tx) error {
		t.queue("DELETE FROM dibs_inbox WHERE (SELECT worker = $1 AND stamp = '' FROM dibs_attachment)", worker)
		return nil
	})
}

// Missers returns the open transactions that failed to record a change.
func (s *Store) Missers(ctx context.Context) (transactions []string, err error) {
	err = s.with(ctx, func(c *pgx.Conn) error {
		return c.QueryRow(ctx, `SELECT ARRAY(SELECT virtualtransaction FROM pg_locks
			WHERE locktype = 'advisory' AND classid = 0 AND objid = $1 AND objsubid = 1
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`, missedLock).Scan(&transactions)
	})
	return transactions, err
}

// MarkPartitions marks every row of the partitions that are new, and returns the confirmed stamp with them in it.
func (s *Store) MarkPartitions(ctx context.Context, a Attachment) (Stamp, error) {
	stamp := a.Confirmed
	stamp.Tables = maps.Clone(stamp.Tables)
	return stamp, s.transactAs(ctx, []string{beginWrite[0], unhurried, seeAll}, func(t *tx) error {
		for oid, name := range a.partitions {
			if _, known := stamp.Tables[oid]; !known {
				stamp.Tables[oid] = a.Current.Tables[oid]
				t.queue("INSERT INTO dibs_inbox (new_id) SELECT " + a.Source.ownerOf("r") + " FROM ONLY " + name + " r")
			}
		}
		return nil
	})
}

// ViewWith is View, with a source in the same state. Its lock comes before the snapshot too: TRUNCATE ignores snapshots.
func (s *Store) ViewWith(ctx context.Context, source Source, fn func(store.View, Following) error) error {
	return s.transactAs(ctx, []string{
		"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
		"LOCK " + source.Table + ", dibs_meta, dibs_names IN ACCESS SHARE MODE", unhurried, seeAll,
	}, func(t *tx) error {
		if err := t.readMeta(); err != nil {
			return err
		}
		return fn(t, Following{t})
	})
}

// Rows calls fn with every row of the source. A NULL name is empty. The strings are fn's to keep.
func (f Following) Rows(s Source, fn func(owner, name string) error) error {
	return f.t.scan(s.selectRows(), func(values [][]byte) error { return fn(string(values[0]), nameOf(values[1])) })
}

// Peek returns the owners in the inbox. The empty owner stands for TRUNCATE.
func (f Following) Peek() (map[string]bool, error) {
	owners := map[string]bool{}
	return owners, f.t.scan("SELECT coalesce(old_id, new_id), coalesce(new_id, old_id) FROM dibs_inbox", func(values [][]byte) error {
		owners[string(values[0])], owners[string(values[1])] = true, true
		return nil
	})
}
