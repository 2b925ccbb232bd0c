package bloom

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// Read reads one filter that WriteTo wrote, and returns the kind that was written,
// such as a *[Filter]. K need not be the type that it was written with. A [Static]
// filter is no [Set], and needs [ReadAny].
//
// It consumes exactly the filter's bytes, in large reads, so r needs no buffer and
// other data may follow. If r holds nothing at all, the error is [io.EOF], wrapped;
// if it is damaged or cut short, [ErrCorrupt]. Memory is taken as the bytes arrive,
// whatever size the header claims.
func Read[K Key](r io.Reader) (Set[K], error) {
	f, err := ReadAny[K](r)
	if err != nil {
		return nil, err
	}
	set, ok := f.(Set[K])
	if !ok {
		return nil, errors.New("bloom: the data holds a static filter, which is no Set; ReadAny takes any kind")
	}
	return set, nil
}

// ReadAny is [Read] for every kind, [Static] included.
func ReadAny[K Key](r io.Reader) (Querier[K], error) {
	var c contents
	if err := (&decoder{r: r, sign: signBitOf[K]()}).decode(&c); err != nil {
		return nil, err
	}
	switch c.kind {
	case KindBlocked:
		return &Filter[K]{c.table}, nil
	case KindConcurrent:
		c.table.shared = true
		return &Concurrent[K]{c.table}, nil
	case KindScalable:
		return &Scalable[K]{c.series}, nil
	case KindClassic:
		return &Classic[K]{c.cells}, nil
	case KindCounting:
		return &Counting[K]{c.cells}, nil
	case KindStatic:
		return &Static[K]{c.ribbon}, nil
	case KindCuckoo:
		return &Cuckoo[K]{c.nest}, nil
	default:
		return &Window[K]{c.window.resume(nil)}, nil
	}
}

// unmarshal calls keep with a copy of the filter in data, if it suits kind.
func unmarshal[K Key](data []byte, kind Kind, keep func(*contents)) error {
	var c contents
	r := bytes.NewReader(data)
	if err := (&decoder{r: r, sign: signBitOf[K]()}).decode(&c); errors.Is(err, io.EOF) {
		return errCutShort
	} else if err != nil {
		return err
	}
	if r.Len() > 0 {
		return errTrailing(r.Len())
	}
	if c.kind != kind && (c.kind > KindConcurrent || kind > KindConcurrent) {
		return fmt.Errorf("bloom: the data holds a %s filter, not a %s one; ReadAny takes any kind", c.kind, kind)
	}
	c.table.shared = kind == KindConcurrent
	keep(&c)
	return nil
}

func fromText(text []byte, unmarshal func([]byte) error) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return corruptf("%w", err)
	}
	return unmarshal(data)
}

var (
	errCutShort = corruptf("it is cut short: %w", io.ErrUnexpectedEOF)
	errChecksum = corruptf("its checksum does not match")
)

func errTrailing(n int) error { return corruptf("%d bytes follow the filter", n) }

// A decoder takes a file from a reader, or else leaves it in place in data.
type decoder struct {
	r       io.Reader
	data    []byte
	trusted bool    // skip the checksums
	sign    signBit // of the type of key that the filter is for
	sum     uint32
}

func (d *decoder) decode(c *contents) error {
	var h header
	err := d.header(&h)
	if err != nil {
		return err
	}
	switch c.kind = h.kind; h.kind {
	case KindBlocked, KindConcurrent:
		err = d.table(&h, &c.table)
	case KindScalable:
		err = d.series(&h, &c.series)
	case KindClassic, KindCounting:
		err = d.cells(&h, &c.cells)
	case KindStatic:
		err = d.ribbon(&h, &c.ribbon)
	case KindCuckoo:
		err = d.nest(&h, &c.nest)
	case KindWindow:
		c.window = new(window)
		err = d.window(&h, c.window)
	default:
		err = corruptf("it has the unknown kind %d", uint8(h.kind))
	}
	if err != nil {
		return err
	}
	c.keyedBy(d.sign)
	stored, err := d.next(checksumSize)
	if err != nil {
		return noEOF(err)
	}
	return d.verify(stored)
}

// next returns the next few bytes, or what there is of them and an error.
func (d *decoder) next(n int) ([]byte, error) {
	if d.r != nil {
		b := make([]byte, n)
		n, err := io.ReadFull(d.r, b)
		return b[:n], err
	}
	if len(d.data) < n {
		return d.data, io.ErrUnexpectedEOF
	}
	b := d.data[:n:n]
	d.data = d.data[n:]
	return b, nil
}

func (d *decoder) add(b []byte) {
	if !d.trusted {
		d.sum = crc32.Update(d.sum, castagnoli, b)
	}
}

func (d *decoder) verify(stored []byte) error {
	if !d.trusted && binary.LittleEndian.Uint32(stored) != d.sum {
		return errChecksum
	}
	return nil
}

func (d *decoder) header(h *header) error {
	b, err := d.next(headerSize)
	switch n := min(len(b), len(magic)); {
	case string(b[:n]) != magic[:n]:
		return ErrFormat
	case errors.Is(err, io.EOF):
		return fmt.Errorf("bloom: no filter to read: %w", err)
	case err != nil:
		return noEOF(err)
	}
	if err := h.parse((*[headerFields]byte)(b)); err != nil {
		return err
	}
	d.add(b[:headerFields])
	return d.verify(b[headerFields:])
}

func (d *decoder) memory(size uint64) (memory, error) {
	if d.r != nil {
		return receive(d.r, size, d.add)
	}
	if size > uint64(len(d.data)) {
		return memory{}, errCutShort
	}
	b, err := d.next(int(size))
	d.add(b)
	return memory{bytes: b}, err
}

// noEOF names the end of input where more must follow. Other errors are the reader's own.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

// receive reads size bytes into new memory, and shows each chunk to arrived. Only
// a header vouches for size, so it asks for that much only after a sixteenth has
// come. Large memory is backed only as it is filled.
func receive(r io.Reader, size uint64, arrived func(chunk []byte)) (memory, error) {
	return receiveInto(allocate, r, size, arrived)
}

func receiveInto(alloc func(uint64) (memory, error), r io.Reader, size uint64, arrived func([]byte)) (memory, error) {
	const onTrust, growth = 64 << 10, 16
	var start memory
	if size > onTrust {
		var err error
		if start, err = receiveInto(allocateScratch, r, size/growth&^7, arrived); err != nil {
			return memory{}, err
		}
	}
	m, err := alloc(size)
	have := copy(m.bytes, start.bytes)
	start.free()
	if err != nil {
		return memory{}, err
	}
	for chunk := range slices.Chunk(m.bytes[have:], fileChunk) {
		if _, err := io.ReadFull(r, chunk); err != nil {
			m.free()
			return memory{}, noEOF(err)
		}
		arrived(chunk)
	}
	return m, nil
}
