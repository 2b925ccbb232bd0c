package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dibs/dibs/internal/store"
)

// A mark's tx is the id of the transaction that made it, or -1 once it is deferred. The one row with tx and seq 0 is a
// sentinel, which shows whether anybody has emptied or restored the inbox.
const addSentinel = `INSERT INTO dibs_inbox (seq, tx, number) OVERRIDING SYSTEM VALUE
	SELECT 0, 0, 0 WHERE NOT EXISTS (SELECT FROM dibs_inbox WHERE tx = 0);`

// transactions gives those that have ended, and those known to have no marks left. Only the rest are looked for, so
// marks that are dead or not yet committed cost nothing.
//
// What is known is kept in the server's session. That is safe to lose, and safe to share through a pooler. A node's own
// memory would outlive a crash or a failover, after which ids are used again.
const transactions = `(SELECT setting, coalesce(nullif(current_setting(setting, true), ''), '{}')::int8multirange AS drained,
		int8multirange(int8range(1, pg_snapshot_xmax(s)::text::bigint)) - (
			SELECT coalesce(range_agg(int8range(x::text::bigint, x::text::bigint, '[]')), '{}')
			FROM (SELECT pg_snapshot_xip(s) UNION ALL SELECT pg_current_xact_id_if_assigned()) open (x) WHERE x IS NOT NULL) AS ended
	FROM pg_current_snapshot() s, concat('dibs.drained_', 'dibs_inbox'::regclass::oid) setting OFFSET 0) known`

var (
	waitingQuery = fmt.Sprintf(`SELECT n, EXISTS (SELECT FROM dibs_inbox WHERE tx = -1),
			set_config(setting, (drained + ended * int8multirange(int8range(1, first)))::text, false)
		FROM %s, LATERAL (SELECT count(*) AS n, min(tx) AS first FROM (SELECT tx FROM unnest(ended - drained) gap, LATERAL (
			SELECT tx FROM dibs_inbox WHERE tx >= lower(gap) AND tx < upper(gap) ORDER BY tx LIMIT %[2]d) m LIMIT %[2]d) m) found`,
		transactions, store.MaxMarks)

	// Both leave out the deferred marks of tables that are not in $1. The first is in no order, and so of use only if it
	// brings all that there are.
	selectMarks = "SELECT ctid, seq, number, " + asBytes("old_") + ", " + asBytes("new_") +
		" FROM dibs_inbox WHERE (tx > 0 OR number = ANY($1)) AND "
	fewMarksQuery = fmt.Sprintf(`SELECT m.* FROM %s, unnest(ended - drained + '{[-1,0)}') gap,
		LATERAL (%s tx >= lower(gap) AND tx < upper(gap) LIMIT %[3]d) m LIMIT %[3]d`, transactions, selectMarks, store.MaxMarks)
	oldestMarksQuery = fmt.Sprint(selectMarks, "seq > 0 ORDER BY seq LIMIT ", store.MaxMarks)
)

var errNotGiven = errors.New("it cannot be trusted")

type storedMark struct {
	store.Mark
	place pgtype.TID
	seq   int64
}

func (t *tx) Take(tables []store.Source) (b store.Batch, err error) {
	b.Unread = map[int]error{}
	readable := map[int]source{}
	for _, s := range tables {
		readable[s.Number] = source(s)
	}
	// Deferred marks that must stay could fill the batch, so each table that fails has it chosen anew.
	var marks []storedMark
	for tried := -1; tried != len(readable); {
		tried, b.Rows = len(readable), map[int][]store.TableRow{}
		if marks, err = t.oldestMarks(slices.Collect(maps.Keys(readable))); err != nil {
			return b, err
		}
		for number, s := range readable {
			b.Rows[number], err = t.rowsOf(s, marks)
			if code(err) != "" {
				b.Unread[number] = err
				delete(readable, number)
			} else if err != nil {
				return b, err
			}
		}
	}
	var taken, kept []pgtype.TID
	for _, m := range marks {
		b.Marks = append(b.Marks, m.Mark)
		if _, read := readable[m.Number]; read {
			taken = append(taken, m.place)
		} else {
			kept, b.Unread[m.Number] = append(kept, m.place), cmp.Or(b.Unread[m.Number], errNotGiven)
		}
	}
	t.queue("DELETE FROM dibs_inbox WHERE ctid = ANY($1)", taken)
	if len(kept) > 0 {
		// Somebody may have run the SQL of a dry run, and attach the table only later.
		t.queue("DELETE FROM dibs_inbox WHERE ctid = ANY($1) AND number NOT IN (SELECT number FROM dibs_attachment)", kept)
		// Clear may be deleting them, and to wait for it would hold up every write.
		t.queue("UPDATE dibs_inbox SET tx = -1 WHERE ctid = ANY(ARRAY(SELECT ctid FROM dibs_inbox WHERE ctid = ANY($1) FOR UPDATE SKIP LOCKED))", kept)
	}
	b.More = len(marks) == store.MaxMarks
	return b, nil
}

func (t *tx) oldestMarks(readable []int) (marks []storedMark, err error) {
	marks, err = t.marks(fewMarksQuery, readable)
	if len(marks) == store.MaxMarks {
		marks, err = t.marks(oldestMarksQuery, readable)
	}
	slices.SortFunc(marks, func(a, b storedMark) int { return cmp.Compare(a.seq, b.seq) })
	return marks, err
}

