package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"
)

// MaxPending is the most marks that Attachment counts, and that Take takes.
const MaxPending = 5000

// ErrUntrusted says that the triggers may not be recording the table's changes. Only a person can put that right.
var ErrUntrusted = errors.New("dibs cannot follow the attached table")

func untrusted(format string, args ...any) error {
	return fmt.Errorf("%w: %s; run `dibs attach` again, or `dibs detach`", ErrUntrusted, fmt.Sprintf(format, args...))
}

// Attachment is the state of the following, at one moment.
type Attachment struct {
	Asked   Target // the names at the time of attaching
	Source  Source // the names now; empty if the triggers are gone
	Broken  error  // nil, or an ErrUntrusted
	Pending int    // marks in the inbox, up to MaxPending
	Worker  int64  // the token of whoever backfills, if that process lives

	// Confirmed is the stamp from before the last pass over the table, and zero while a backfill is due.
	Confirmed, Current Stamp

	partitions map[uint32]string // names by oid
	reenable   string            // SQL for the triggers that do not fire always
}

// Stamp is what the catalogue says of the triggers and their tables. While it stays the same, every change was recorded.
type Stamp struct {
	// Recorder is the function, dibs's tables, and the count of missed changes. It has the xmin of the function
	// and the counter, since a right that was revoked for a while may have kept a miss from being counted, and
	// the inbox's file, since its TRUNCATE loses marks.
	Recorder string
	Tables   map[uint32]TableStamp // the table and its partitions, by oid
	Doubted  bool                  // somebody has asked for a comparison
}

// TableStamp is the part of a Stamp for one table or partition.
type TableStamp struct {
	Triggers string // oid:xmin:tgenabled of each, so that one which was disabled for a while shows
	File     uint32 // of a partition, whose own TRUNCATE fires no trigger of the table's
}

func (s Stamp) encode() string {
	if s.Recorder == "" {
		return ""
	}
	text, _ := json.Marshal(s) // strings and numbers cannot fail
	return string(text)
}

// Due is the work that the triggers cannot do.
type Due int8

// The kinds of work, by urgency.
const (
	Nothing    Due = iota
	Reconcile      // rows may have gone unseen, or nothing at all has happened; no name is wrongly free
	Partitions     // new partitions may have brought rows
	Backfill       // any change may have been missed
)

// Due compares the stamps.
func (a Attachment) Due() Due {
	if a.Confirmed.Recorder != a.Current.Recorder {
		return Backfill
	}
	due := Nothing
	if a.Confirmed.Doubted || !maps.Equal(a.Confirmed.Tables, a.Current.Tables) {
		due = Reconcile
	}
	for oid, now := range a.Current.Tables {
		if then, known := a.Confirmed.Tables[oid]; !known {
			due = Partitions
		} else if then.Triggers != now.Triggers {
			return Backfill
		}
	}
	return due
}

// Attachment reads the state in one round trip. Where SERIALIZABLE is the default, reading the inbox at that level
// would put dibs in conflict with the application's transactions.
func (s *Store) Attachment(ctx context.Context) (a Attachment, err error) {
	err = s.transactAs(ctx, []string{"BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY"}, func(t *tx) error {
		a.queueRead(t)
		return nil
	})
	if errors.Is(err, errRestoring) {
		return Attachment{Broken: errIncomplete}, nil
	}
	return a, err
}

var errIncomplete = untrusted("dibs_inbox, dibs_missed or dibs_attachment is missing, as in the middle of a restore")

// A migration may build a new table or column and give it the old one's name, while the triggers stay with the old.
// A term that ends far ahead was set before the clock went back.
var attachmentQuery = fmt.Sprint(`SELECT a.table_name, a.name_column, a.id_column, a.stamp,
		CASE WHEN a.worker_until - clock_timestamp() BETWEEN '0' AND '1 minute' THEN a.worker ELSE 0 END,
		(SELECT count(*) FROM (SELECT FROM dibs_inbox ORDER BY seq LIMIT `, MaxPending, `) marks),
		concat_ws(':', p.oid, p.xmin, to_regclass('dibs_inbox')::oid, pg_relation_filenode(to_regclass('dibs_inbox')),
			q.oid, q.xmin, to_regclass('dibs_meta')::oid, (SELECT last_value + is_called::int FROM dibs_missed)),
		q.relnamespace::regnamespace::text,
		coalesce(has_sequence_privilege(p.proowner, q.oid, 'USAGE, UPDATE'), true),
		coalesce(c.oid, 0),
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attname IN (a.name_column::name, a.id_column::name))
	FROM dibs_attachment a JOIN pg_class q ON q.oid = to_regclass('dibs_missed')
	LEFT JOIN pg_proc p ON p.oid = to_regproc('dibs_record')
	LEFT JOIN pg_class c ON c.oid = to_regclass(a.table_name) AND c.relkind IN ('r', 'p')`)

