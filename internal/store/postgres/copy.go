package postgres

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// copyData is the input of COPY in its binary format. The driver's own encoder would box every value.
type copyData []byte

func (t *tx) newCopyData() copyData {
	const header = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // signature, flags, extension
	return append(t.buffer[:0], header...)
}

func (d copyData) row(fields uint16) copyData { return binary.BigEndian.AppendUint16(d, fields) }

func (d copyData) null() copyData { return append(d, 0xff, 0xff, 0xff, 0xff) }

func (d copyData) text(s string, null bool) copyData {
	if null {
		return d.null()
	}
	return append(binary.BigEndian.AppendUint32(d, uint32(len(s))), s...)
}

func (d copyData) bigint(n int64, null bool) copyData {
	if null {
		return d.null()
	}
	return binary.BigEndian.AppendUint64(append(d, 0, 0, 0, 8), uint64(n))
}

func (d copyData) smallint(n int64) copyData {
	return binary.BigEndian.AppendUint16(append(d, 0, 0, 0, 2), uint16(n))
}

func (t *tx) copy(into string, d copyData) error {
	if err := t.flush(); err != nil {
		return err
	}
	t.buffer = d.row(0xffff) // the end
	_, err := t.conn.PgConn().CopyFrom(t.ctx, bytes.NewReader(t.buffer), "COPY "+into+" FROM STDIN (FORMAT binary)")
	return err
}

func (t *tx) copyRows(tables store.Tables, rows []ledger.Row) error {
	columns, width := store.Columns(rows)
	d := t.newCopyData()
	for _, row := range rows {
		r := store.Flatten(row)
		if d = d.row(uint16(width)).bigint(r.Seq, false).text(r.Key, false).text(r.Name, r.NameIsKey); width > 3 {
			d = d.text(r.Owner, r.Owner == "")
		}
		if width > 4 {
			d = d.smallint(r.Role).bigint(r.HeldUntil, r.HeldUntil == 0).bigint(r.CoolingUntil, r.CoolingUntil == 0).
				text(string(r.Others), r.Others == nil)
		}
	}
	return t.copy(tables.Names+" ("+columns+")", d)
}

// copyLinks uses COPY, which is several times as fast as ON CONFLICT, where it is cheap to learn which links are there
// already: they are in order, and the table has few in their range. It reports whether it did.
func (t *tx) copyLinks(table store.LinkTable, links []store.Link) (bool, error) {
	if !slices.IsSortedFunc(links, store.Link.Compare) {
		return false, nil
	}
	first, last := links[0], links[len(links)-1]
	there := map[store.Link]bool{}
	var id, key []byte
	err := t.each("SELECT id, key FROM "+string(table)+" WHERE (id, key) >= ($1, $2) AND (id, key) <= ($3, $4) ORDER BY id, key LIMIT $5",
		[]any{[]byte(first.From), []byte(first.To), []byte(last.From), []byte(last.To), copyFrom}, []any{&id, &key}, func() error {
			there[store.Link{From: string(id), To: string(key)}] = true
			return nil
		})
	if err != nil || len(there) == copyFrom {
		return false, err
	}
	d := t.newCopyData()
	for i, l := range links {
		if !there[l] && (i == 0 || l != links[i-1]) {
			d = d.row(2).text(l.From, false).text(l.To, false)
		}
	}
	return true, t.copy(string(table), d)
}
