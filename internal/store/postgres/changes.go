package postgres

import (
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
)

// comingSeq is the number that the transaction's entry will get.
const comingSeq = "(SELECT seq + 1 FROM dibs_log ORDER BY seq DESC LIMIT 1)"

func (t *tx) Apply(c *store.Changes) error {
	t.deleteUnchanged("dibs_names", "key", column(c.Delete, func(r *ledger.Row) version { return version{r.Key, r.Seq} }))
	t.deleteUnchanged("dibs_state", "name", column(c.DeleteRecords, func(r *store.Record) version { return version{r.Name, r.Seq} }))
	for _, r := range c.DropRecords {
		t.queue("DELETE FROM dibs_state WHERE name >= $1 AND name < $2", []byte(r.From), []byte(r.To))
	}
	if len(c.DropMembers) > 0 {
		t.queue("DELETE FROM dibs_members WHERE ctid = ANY(ARRAY(SELECT ctid FROM dibs_members WHERE key = ANY($1) ORDER BY key))",
			byteas(c.DropMembers))
	}
	t.deleteMembers(c.DeleteMembers)
	t.deleteEvents(c.DeleteEvents)
	if err := t.insertRows(c.Insert); err != nil {
		return err
	}
	t.insertRecords(c.InsertRecords, comingSeq)
	t.insertMembers(c.InsertMembers)
	t.insertEvents(c.InsertEvents)
	if c.TrimBefore != 0 || c.TrimBytes != 0 {
		t.queue(`DELETE FROM dibs_log WHERE seq < (SELECT seq FROM dibs_log
			WHERE at >= $1 AND log_bytes >= $2 OR seq + 1 = `+comingSeq+` ORDER BY seq LIMIT 1)`, int64(c.TrimBefore), c.TrimBytes)
		t.queue("DELETE FROM dibs_reports WHERE seq < (SELECT seq FROM dibs_log ORDER BY seq LIMIT 1)")
	}
	return nil
}

// version is a row or a record as it was read.
type version struct {
	id  string
	seq int64
}

func (t *tx) deleteUnchanged(table, id string, read []version) {
	if len(read) == 0 {
		return
	}
	slices.SortFunc(read, func(a, b version) int { return strings.Compare(a.id, b.id) })
	t.queue("WITH d AS (DELETE FROM "+table+" WHERE "+id+" = ANY($1) RETURNING "+id+", seq) "+
		"SELECT dibs_require(array_agg(seq ORDER BY "+id+") = $2) FROM d",
		column(read, func(v *version) []byte { return []byte(v.id) }), column(read, func(v *version) int64 { return v.seq }))
}

// deleteEach looks each row up by itself. Given a join, a plan from when the table was empty takes quadratic time.
func deleteEach(table, where, arrays string) string {
	return "DELETE FROM " + table + " WHERE ctid = ANY(ARRAY(SELECT (SELECT ctid FROM " + table + " WHERE " + where + ") FROM " + arrays + "))"
}

const (
	memberIDs = "$1::bytea[], $2::bytea[], $3::text[]"
	eventIDs  = "$1::bytea[], $2::bigint[], $3::bigint[]"
)

func identifyMembers(members []store.Member) []any {
	return []any{
		column(members, func(m *store.Member) []byte { return []byte(m.Key) }),
		column(members, func(m *store.Member) []byte { return []byte(store.Tag(m.Member)) }),
		column(members, func(m *store.Member) string { return m.Owner }),
	}
}

func (t *tx) deleteMembers(members []store.Member) {
	if len(members) > 0 {
		t.queue(deleteEach("dibs_members", "owner = ANY(ARRAY[o]) AND key = k AND tag = t ORDER BY owner",
			"unnest("+memberIDs+") u (k, t, o)"), identifyMembers(members)...)
	}
}

func (t *tx) insertMembers(members []store.Member) {
	if len(members) == 0 {
		return
	}
	t.queue("INSERT INTO dibs_members (key, tag, owner, name, role, chain) SELECT * FROM unnest("+memberIDs+
		", $4::text[], $5::smallint[], $6::bigint[])", append(identifyMembers(members),
		column(members, func(m *store.Member) string { return m.Name }),
		column(members, func(m *store.Member) int16 { return int16(m.Role) }),
		column(members, func(m *store.Member) int64 { return m.Chain }))...)
}