const triggersQuery = `SELECT c.oid, ` + qualifiedName + `, c.relfilenode, ` + hasHiddenRows + `,
		t.tgname, t.tgparentid = 0, t.tgenabled::text, concat_ws(':', t.oid, t.xmin, t.tgenabled),
		CASE WHEN t.tgparentid = 0 AND t.tgname IN ('` + onInsert + `', '` + onDelete + `') THEN (
			SELECT ARRAY[attname::text, coalesce(` + idTypeOf + `, ''), CASE WHEN attgenerated = '' THEN ''
				ELSE (SELECT oid::text FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) END]
			FROM pg_depend u JOIN pg_attribute ON attrelid = u.refobjid AND attnum = u.refobjsubid JOIN pg_type y ON y.oid = atttypid
			WHERE u.classid = d.classid AND u.objid = t.oid AND u.refclassid = 'pg_class'::regclass LIMIT 1) END
	FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid JOIN pg_class c ON c.oid = t.tgrelid
	WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = to_regproc('dibs_record') AND d.classid = 'pg_trigger'::regclass
	ORDER BY t.tgname`

// trigger is a result of triggersQuery.
type trigger struct {
	tableOID, file             uint32
	table, name, firing, stamp string
	hiddenRows, original       bool     // a partition has copies of the originals
	column                     []string // name, idType, and the oid of the expression that generates it
}

// Attachment reads the state.
func (f Following) Attachment() (a Attachment, err error) {
	a.queueRead(f.t)
	err = f.t.flush()
	return a, err
}

// queueRead has a filled in when the transaction next sends its statements.
func (a *Attachment) queueRead(t *tx) {
	var found findings
	t.queue(attachmentQuery).QueryRow(func(row pgx.Row) error {
		var confirmed []byte
		err := row.Scan(&a.Asked.Table, &a.Asked.Column, &a.Asked.IDColumn, &confirmed, &a.Worker, &a.Pending,
			&a.Current.Recorder, &a.Source.schema, &found.counts, &found.namesake, &found.namesakeColumns)
		_ = json.Unmarshal(confirmed, &a.Confirmed) // without a stamp, a backfill is due
		return err
	})
	a.Current.Tables, a.partitions = map[uint32]TableStamp{}, map[uint32]string{}
	t.queue(triggersQuery).Query(func(rows pgx.Rows) error {
		var t trigger
		into := []any{&t.tableOID, &t.table, &t.file, &t.hiddenRows, &t.name, &t.original, &t.firing, &t.stamp, &t.column}
		_, err := pgx.ForEachRow(rows, into, func() error {
			if a.add(t); t.original {
				found.root = t.tableOID
				found.originals++
			}
			return nil
		})
		a.Current.Recorder += ":" + a.Source.schema + ":" + a.Source.IDColumn
		a.judge(found)
		return err
	})
}

// findings are what only judge needs of the catalogue.
type findings struct {
	root            uint32   // the table that has the triggers
	originals       int      // the triggers on it
	counts          bool     // the function may count a miss
	namesake        uint32   // the table that has the asked name now
	namesakeColumns []string // those of the asked names that it has
}

func (a *Attachment) judge(found findings) {
	switch {
	case found.originals != 4 || a.Source.Column == "" || a.Source.IDColumn == "":
		a.Broken = untrusted("the triggers on %s are gone, maybe with the table or a column", a.Asked.Table)
	case found.namesake != 0 && found.namesake != found.root:
		a.Broken = untrusted("another table has taken the name %s, and the triggers are on %s", a.Asked.Table, a.Source.Table)
	case !found.counts:
		a.Broken = untrusted("the owner of the function dibs_record may not use the sequence dibs_missed")
	}
	for _, column := range found.namesakeColumns {
		replaced := column == a.Asked.Column && column != a.Source.Column || column == a.Asked.IDColumn && column != a.Source.IDColumn
		if replaced && a.Broken == nil {
			a.Broken = untrusted("another column of %s has taken the name %s", a.Source.Table, quote(column))
		}
	}
}

func (a *Attachment) add(t trigger) {
	stamp := a.Current.Tables[t.tableOID]
	if t.column != nil {
		t.stamp += ":" + t.column[2] // SET EXPRESSION changes every row, and fires nothing
	}
	stamp.Triggers += t.stamp + " "
	if t.original {
		a.Source.Table = t.table
	} else {
		stamp.File, a.partitions[t.tableOID] = t.file, t.table
	}
	a.Current.Tables[t.tableOID] = stamp

	if t.column != nil && t.name == onInsert {
		a.Source.Column = t.column[0]
	} else if t.column != nil {
		a.Source.IDColumn, a.Source.idType = t.column[0], t.column[1]
	}
	switch {
	case t.hiddenRows:
		a.Broken = untrusted("%s is a foreign table, or others inherit from it", t.table)
	case t.firing == "O":
		a.reenable += enableAlways(t.table, quote(t.name))
	case t.firing != "A":
		a.Broken = fmt.Errorf("%w: the trigger %s on %s is disabled; enable it, or run `dibs attach` again", ErrUntrusted, t.name, t.table)
	}
}
