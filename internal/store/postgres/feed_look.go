package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/store"
)

var (
	_ store.Feed  = (*Store)(nil)
	_ store.Inbox = (*tx)(nil)
)

func untrusted(format string, args ...any) error {
	return fmt.Errorf("%w: %s; run `dibs attach` again, or `dibs detach`", store.ErrUntrusted, fmt.Sprintf(format, args...))
}

var errNoInbox = untrusted("dibs_inbox, dibs_missed or dibs_attachment is missing, as in the middle of a restore")

// feedStamp is what the catalogue says of one attachment.
type feedStamp struct {
	// Recorder changes when any change may have been missed. It has the function, dibs's tables, the inbox's sentinel,
	// the count of misses, and the counter's xmin, since a right that was revoked for a while may have kept a miss from
	// being counted.
	Recorder string
	// Doubts changes when a comparison is wise: the function was replaced, or the column of the names renamed.
	Doubts string
	Tables map[uint32]tableStamp // the table and its partitions, by oid
}

type tableStamp struct {
	Triggers string // oid:xmin:tgenabled of each, so that one which was disabled for a while shows
	File     uint32 // of a partition, whose own TRUNCATE fires no trigger of the table's
}

func (s feedStamp) encode() string {
	text, _ := json.Marshal(s) // strings and numbers cannot fail
	return string(text)
}

// dueSince compares a stamp with an earlier one.
func (s feedStamp) dueSince(then feedStamp) store.Due {
	if s.Recorder != then.Recorder {
		return store.Backfill
	}
	due := store.Nothing
	if s.Doubts != then.Doubts || !maps.Equal(s.Tables, then.Tables) {
		due = store.Reconcile
	}
	for oid, now := range s.Tables {
		if old, known := then.Tables[oid]; !known {
			due = store.Partitions
		} else if old.Triggers != now.Triggers {
			return store.Backfill
		}
	}
	return due
}

// attachmentsQuery is one statement, so that it sees an attach or a detach whole. It locks none of the application's
// tables. A migration may build a new table or column and give it the old one's name, while the triggers stay with the old.
const attachmentsQuery = `SELECT number, table_name, name_column, id_column, scope_column, space, scope, prefix, leaving, stamp,
		concat_ws(':', p.oid, q.oid, q.xmin, (SELECT last_value + is_called::int FROM dibs_missed),
			(SELECT string_agg(xmin::text, ',') FROM dibs_inbox WHERE tx = 0), current_schema),
		concat(p.xmin), coalesce(has_sequence_privilege(p.proowner, q.oid, 'USAGE, UPDATE'), true),
		coalesce(n.oid, 0), n.oid IS NULL AND (SELECT oid FROM pg_class WHERE oid = table_oid) IS NULL,
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = n.oid AND attname = ANY(ARRAY[name_column, id_column, scope_column]::name[])),
		(SELECT json_agg(found ORDER BY name) FROM (` + triggersQuery + `) found)
	FROM dibs_attachment JOIN pg_class q ON q.oid = 'dibs_missed'::regclass
	LEFT JOIN LATERAL (SELECT oid, xmin, proowner FROM pg_proc
		WHERE proname = ('` + recorder + `' || ` + suffixOfNumber + `)::name AND pronamespace = q.relnamespace LIMIT 1) p ON true
	LEFT JOIN LATERAL (SELECT oid FROM pg_class WHERE oid = to_regclass(table_name) AND relkind IN ('r', 'p') LIMIT 1) n ON true
	WHERE number > 0 ORDER BY number`

const triggersQuery = `SELECT c.oid::bigint, ` + qualifiedName + ` AS table, c.relfilenode::bigint AS file, ` + hasHiddenRows + ` AS hidden,
		t.tgname AS name, t.tgparentid = 0 AS original, t.tgenabled AS firing, concat_ws(':', t.oid, t.xmin, t.tgenabled) AS stamp,
		CASE WHEN t.tgparentid = 0 THEN (SELECT json_agg(used) FROM (
			SELECT attname AS name, (SELECT ` + idTypeOf + ` FROM pg_type y WHERE y.oid = atttypid) AS type,
				pg_attribute.xmin AS version, attgenerated = 'v' AS virtual,
				CASE WHEN attgenerated <> '' THEN (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) END AS expression
			FROM ` + triggerColumns + `) used) END AS columns
	FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid JOIN pg_class c ON c.oid = t.tgrelid
	WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = p.oid AND d.classid = 'pg_trigger'::regclass`

// trigger is a result of triggersQuery.
type trigger struct {
	OID, File                  uint32 // of its table
	Table, Name, Firing, Stamp string
	Hidden, Original           bool // a partition has copies of the originals
	Columns                    []usedColumn
}

type usedColumn struct {
	Name, Type, Version, Expression string
	Virtual                         bool
}

// attachment is a result of attachmentsQuery.
type attachment struct {
	store.Attachment
	confirmed, current feedStamp
	triggers           []trigger
	counts             bool     // the function may count a miss
	namesake           uint32   // the table that has the asked name now
	namesakeColumns    []string // those of the asked names that it has
}

