package mysql

import (
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/sabotage"
	"github.com/dibs/dibs/internal/store"
)

// maxStatement is the size, in bytes, at which a statement takes no further item.
const maxStatement = 512 << 10

// batch is the form of a statement for many items.
type batch struct {
	head, between, tail string
	most                int  // items, if that is bounded
	counted             bool // each item must change a row
}

func inserting(head string) batch { return batch{head: head + " VALUES ", between: ","} }

func deleting(table string, counted bool) batch {
	return batch{head: "DELETE FROM " + table + " WHERE ", between: " OR ", most: maxList / 4, counted: counted}
}

// addAll queues as few statements as hold the items.
func addAll[T any](t *tx, form batch, items []T, appendItem func([]byte, T) []byte) {
	var b []byte
	for len(items) > 0 && t.err == nil {
		b = appendItem(append(b[:0], form.head...), items[0])
		n := 1
		for ; n < len(items) && n != form.most && len(b) < maxStatement; n++ {
			b = appendItem(append(b, form.between...), items[n])
		}
		t.add(string(append(b, form.tail...)))
		if form.counted {
			t.add(require(bind("ROW_COUNT() = ?", n)))
		}
		items = items[n:]
	}
}

func (t *tx) Apply(c *store.Changes) error {
	t.records = t.records || len(c.DeleteRecords)+len(c.DropRecords)+len(c.InsertRecords) > 0
	addAll(t, deleting("dibs_names", true), c.Delete, func(b []byte, r ledger.Row) []byte {
		return appendBound(b, "k = ? AND seq = ?", r.Key, r.Seq)
	})
	addAll(t, deleting("dibs_state", true), c.DeleteRecords, func(b []byte, r store.Record) []byte {
		return appendBound(b, "name = ? AND seq = ?", r.Name, r.Seq)
	})
	addAll(t, deleting("dibs_state", false), c.DropRecords, func(b []byte, r store.Range) []byte {
		return appendBound(b, "name >= ? AND name < ? AND seq > 0", r.From, r.To)
	})
	addAll(t, batch{head: "DELETE FROM dibs_members WHERE k IN (", between: ",", tail: ")", most: maxList}, c.DropMembers, appendText)
	addAll(t, deleting("dibs_members", false), c.DeleteMembers, func(b []byte, m store.Member) []byte {
		return appendBound(b, "k = ? AND owner = ? AND tag = ?", m.Key, m.Owner, store.Tag(m.Member))
	})
	addAll(t, deleting("dibs_history", false), c.DeleteEvents, func(b []byte, e store.Event) []byte {
		return appendBound(b, "k = ? AND at = ? AND id = ?", e.Key, e.At, e.ID)
	})

	t.insertRows(c.Insert)
	for _, r := range c.InsertRecords {
		t.add(bind("INSERT INTO dibs_state VALUES (?, ?, @seq + 1)", r.Name, t.value("@value", r.Value)))
	}
	addAll(t, inserting("INSERT INTO dibs_members"), c.InsertMembers, func(b []byte, m store.Member) []byte {
		return appendBound(b, "(?,?,?,?,?,?)", m.Key, m.Owner, store.Tag(m.Member), m.Name, int64(m.Role), m.Chain)
	})
	events := inserting("INSERT INTO dibs_history")
	events.tail = " ON DUPLICATE KEY UPDATE id = id" // IGNORE would also cut long values short
	addAll(t, events, c.InsertEvents, func(b []byte, e store.Event) []byte {
		return appendBound(b, "(?,?,?,?,?,?,?)", e.Key, e.At, e.ID, e.Generation, e.Owner, e.Former, e.Detail)
	})

	if c.TrimBefore != 0 || c.TrimBytes != 0 {
		t.add(bind(`SELECT IFNULL((SELECT seq FROM dibs_log WHERE at >= ? AND log_bytes >= ? ORDER BY seq LIMIT 1), @seq) INTO @first;
			DELETE FROM dibs_log WHERE seq < @first; DELETE FROM dibs_reports WHERE seq < @first`, c.TrimBefore, c.TrimBytes))
	}
	return t.err
}

func (t *tx) insertRows(rows []ledger.Row) {
	into := "INSERT INTO dibs_names "
	if sabotage.NoConstraint {
		into = "REPLACE INTO dibs_names "
	}
	var plain, others []*ledger.Row
	for i := range rows {
		if f := store.Flatten(rows[i]); f.Plain() {
			plain = append(plain, &rows[i])
		} else {
			others = append(others, &rows[i])
		}
	}
	seq := bind("@seq + 1,(@seq + 1) % ?", store.OwnerPartitions)
	if next := t.meta.Head.Seq + 1; t.hasMeta {
		seq = bind("?,?", next, next%store.OwnerPartitions) // which the server parses faster
	}
	appendPlain := func(b []byte, f *store.Flat) []byte {
		b = append(appendText(append(b, '('), f.Key), ',')
		if f.NameIsKey {
			b = append(b, "NULL"...)
		} else {
			b = appendText(b, f.Name)
		}
		return append(append(appendText(append(b, ','), f.Owner), ','), seq...)
	}
	addAll(t, inserting(into+"(k, name, owner, seq, part)"), plain, func(b []byte, r *ledger.Row) []byte {
		f := store.Flatten(*r)
		return append(appendPlain(b, &f), ')')
	})
	const columns = "(k, name, owner, seq, part, role, chain, more, held_until, cooling_until, ticket, lapses)"
	addAll(t, inserting(into+columns), others, func(b []byte, r *ledger.Row) []byte {
		f := store.Flatten(*r)
		var lapses any = code("NULL")
		if at := r.FreeAt(); at != ledger.Never && f.Ticket == "" && f.Chain == 0 {
			lapses = at
		}
		return appendBound(appendPlain(b, &f), ",?,?,?,?,?,?,?)", f.Role, f.Chain, f.More, f.HeldUntil, f.CoolingUntil, f.Ticket, lapses)
	})
}

func (t *tx) Append(a *store.Append) error {
	condition := t.usable() + bind(" AND @epoch = ?", a.Epoch)
	if a.Seal == nil {
		condition += " AND " + sealed
		t.add(bind("UPDATE dibs_names SET seq = ? WHERE k = "+marker, a.Token))
	} else {
		// Putting the markers back must not change the stamp.
		meta, err := t.Meta()
		if err != nil {
			return err
		}
		t.add(bind("SET @stamp = ?, @seal = ?, @marked = @token, @unmarked = 0", meta.Stamp, *a.Seal))
		t.add("UPDATE dibs_meta SET stamp = @stamp, seal = @seal, canary = " + canary)
		t.add(markTables(a.Token))
	}
	keys, reset := a.Keys, a.Reset
	if !t.fits(len(keys)) {
		keys, reset = nil, true // which says no less
	}
	t.add(bind(`INSERT INTO dibs_log VALUES (IF(?, @seq + 1, NULL), ?, @now, ?,
		@added + ?, @removed + ?, @pending + ?, @log_bytes + ?, @key_bytes + ?, ?, ?, ?)`,
		code(condition), a.Token, a.NextEpoch, a.Delta.Added, a.Delta.Removed, a.Delta.Pending, a.Delta.LogBytes, len(keys),
		reset, t.value("@counts", a.Counts), t.value("@value", keys)))
	t.appended = a
	return t.err
}
