package bloom

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"slices"
)

var errZeroFilter = errors.New("bloom: the zero value is not a filter, and cannot be written")

// An encoder counts and sums what it writes, and stops at the first error.
type encoder struct {
	w       io.Writer
	written int64
	sum     uint32
	err     error
	scratch [headerSize]byte
}

func (e *encoder) write(b []byte) {
	if e.err != nil {
		return
	}
	var n int
	if n, e.err = e.w.Write(b); n < len(b) && e.err == nil {
		e.err = io.ErrShortWrite
	}
	e.written += int64(n)
}

func (e *encoder) header(h header) {
	h.put((*[headerFields]byte)(e.scratch[:]))
	e.sum = crc32.Update(e.sum, castagnoli, e.scratch[:headerFields])
	e.write(binary.LittleEndian.AppendUint32(e.scratch[:headerFields], e.sum))
}

// bytes writes part of a table. The writer may be slow, or keep its argument
// for as long as Write runs, so the caller keeps the table alive.
func (e *encoder) bytes(b []byte) {
	for chunk := range slices.Chunk(b, fileChunk) {
		if e.err != nil {
			return
		}
		e.sum = crc32.Update(e.sum, castagnoli, chunk)
		e.write(chunk)
	}
}

func (e *encoder) table(t *table, kind Kind) {
	e.header(t.header(kind))
	if !t.shared {
		e.bytes(t.bytes)
		return
	}
	// Others may be adding, so what is summed and what is written must be one copy.
	buf := make([]byte, min(t.size(), fileChunk))
	for offset := uint64(0); offset < t.size() && e.err == nil; offset += fileChunk {
		chunk := buf[:min(t.size()-offset, fileChunk)]
		t.copyOut(chunk, offset)
		e.bytes(chunk)
	}
}

// fileSize is the number of bytes that writeTo writes, or 0 for a zero value.
func (c *contents) fileSize() int {
	size := len(c.table.bytes) + len(c.cells.bytes) + len(c.ribbon.bytes) + len(c.nest.bytes)
	size += int(c.nest.overflow.entries()) * entrySize
	if c.window != nil {
		size += 2 * (headerSize + len(c.window.tables[0].bytes))
	}
	for i := range c.series.stages {
		size += headerSize + len(c.series.stages[i].bytes)
	}
	if size == 0 {
		return 0
	}
	return headerSize + size + checksumSize
}

func (c *contents) writeTo(w io.Writer) (int64, error) {
	if c.fileSize() == 0 {
		return 0, errZeroFilter
	}
	e := encoder{w: w}
	switch c.kind {
	case KindScalable:
		e.header(c.series.header())
		for i := range c.series.stages {
			e.table(&c.series.stages[i], KindBlocked)
		}
	case KindClassic, KindCounting:
		e.header(c.cells.header())
		e.bytes(c.cells.bytes)
	case KindStatic:
		e.header(c.ribbon.header())
		e.bytes(c.ribbon.bytes)
	case KindCuckoo:
		e.header(c.nest.header())
		e.bytes(c.nest.bytes)
		e.bytes(c.nest.overflow.list())
	case KindWindow:
		// If the period ends meanwhile, the older table is cleared. The file says
		// when that is, so no reader will look at it.
		p := c.window.present.Load()
		e.header(c.window.header(p))
		e.table(&c.window.tables[1-p.table], KindBlocked)
		e.table(&c.window.tables[p.table], KindBlocked)
	default:
		e.table(&c.table, c.kind)
	}
	runtime.KeepAlive(c)
	e.write(binary.LittleEndian.AppendUint32(e.scratch[:0], e.sum))
	return e.written, e.err
}

func (c *contents) appendTo(b []byte) ([]byte, error) {
	buf := bytes.NewBuffer(slices.Grow(b, c.fileSize()))
	_, err := c.writeTo(buf)
	return buf.Bytes(), err
}

func toText(data []byte, err error) ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, data), err
}
