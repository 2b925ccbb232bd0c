package postgres

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/store"
)

// copyData is the input of COPY in its binary format. The driver's own encoder would box every value.
type copyData []byte

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // signature, flags, extension
	copyTrailer = "\xff\xff"
	usualRow    = 64 // bytes
)

func (d copyData) row(fields uint16) copyData { return binary.BigEndian.AppendUint16(d, fields) }

func (d copyData) null() copyData { return append(d, 0xff, 0xff, 0xff, 0xff) }

func (d copyData) text(s string, null bool) copyData {
	if null {
		return d.null()
	}
	return append(binary.BigEndian.AppendUint32(d, uint32(len(s))), s...)
}

// bigint writes zero as NULL.
func (d copyData) bigint(n int64) copyData {
	if n == 0 {
		return d.null()
	}
	return binary.BigEndian.AppendUint64(append(d, 0, 0, 0, 8), uint64(n))
}

func (d copyData) smallint(n int64) copyData {
	return binary.BigEndian.AppendUint16(append(d, 0, 0, 0, 2), uint16(n))
}

func (t *tx) copyRows(rows []store.Flat) error {
	var seq int64
	if err := t.get("SELECT "+comingSeq, nil, &seq); err != nil {
		return err
	}
	columns := plainColumns
	full := slices.ContainsFunc(rows, func(f store.Flat) bool { return !f.Plain() })
	if full {
		columns = allColumns
	}
	width := uint16(strings.Count(columns, ",") + 1)
	d := append(make(copyData, 0, usualRow*len(rows)), copyHeader...)
	for i := range rows {
		f := &rows[i]
		d = d.row(width).bigint(seq).text(f.Key, false).text(f.Name, f.NameIsKey).text(f.Owner, f.Owner == "")
		if full {
			d = d.smallint(f.Role).bigint(f.HeldUntil).bigint(f.CoolingUntil).bigint(f.More).bigint(f.Chain).text(f.Ticket, f.Ticket == "")
		}
	}
	_, err := t.conn.PgConn().CopyFrom(t.ctx, bytes.NewReader(append(d, copyTrailer...)),
		"COPY dibs_names ("+columns+") FROM STDIN (FORMAT binary)")
	return err
}
