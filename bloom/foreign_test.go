package bloom

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/twmb/murmur3"
)

// A foreignFile is a line of testdata/formats.
type foreignFile struct {
	FileHex string `json:"file_hex"`

	Strategy int
	Funnel   string
	N        uint64
	P        float64
	Keys     []string

	M        uint64
	K        int
	KeysHex  []string `json:"keys_hex"`
	JSONForm string   `json:"json_form"`
	MadeBy   string   `json:"made_by"`
}

func (f foreignFile) bytes() []byte { return made(hex.DecodeString(f.FileHex)) }

func foreignFiles(name string) (files []foreignFile) {
	for d := json.NewDecoder(bytes.NewReader(made(os.ReadFile("testdata/formats/" + name + ".jsonl")))); d.More(); {
		var f foreignFile
		if err := d.Decode(&f); err != nil {
			panic(err)
		}
		files = append(files, f)
	}
	return files
}

// funnel gives the bytes that Guava hashes for a key.
func funnel(name, key string) []byte {
	switch name {
	case "utf16le":
		return made(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(key))))
	case "long":
		return binary.LittleEndian.AppendUint64(nil, uint64(made(strconv.ParseInt(key, 10, 64))))
	case "int":
		return funnel("long", key)[:4]
	case "bytes_hex":
		return made(hex.DecodeString(key))
	}
	return []byte(key)
}

type foreignFormat struct {
	files []foreignFile
	read  func(io.Reader) (*Classic[string], error)
	write func(*Classic[string], io.Writer) (int64, error)
}

var (
	guavaFormat         = foreignFormat{foreignFiles("guava-31.1"), ReadGuava[string], (*Classic[string]).WriteGuava}
	bitsAndBloomsFormat = foreignFormat{foreignFiles("bits-and-blooms-3.7.2"), ReadBitsAndBlooms[string], (*Classic[string]).WriteBitsAndBlooms}
)

func (format foreignFormat) encode(f *Classic[string]) []byte {
	var b bytes.Buffer
	made(format.write(f, &b))
	return b.Bytes()
}

// check fills f, and compares it with the other library's file in both directions.
func (format foreignFormat) check(t *testing.T, f *Classic[string], keys []string, file []byte) {
	t.Helper()
	f.AddAll(keys)
	if got := format.encode(f); !bytes.Equal(got, file) {
		t.Errorf("wrote %x\nwant  %x", got, file)
	}
	r := bytes.NewReader(slices.Concat(file, []byte("rest")))
	read := made(format.read(r))
	if r.Len() != len("rest") || passed(read, keys) != len(keys) || !bytes.Equal(format.encode(read), file) {
		t.Errorf("misread %x", file)
	}
	for n := range file {
		if _, err := format.read(bytes.NewReader(file[:n])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut to %d bytes: %v", n, err)
		}
	}
}

func TestGuavaFiles(t *testing.T) {
	for _, c := range guavaFormat.files {
		var keys []string
		for _, key := range c.Keys {
			keys = append(keys, string(funnel(c.Funnel, key)))
		}
		guavaFormat.check(t, made(NewClassic[string](c.N, c.P, WithScheme(guavaStrategies[c.Strategy]))), keys, c.bytes())
	}
}

func TestBitsAndBloomsFiles(t *testing.T) {
	for _, c := range bitsAndBloomsFormat.files {
		f := made(NewClassicSized[string](c.M, c.K, WithScheme(SchemeBitsAndBlooms)))
		if _, err := fmt.Sscanf(c.MadeBy, "NewWithEstimates(%d,%g)", &c.N, &c.P); err == nil {
			f = made(NewClassic[string](c.N, c.P, WithScheme(SchemeBitsAndBlooms)))
		}
		var keys []string
		for _, key := range c.KeysHex {
			keys = append(keys, string(funnel("bytes_hex", key)))
		}
		bitsAndBloomsFormat.check(t, f, keys, c.bytes())

		if got := string(made(f.MarshalBitsAndBloomsJSON())); got != c.JSONForm {
			t.Errorf("wrote %s\nwant  %s", got, c.JSONForm)
		}
		if read := made(UnmarshalBitsAndBloomsJSON[string]([]byte(c.JSONForm))); !bytes.Equal(bitsAndBloomsFormat.encode(read), c.bytes()) {
			t.Errorf("misread %s", c.JSONForm)
		}
	}
}

func TestMurmurWithOneAtEveryLength(t *testing.T) {
	for n := range 200 {
		key := strings.Repeat("abcdefg", 30)[:n]
		c, d := murmurWithOne(key)
		if wantC, wantD := murmur3.StringSum128(key + "\x01"); c != wantC || d != wantD {
			t.Errorf("length %d", n)
		}
	}
}

func TestForeignReadersCheckEachField(t *testing.T) {
	for name, file := range map[string][]byte{
		"strategy":       {2, 3, 0, 0, 0, 1},
		"no probes":      {1, 0, 0, 0, 0, 1},
		"no words":       {1, 3, 0, 0, 0, 0},
		"negative words": {1, 3, 0x80, 0, 0, 1},
		"our own format": fileOf(made(New[string](1, 0.1))),
	} {
		if _, err := ReadGuava[string](bytes.NewReader(append(file, make([]byte, 8)...))); !errors.Is(err, ErrCorrupt) {
			t.Errorf("Guava, %s: %v", name, err)
		}
	}
	for name, words := range map[string][]uint64{
		"no bits": {0, 3, 0}, "no probes": {64, 0, 64, 0}, "endless probes": {64, 1 << 60, 64, 0},
		"short": {100, 3, 64, 0, 0}, "long": {60, 3, 128, 0, 0}, "huge": {1<<64 - 1, 3, 0}, "padding": {60, 3, 60, 1 << 60},
	} {
		if _, err := ReadBitsAndBlooms[string](bytes.NewReader(bigEndianWords(words...))); !errors.Is(err, ErrCorrupt) {
			t.Errorf("bits-and-blooms, %s: %v", name, err)
		}
	}
}

func TestForeignWritersRefuseWhatWouldBeMisread(t *testing.T) {
	ours, ragged := made(NewClassicSized[string](64, 3)), made(NewClassicSized[string](100, 3, WithScheme(SchemeGuava)))
	for _, write := range []func(io.Writer) (int64, error){ours.WriteGuava, ours.WriteBitsAndBlooms, ragged.WriteGuava, ragged.WriteBitsAndBlooms} {
		if n, err := write(io.Discard); n != 0 || err == nil {
			t.Errorf("wrote %d bytes, %v", n, err)
		}
	}
}

func (format foreignFormat) fuzz(f *testing.F) {
	for _, c := range format.files {
		f.Add(c.bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if filter, err := format.read(bytes.NewReader(data)); err == nil {
			if again := made(format.read(bytes.NewReader(format.encode(filter)))); !bytes.Equal(fileOf(again), fileOf(filter)) {
				t.Error("it changed on being written and read")
			}
			checkUsable(t, filter)
		}
	})
}

func FuzzReadGuava(f *testing.F)         { guavaFormat.fuzz(f) }
func FuzzReadBitsAndBlooms(f *testing.F) { bitsAndBloomsFormat.fuzz(f) }

func FuzzBitsAndBloomsJSON(f *testing.F) {
	for _, c := range bitsAndBloomsFormat.files {
		f.Add([]byte(c.JSONForm))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if filter, err := UnmarshalBitsAndBloomsJSON[string](data); err == nil {
			checkUsable(t, filter)
		}
	})
}
