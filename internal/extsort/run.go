package extsort

import (
	"encoding/binary"
	"errors"
	"io"
)

// A run is sorted records, each as the lengths of its key and payload (16 bits each) and then their bytes.
const (
	headerBytes = 4
	maxRecord   = headerBytes + 2*MaxLen
	writeBytes  = 256 << 10
	touchAhead  = 128
)

var errShortRun = errors.New("the file has lost its end")

func (b *batch) runSize() int64 { return int64(len(b.arena) + headerBytes*len(b.entries)) }

func (b *batch) writeRun(w io.Writer) error {
	if b.out == nil {
		b.out = make([]byte, 0, writeBytes+maxRecord)
	}
	out := b.out
	for i, e := range b.entries {
		if i%touchAhead == 0 {
			b.touch(b.entries[i:min(i+touchAhead, len(b.entries))])
		}
		out = binary.LittleEndian.AppendUint32(out, uint32(e.keyLen)|uint32(e.payloadLen)<<16)
		out = append(out, b.record(e)...)
		if len(out) >= writeBytes || i == len(b.entries)-1 {
			if _, err := w.Write(out); err != nil {
				return err
			}
			out = out[:0]
		}
	}
	return nil
}

// touch loads both ends of some records in a loop so short that their cache misses overlap.
func (b *batch) touch(entries []entry) {
	arena, sum := b.arena[:len(b.arena)+1], b.touched
	for _, e := range entries {
		sum += arena[e.offset] + arena[e.offset+uint32(e.keyLen)+uint32(e.payloadLen)]
	}
	b.touched = sum
}

// runReader steps through one run.
type runReader struct {
	key, payload []byte
	unread       []byte // of buffer
	buffer       []byte
	file         io.ReaderAt
	offset, end  int64
}

// advance moves to the next record, and returns its key's word, or exhausted.
func (r *runReader) advance() (uint64, error) {
	for {
		need := headerBytes
		if len(r.unread) >= headerBytes {
			header := binary.LittleEndian.Uint32(r.unread)
			keyEnd := headerBytes + int(header&MaxLen)
			if need = keyEnd + int(header>>16); len(r.unread) >= need {
				w := word(r.unread[headerBytes:keyEnd])
				r.key, r.payload = r.unread[headerBytes:keyEnd:keyEnd], r.unread[keyEnd:need:need]
				r.unread = r.unread[need:]
				return w, nil
			}
		}
		if r.offset == r.end && len(r.unread) == 0 {
			return exhausted, nil
		}
		if err := r.fill(need); err != nil {
			return exhausted, err
		}
	}
}

func (r *runReader) fill(need int) error {
	if len(r.buffer) < need {
		r.buffer = make([]byte, maxRecord)
	}
	kept := copy(r.buffer, r.unread)
	want := int(min(int64(len(r.buffer)-kept), r.end-r.offset))
	n, err := r.file.ReadAt(r.buffer[kept:kept+want], r.offset)
	if want == 0 || errors.Is(err, io.EOF) {
		return errShortRun // never io.EOF, which would pass for the end of the records
	}
	r.offset += int64(n)
	r.unread = r.buffer[:kept+n]
	return err
}
