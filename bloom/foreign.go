package bloom

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
)

// Guava and bits-and-blooms write a few fields and then a classic filter's
// words, all big-endian. With no magic number and no checksum to go by, the
// readers can only check that each field makes sense.

// guavaStrategies are the schemes by Guava's numbers for them.
var guavaStrategies = []Scheme{SchemeGuava32, SchemeGuava}

// ReadGuava reads what Guava's BloomFilter.writeTo wrote, and consumes exactly
// that. The format has no checksum, so damage to the bits goes unnoticed.
//
// The file does not say how keys became bytes. A string matches
// Funnels.stringFunnel(UTF_8), an integer longFunnel, and a []byte byteArrayFunnel.
// For integerFunnel pass 4 little-endian bytes, and for unencodedCharsFunnel UTF-16LE.
func ReadGuava[K Key](r io.Reader) (*Classic[K], error) {
	var head [6]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, noEOF(err)
	}
	strategy, words := int(head[0]), int32(binary.BigEndian.Uint32(head[2:]))
	if strategy >= len(guavaStrategies) {
		return nil, corruptf("Guava has no strategy %d", strategy)
	}
	if words < 1 {
		return nil, corruptf("a Guava filter cannot have %d words", words)
	}
	return classicOf[K](readForeign(r, guavaStrategies[strategy], 64*uint64(words), uint64(head[1])))
}

// WriteGuava writes what Guava's BloomFilter.readFrom reads. The filter must have
// one of Guava's schemes, and whole 64-bit words.
func (f *Classic[K]) WriteGuava(w io.Writer) (int64, error) {
	c := &f.cells
	strategy := slices.Index(guavaStrategies, c.scheme)
	if strategy < 0 {
		return 0, fmt.Errorf("bloom: Guava's format needs the guava or guava32 scheme, not %s", c.scheme)
	}
	if c.m%64 != 0 || c.m/64 > math.MaxInt32 {
		return 0, fmt.Errorf("bloom: Guava's format needs m to be a multiple of 64 below 2^37, not %d", c.m)
	}
	return c.writeForeign(w, binary.BigEndian.AppendUint32([]byte{byte(strategy), byte(c.k)}, uint32(c.m/64)))
}

// ReadBitsAndBlooms reads what WriteTo, MarshalBinary or GobEncode of
// github.com/bits-and-blooms/bloom/v3 wrote, and consumes exactly that. The format
// has no checksum, so damage to the bits goes unnoticed.
func ReadBitsAndBlooms[K Key](r io.Reader) (*Classic[K], error) {
	var head struct{ M, K, Length uint64 }
	if err := binary.Read(r, binary.BigEndian, &head); err != nil {
		return nil, noEOF(err)
	}
	// A filter from FromWithM has the length of its whole words.
	if head.Length != head.M && head.Length != (head.M+63)&^63 {
		return nil, corruptf("a bits-and-blooms filter with m = %d cannot have %d bits", head.M, head.Length)
	}
	return classicOf[K](readForeign(r, SchemeBitsAndBlooms, head.M, head.K))
}

// WriteBitsAndBlooms writes what that package's ReadFrom reads. The filter must
// have [SchemeBitsAndBlooms].
func (f *Classic[K]) WriteBitsAndBlooms(w io.Writer) (int64, error) {
	c := &f.cells
	if c.scheme != SchemeBitsAndBlooms {
		return 0, fmt.Errorf("bloom: the bits-and-blooms format needs the scheme of that name, not %s", c.scheme)
	}
	return c.writeForeign(w, bigEndianWords(c.m, c.k, c.m))
}

// bitsAndBloomsJSON is that package's binary form, with m and k taken out.
type bitsAndBloomsJSON struct {
	M    uint64 `json:"m"`
	K    uint64 `json:"k"`
	Rest string `json:"b"`
}

// UnmarshalBitsAndBloomsJSON is [ReadBitsAndBlooms] for that package's JSON.
func UnmarshalBitsAndBloomsJSON[K Key](data []byte) (*Classic[K], error) {
	var form bitsAndBloomsJSON
	jsonErr := json.Unmarshal(data, &form)
	file, err := base64.URLEncoding.AppendDecode(bigEndianWords(form.M, form.K), []byte(form.Rest))
	if err := errors.Join(jsonErr, err); err != nil {
		return nil, corruptf("%w", err)
	}
	r := bytes.NewReader(file)
	f, err := ReadBitsAndBlooms[K](r)
	if err == nil && r.Len() > 0 {
		return nil, errTrailing(r.Len())
	}
	return f, err
}

// MarshalBitsAndBloomsJSON is [Classic.WriteBitsAndBlooms] for that package's JSON.
func (f *Classic[K]) MarshalBitsAndBloomsJSON() ([]byte, error) {
	var file bytes.Buffer
	if _, err := f.WriteBitsAndBlooms(&file); err != nil {
		return nil, err
	}
	return json.Marshal(bitsAndBloomsJSON{f.cells.m, f.cells.k, base64.URLEncoding.EncodeToString(file.Bytes()[16:])})
}

func readForeign(r io.Reader, scheme Scheme, m, k uint64) (cells, error) {
	l := layout{kind: KindClassic, scheme: scheme, m: m, k: k}
	if err := l.check(); err != nil {
		return cells{}, corruptf("%w", err)
	}
	table, err := receive(r, l.size(), func(chunk []byte) { swapWords(chunk, chunk) })
	if err != nil {
		return cells{}, err
	}
	c := cellsOver(l, table)
	return c, c.checkPadding()
}

func (c *cells) writeForeign(w io.Writer, head []byte) (int64, error) {
	e := encoder{w: w}
	e.write(head)
	buf := make([]byte, min(len(c.bytes), fileChunk))
	for chunk := range slices.Chunk(c.bytes, fileChunk) {
		swapWords(buf, chunk)
		e.write(buf[:len(chunk)])
	}
	runtime.KeepAlive(c)
	return e.written, e.err
}

// swapWords copies src to dst, and reverses the bytes of each word.
func swapWords(dst, src []byte) {
	for i := 0; i+8 <= len(src); i += 8 {
		binary.BigEndian.PutUint64(dst[i:i+8], binary.LittleEndian.Uint64(src[i:i+8]))
	}
}

func bigEndianWords(words ...uint64) (b []byte) {
	for _, word := range words {
		b = binary.BigEndian.AppendUint64(b, word)
	}
	return b
}