func (t *tx) marks(query string, readable []int) (marks []storedMark, err error) {
	var m storedMark
	var v [6][]byte
	err = t.each(query, []any{readable}, []any{&m.place, &m.seq, &m.Number, &v[0], &v[1], &v[2], &v[3], &v[4], &v[5]}, func() error {
		m.Old, m.New = tableRow(v[:3]), tableRow(v[3:])
		marks = append(marks, m)
		return nil
	})
	return marks, err
}

// rowsOf reads the rows whose ids have given up a name. The savepoint lets the read fail, and then drops its lock. The
// application's search path may be needed for the operator that the id's index serves.
func (t *tx) rowsOf(s source, marks []storedMark) (rows []store.TableRow, err error) {
	ids := map[string]bool{}
	for _, m := range marks {
		if m.Number == s.Number && m.Old.Name != "" {
			ids[m.Old.ID] = true
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	if err := t.script("SAVEPOINT reading; SET LOCAL lock_timeout = '10ms'"); err != nil {
		return nil, err
	}
	var v [3][]byte
	t.queue(usePath, t.store.searchPath)
	err = t.each("SELECT "+asBytes("")+" FROM ("+s.selectByID()+") found", []any{slices.Collect(maps.Keys(ids))}, []any{&v[0], &v[1], &v[2]}, func() error {
		if row := tableRow(v[:]); ids[row.ID] {
			rows = append(rows, row)
		}
		return nil
	})
	return rows, cmp.Or(t.script("ROLLBACK TO reading; RELEASE reading"), err)
}

// recheck makes a mark of each row of a query, for the table in $1.
func recheck(rows string) string {
	return `INSERT INTO dibs_inbox (number, old_id, old_scope, old_name, new_id, new_scope, new_name)
		SELECT $1, r.*, r.* FROM (` + rows + `) r (id, scope, name) WHERE name IS NOT NULL`
}

func (t *tx) Recheck(number int, rows []store.TableRow) error {
	var ids, scopes, names []string
	for _, row := range rows {
		ids, scopes, names = append(ids, row.ID), append(scopes, row.Scope), append(names, row.Name)
	}
	t.queue(recheck("SELECT * FROM unnest($2::text[], $3::text[], $4::text[])"), number, ids, scopes, names)
	return nil
}

func (t *tx) Confirm(number int, stamp string) error {
	t.queue("UPDATE dibs_attachment SET stamp = $2 WHERE number = $1", number, stamp)
	return nil
}

// TableRows checks the files once it has the lock: TRUNCATE and ALTER TABLE leave older snapshots an empty table.
func (t *tx) TableRows(s store.Source, fn func(store.TableRow) error) error {
	var rewritten bool
	t.queue("LOCK " + s.Table + " IN ACCESS SHARE MODE")
	err := t.get(`SELECT EXISTS (SELECT FROM pg_class WHERE relfilenode <> pg_relation_filenode(oid)
		AND oid = ANY(ARRAY(SELECT relid FROM pg_partition_tree(to_regclass($1))) || to_regclass($1)))`, []any{s.Table}, &rewritten)
	if err != nil {
		return err
	}
	if rewritten {
		return store.ErrRewritten
	}
	query := "SELECT " + asBytes("") + " FROM (" + source(s).selectRows(s.Table) + ") found"
	return t.scan(query, func(v [][]byte) error { return fn(tableRow(v)) })
}

func (t *tx) Peek(fn func(store.Mark)) error {
	var number int
	var v [6][]byte
	return t.stream("SELECT number, "+asBytes("old_")+", "+asBytes("new_")+" FROM dibs_inbox WHERE seq > 0", nil,
		[]any{&number, &v[0], &v[1], &v[2], &v[3], &v[4], &v[5]}, func() error {
			fn(store.Mark{Number: number, Old: tableRow(v[:3]), New: tableRow(v[3:])})
			return nil
		})
}

// Clear implements store.Feed.
func (s *Store) Clear(ctx context.Context, number int, stamp string) error {
	var open []string // nil until the first look; transactions that miss later have moved the counter again
	for first := true; first || len(open) > 0; first = false {
		if !first {
			time.Sleep(50 * time.Millisecond)
		}
		err := s.briefly(ctx, func(t *tx) {
			t.queueEach(`SELECT ARRAY(SELECT virtualtransaction FROM pg_locks
				WHERE locktype = 'advisory' AND classid = 0 AND objid = $1 AND objsubid = 1 AND ($2 OR virtualtransaction = ANY($3))
					AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`,
				[]any{missedLock, first, slices.Clone(open)}, []any{&open}, func() error { return nil })
		})
		if err != nil {
			return err
		}
	}
	return s.transact(ctx, func(t *tx) error {
		t.queue(noTimeouts)
		t.queue("DELETE FROM dibs_inbox WHERE seq > 0 AND number = $1 AND (SELECT stamp = $2 FROM dibs_attachment WHERE number = $1)", number, stamp)
		return nil
	})
}

// RecheckNew implements store.Feed.
func (s *Store) RecheckNew(ctx context.Context, number int) (stamp string, err error) {
	err = s.transact(ctx, func(t *tx) error {
		t.queue(noTimeouts)
		a, err := t.attachment(number)
		for _, partition := range a.triggers {
			if _, known := a.confirmed.Tables[partition.OID]; !known && a.Due == store.Partitions {
				a.confirmed.Tables[partition.OID] = a.current.Tables[partition.OID]
				t.queue(recheck(source(a.Source).selectRows("ONLY "+partition.Table)), number)
			}
		}
		stamp = a.confirmed.encode()
		return err
	})
	return stamp, err
}