// Look implements store.Feed.
func (s *Store) Look(ctx context.Context) (state store.FeedState, err error) {
	err = s.briefly(ctx, func(t *tx) { t.queueLook(&state) })
	if errors.Is(err, errRestoring) {
		return store.FeedState{Missing: errNoInbox}, nil
	}
	return state, err
}

func (t *tx) Look() (state store.FeedState, err error) {
	// A missing table would end the transaction.
	if n, err := t.count(feedObjects...); err != nil || n < len(feedObjects) {
		return store.FeedState{Missing: errNoInbox}, err
	}
	t.queueLook(&state)
	err = t.flush()
	return state, err
}

// queueLook counts the marks first: whoever takes one that calls for a backfill changes the stamp with it.
func (t *tx) queueLook(state *store.FeedState) {
	t.queueEach(waitingQuery, nil, []any{&state.Waiting, &state.Deferred, nil}, func() error { return nil })
	t.queueAttachments(func(a attachment) { state.Tables = append(state.Tables, a.Attachment) })
}

func (t *tx) attachment(number int) (found attachment, err error) {
	t.queueAttachments(func(a attachment) {
		if a.Number == number {
			found = a
		}
	})
	err = t.flush()
	return found, err
}

func (t *tx) queueAttachments(fn func(attachment)) {
	var meta store.Meta
	var a attachment
	var scope []byte
	t.queueMeta(&meta, metaSelect, nil, nil, nil)
	t.queueEach(attachmentsQuery, nil, []any{
		&a.Number, &a.Asked.Table, &a.Asked.Column, &a.Asked.IDColumn, &a.Asked.ScopeColumn, &a.Asked.Space, &scope, &a.Asked.Prefix,
		&a.Leaving, &a.Confirmed, &a.current.Recorder, &a.current.Doubts, &a.counts, &a.namesake, &a.Gone, &a.namesakeColumns, &a.triggers,
	}, func() error {
		a.Asked.Scope = string(scope)
		if a.Target = a.Asked; !a.Leaving {
			a.judge()
			a.current.Recorder += fmt.Sprintf(":%d:%q:%q", meta.Stamp, a.IDColumn, a.ScopeColumn)
			_ = json.Unmarshal([]byte(a.Confirmed), &a.confirmed) // without a stamp, a backfill is due
			a.Current, a.Due = a.current.encode(), a.current.dueSince(a.confirmed)
		}
		fn(a)
		a = attachment{}
		return nil
	})
}

// judge works out the stamp of the triggers, and whether they can be trusted.
func (a *attachment) judge() {
	var root uint32
	originals := 0
	a.current.Tables = map[uint32]tableStamp{}
	for _, t := range a.triggers { // in the order of their names, so onUpdate comes last
		stamp := a.current.Tables[t.OID]
		if t.Original {
			root, a.Table, a.Gone = t.OID, t.Table, false
			t.Stamp += a.learn(t)
			originals++
		} else {
			stamp.File = t.File
		}
		stamp.Triggers += t.Stamp + " "
		a.current.Tables[t.OID] = stamp
		if t.Hidden {
			a.Broken = untrusted("%s is a foreign table, or others inherit from it", t.Table)
		} else if t.Firing != "A" && t.Firing != "O" {
			a.Broken = fmt.Errorf("%w: the trigger %s on %s is disabled; enable it, or run `dibs attach` again", store.ErrUntrusted, t.Name, t.Table)
		}
	}
	for asked, now := range map[string]string{a.Asked.Column: a.Column, a.Asked.IDColumn: a.IDColumn, a.Asked.ScopeColumn: a.ScopeColumn} {
		if asked != now && slices.Contains(a.namesakeColumns, asked) {
			a.Replaced, a.Broken = true, untrusted("another column of %s has taken the name %s", a.Table, quoteName(asked))
		}
	}
	switch {
	case root != 0 && a.namesake != 0 && a.namesake != root:
		a.Replaced, a.Broken = true, untrusted("another table has taken the name %s, and the triggers are on %s", a.Asked.Table, a.Table)
	case originals != 4:
		a.Broken = untrusted("the triggers on %s are gone, maybe with the table or a column", a.Asked.Table)
	case !a.counts:
		a.Broken = untrusted("the owner of the function %s may not use the sequence dibs_missed", recorder+suffix(a.Number))
	}
}

// learn takes the present name of a column from a trigger. It returns what the stamp needs of the column: SET
// EXPRESSION changes every row, and fires nothing.
func (a *attachment) learn(t trigger) string {
	if strings.HasPrefix(t.Name, onUpdate) {
		t.Columns = slices.DeleteFunc(t.Columns, func(c usedColumn) bool { return c.Name == a.Column || c.Name == a.IDColumn })
	}
	if len(t.Columns) == 0 {
		return ""
	}
	c := t.Columns[0]
	switch {
	case strings.HasPrefix(t.Name, onInsert):
		a.Column, a.current.Doubts = c.Name, a.current.Doubts+":"+c.Version
	case strings.HasPrefix(t.Name, onDelete):
		a.IDColumn = c.Name
		(*source)(&a.Source).setIDType(c.Type)
	default:
		a.ScopeColumn = c.Name
	}
	if c.Virtual {
		a.Broken = cmp.Or(a.Broken, untrusted("%s is a virtual generated column, which triggers cannot read", quoteName(c.Name)))
	}
	return ":" + c.Expression
}