func identifyEvents(events []store.Event) []any {
	return []any{
		column(events, func(e *store.Event) []byte { return []byte(e.Key) }),
		column(events, func(e *store.Event) int64 { return int64(e.At) }),
		column(events, func(e *store.Event) int64 { return e.ID }),
	}
}

func (t *tx) deleteEvents(events []store.Event) {
	if len(events) > 0 {
		t.queue(deleteEach("dibs_history", "key = ANY(ARRAY[k]) AND at = a AND id = i ORDER BY key",
			"unnest("+eventIDs+") u (k, a, i)"), identifyEvents(events)...)
	}
}

func (t *tx) insertEvents(events []store.Event) {
	if len(events) == 0 {
		return
	}
	t.queue(`INSERT INTO dibs_history (key, at, id, generation, owner, former, detail)
		SELECT k, a, i, g, nullif(o, ''), nullif(f, ''), d
		FROM unnest(`+eventIDs+`, $4::bigint[], $5::text[], $6::text[], $7::text[]) u (k, a, i, g, o, f, d)
		ON CONFLICT DO NOTHING`, append(identifyEvents(events),
		column(events, func(e *store.Event) int64 { return e.Generation }),
		column(events, func(e *store.Event) string { return e.Owner }),
		column(events, func(e *store.Event) string { return e.Former }),
		column(events, func(e *store.Event) string { return e.Detail }))...)
}

func (t *tx) insertRecords(records []store.Record, seq string) {
	if len(records) > 0 {
		t.queue("INSERT INTO dibs_state (seq, name, value) SELECT "+seq+", * FROM unnest($1::bytea[], $2::bytea[])",
			column(records, func(r *store.Record) []byte { return []byte(r.Name) }),
			column(records, func(r *store.Record) []byte { return r.Value }))
	}
}

// The columns of dibs_names: those of a plain row, and all.
const (
	plainColumns = "seq, key, name, owner"
	allColumns   = plainColumns + ", role, held_until, cooling_until, more, chain, ticket"
)

// copyFrom is the number of rows from which COPY repays its round trips.
const copyFrom = 256

func (t *tx) insertRows(rows []ledger.Row) error {
	if len(rows) == 0 {
		return nil
	}
	if sabotage.NoConstraint {
		t.queue("DELETE FROM dibs_names WHERE key = ANY($1)", column(rows, func(r *ledger.Row) []byte { return []byte(r.Key) }))
	}
	flat := column(rows, func(r *ledger.Row) store.Flat { return store.Flatten(*r) })
	if len(rows) >= copyFrom {
		return t.copyRows(flat)
	}
	t.queue("INSERT INTO dibs_names ("+allColumns+") SELECT "+comingSeq+`, k, CASE WHEN NOT same THEN n END, nullif(o, ''), r,
			nullif(h, 0), nullif(c, 0), nullif(m, 0), nullif(chain, 0), nullif(t, '')
		FROM unnest($1::bytea[], $2::bool[], $3::text[], $4::text[], $5::smallint[], $6::bigint[], $7::bigint[], $8::bigint[],
			$9::bigint[], $10::text[]) u (k, same, n, o, r, h, c, m, chain, t)`,
		column(flat, func(f *store.Flat) []byte { return []byte(f.Key) }),
		column(flat, func(f *store.Flat) bool { return f.NameIsKey }),
		column(flat, func(f *store.Flat) string {
			if f.NameIsKey {
				return "" // a key need not be text
			}
			return f.Name
		}),
		column(flat, func(f *store.Flat) string { return f.Owner }),
		column(flat, func(f *store.Flat) int16 { return int16(f.Role) }),
		column(flat, func(f *store.Flat) int64 { return f.HeldUntil }),
		column(flat, func(f *store.Flat) int64 { return f.CoolingUntil }),
		column(flat, func(f *store.Flat) int64 { return f.More }),
		column(flat, func(f *store.Flat) int64 { return f.Chain }),
		column(flat, func(f *store.Flat) string { return f.Ticket }))
	return nil
}
