package bloom

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"flag"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
)

var updateGolden = flag.Bool("update", false, "rewrite the golden files")

// goldenKeys take every path through the hash.
var goldenKeys = append(numbered("key", 60), "", "a", "Jürgen", strings.Repeat("17", 10), strings.Repeat("0123456789", 11))

// A storable is a filter of any kind.
type storable interface {
	Querier[string]
	io.WriterTo
}

// addTo adds keys to any kind but Static.
func addTo(f Querier[string], keys []string) {
	if s, ok := f.(Set[string]); ok {
		s.AddAll(keys)
	}
}

// oneOfEachKind returns filters that hold goldenKeys.
func oneOfEachKind(capacity uint64) []storable {
	sets := []storable{
		made(New[string](capacity, 0.01)),
		made(NewConcurrent[string](capacity, 1e-6, WithSeed(7))),
		made(NewScalable[string](capacity/8, 0.01, WithSeed(8))),
		made(NewClassic[string](capacity, 0.01, WithSeed(9))),
		made(NewCounting[string](capacity, 0.05, WithScheme(SchemeTextbook))),
		made(NewStatic(append(numbered("static", int(capacity/100)), goldenKeys...), 0.001, WithSeed(10))),
		made(NewCuckoo[string](capacity*5/8, 0.01, WithSeed(11))), // the smaller overflows
		made(newStillWindow[string](capacity, 0.01, WithSeed(12))),
	}
	for _, s := range sets {
		addTo(s, goldenKeys)
	}
	return sets
}

func fileOf(s io.WriterTo) []byte {
	var b bytes.Buffer
	if n := made(s.WriteTo(&b)); n != int64(b.Len()) {
		panic("WriteTo miscounted")
	}
	return b.Bytes()
}

func zeroLike(s storable) storable {
	return reflect.New(reflect.TypeOf(s).Elem()).Interface().(storable)
}

func TestGoldenFiles(t *testing.T) {
	for _, s := range oneOfEachKind(80) {
		path := filepath.Join("testdata", "golden", s.Info().Kind.String()+".bloom")
		if *updateGolden {
			if err := os.WriteFile(path, fileOf(s), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		golden := made(os.ReadFile(path))
		if !bytes.Equal(fileOf(s), golden) {
			t.Errorf("%s is no longer written the same", path)
		}
		if read := made(ReadAny[string](bytes.NewReader(golden))); passed(read, goldenKeys) != len(goldenKeys) {
			t.Errorf("%s has lost keys", path)
		}
	}
}

func TestReadReturnsWhatWasWrittenAndNoMore(t *testing.T) {
	for _, capacity := range []uint64{80, 2_000_000} { // the larger is mapped, and arrives in steps
		sets, more := oneOfEachKind(capacity), numbered("more", 2000)
		var stream bytes.Buffer
		for _, s := range sets {
			addTo(s, numbered("spread", int(capacity/100)))
			made(s.WriteTo(&stream))
		}
		r := iotest.HalfReader(&stream)
		for _, s := range sets {
			got := made(ReadAny[string](r)).(storable)
			if reflect.TypeOf(got) != reflect.TypeOf(s) || got.Info() != s.Info() {
				t.Fatalf("wrote %T %+v, read %T %+v", s, s.Info(), got, got.Info())
			}
			addTo(s, more)
			addTo(got, more)
			if !bytes.Equal(fileOf(got), fileOf(s)) {
				t.Errorf("the copy of a %T went another way", s)
			}
		}
		if _, err := Read[string](r); !errors.Is(err, io.EOF) {
			t.Errorf("after the last filter: %v", err)
		}
	}
}

// readErrors tries every reader that verifies.
func readErrors(like storable, file []byte) [3]error {
	_, readErr := ReadAny[string](bytes.NewReader(file))
	_, viewErr := NewView[string](file)
	return [3]error{readErr, viewErr, zeroLike(like).(encoding.BinaryUnmarshaler).UnmarshalBinary(file)}
}

func TestEveryTruncationAndAlteredByteIsAnError(t *testing.T) {
	for _, s := range oneOfEachKind(80) {
		file := fileOf(s)
		for i := range file {
			for reader, err := range readErrors(s, file[:i]) {
				if nothing := i == 0 && reader == 0; !nothing && (!errors.Is(err, ErrCorrupt) || !errors.Is(err, io.ErrUnexpectedEOF)) {
					t.Fatalf("%T cut to %d bytes, reader %d: %v", s, i, reader, err)
				}
			}
			for _, flip := range []byte{0x01, 0x80, 0xff} {
				file[i] ^= flip
				for reader, err := range readErrors(s, file) {
					if !errors.Is(err, ErrCorrupt) {
						t.Fatalf("%T with byte %d altered, reader %d: %v", s, i, reader, err)
					}
				}
				file[i] ^= flip
			}
		}
		if errs := readErrors(s, append(file, 0)); errs[0] != nil || errs[1] == nil || errs[2] == nil {
			t.Errorf("%T with a byte after it: %v", s, errs)
		}
	}
}

func TestAHeaderIsBoundToItsTable(t *testing.T) {
	a, b := fileOf(made(New[string](80, 0.01))), fileOf(made(New[string](80, 0.01, WithSeed(1))))
	if _, err := Read[string](bytes.NewReader(slices.Concat(a[:headerSize], b[headerSize:]))); !errors.Is(err, ErrCorrupt) {
		t.Errorf("one filter's header on another's table: %v", err)
	}
}

func headerOnly(h header) []byte {
	var fields [headerFields]byte
	h.put(&fields)
	return binary.LittleEndian.AppendUint32(fields[:], crc32.Checksum(fields[:], castagnoli))
}

func TestAHeaderCannotMakeReadAllocate(t *testing.T) {
	little := make([]byte, 1000)
	for name, read := range map[string]func() error{
		"blocked": func() error {
			h := header{kind: KindBlocked, probes: 8, capacity: 1, rate: 0.5, count: maxLines}
			_, err := Read[string](bytes.NewReader(append(headerOnly(h), little...)))
			return err
		},
		"counting": func() error {
			_, err := Read[string](bytes.NewReader(append(headerOnly(header{kind: KindCounting, probes: 3, count: 1 << 30}), little...)))
			return err
		},
		"guava": func() error {
			_, err := ReadGuava[string](bytes.NewReader(append([]byte{1, 3, 0x7f, 0xff, 0xff, 0xff}, little...)))
			return err
		},
		"bits-and-blooms": func() error {
			_, err := ReadBitsAndBlooms[string](bytes.NewReader(append(bigEndianWords(1<<33, 3, 1<<33), little...)))
			return err
		},
	} {
		var before, after runtime.MemStats
		mappedBefore := held.Load()
		runtime.ReadMemStats(&before)
		err := read()
		runtime.ReadMemStats(&after)
		if heap := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || heap > 100<<10 || held.Load() > mappedBefore {
			t.Errorf("%s: %v, after %d bytes of heap and %d mapped", name, err, heap, held.Load()-mappedBefore)
		}
	}
}

func TestImpossibleHeadersAreRefused(t *testing.T) {
	for _, h := range []header{
		{kind: 0, probes: 8, capacity: 1, rate: 0.5, count: 1},
		{kind: KindBlocked, probes: 8, capacity: 1, rate: 0.5},
		{kind: KindBlocked, probes: 9, capacity: 1, rate: 0.5, count: 1},
		{kind: KindBlocked, probes: 800, capacity: 1, rate: 0.5, count: 1},
		{kind: KindBlocked, probes: 8, capacity: 1, rate: 0.5, count: 1 << 58},
		{kind: KindBlocked, probes: 8, capacity: 1, rate: 0.5, count: 1, scheme: SchemeGuava},
		{kind: KindScalable, rate: 0.5},
		{kind: KindScalable, rate: 0.5, count: 1 << 40},
		{kind: KindScalable, rate: 2, count: 1},
		{kind: KindClassic, count: 64},
		{kind: KindClassic, probes: 3, count: 64, scheme: 99},
		{kind: KindClassic, probes: 3, count: 64, scheme: SchemeGuava, seed: 1},
		{kind: KindClassic, probes: 3, count: 64, rate: 0.5},
		{kind: KindCounting, probes: 3, count: 1 << 62},
		{kind: KindStatic, rate: 0.5, count: 2, extra: 1},
		{kind: KindStatic, probes: 64, rate: 0.5, count: 2, extra: 1},
		{kind: KindStatic, probes: 8, rate: 0.5, count: 1, extra: 1},
		{kind: KindStatic, probes: 8, rate: 0.5, count: 2},
		{kind: KindStatic, probes: 8, rate: 0.5, count: 1 << 58, extra: 1},
		{kind: KindCuckoo, probes: 8, capacity: 1, rate: 0.5},
		{kind: KindCuckoo, probes: 58, capacity: 1, rate: 0.5, count: 1},
		{kind: KindCuckoo, probes: 8, capacity: 1, rate: 0.5, count: 1 << 59},
		{kind: KindCuckoo, probes: 8, capacity: 1, rate: 0.5, count: 1, extra: 1 << 61},
		{kind: KindWindow, rate: 0.5},
		{kind: KindWindow, rate: 0.5, count: 1 << 63},
	} {
		if _, err := Read[string](bytes.NewReader(headerOnly(h))); !errors.Is(err, ErrCorrupt) || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%+v: %v", h, err)
		}
	}
}

type fullDisk struct{ room int }

var errFullDisk = errors.New("disk full")

func (d *fullDisk) Write(b []byte) (int, error) {
	n := min(len(b), d.room)
	if d.room -= n; n < len(b) {
		return n, errFullDisk
	}
	return n, nil
}

func TestErrorsOfTheStreamAreKept(t *testing.T) {
	for _, s := range oneOfEachKind(80) {
		file := fileOf(s)
		for _, at := range []int{0, 10, 100, len(file) - 1} {
			if n, err := s.WriteTo(&fullDisk{at}); n != int64(at) || !errors.Is(err, errFullDisk) {
				t.Errorf("%T with room for %d: wrote %d, %v", s, at, n, err)
			}
			broken := io.MultiReader(bytes.NewReader(file[:at]), iotest.ErrReader(io.ErrClosedPipe))
			if _, err := ReadAny[string](broken); !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, ErrCorrupt) {
				t.Errorf("%T from a reader that fails at %d: %v", s, at, err)
			}
		}
		if _, err := zeroLike(s).WriteTo(io.Discard); err == nil {
			t.Errorf("wrote a zero %T", s)
		}
	}
}

func TestEncodingInterfaces(t *testing.T) {
	sets := oneOfEachKind(80)
	for _, s := range sets {
		file := fileOf(s)
		if got := made(s.(encoding.BinaryAppender).AppendBinary([]byte("x"))); string(got) != "x"+string(file) {
			t.Errorf("%T: AppendBinary differs from WriteTo", s)
		}
		var wire bytes.Buffer
		viaGob, viaJSON := zeroLike(s), zeroLike(s)
		err := errors.Join(gob.NewEncoder(&wire).Encode(s), gob.NewDecoder(&wire).Decode(viaGob), json.Unmarshal(made(json.Marshal(s)), viaJSON))
		if err != nil || !bytes.Equal(fileOf(viaGob), file) || !bytes.Equal(fileOf(viaJSON), file) {
			t.Errorf("%T changed in gob or JSON (%v)", s, err)
		}

		for _, target := range oneOfEachKind(80) {
			from, to, data := s.Info().Kind, target.Info().Kind, fileOf(s)
			err := target.(encoding.BinaryUnmarshaler).UnmarshalBinary(data)
			clear(data)
			suits := from == to || from <= KindConcurrent && to <= KindConcurrent
			if (err == nil) != suits || target.Info().Kind != to || passed(target, goldenKeys) != len(goldenKeys) {
				t.Errorf("%s into %s: %v", from, to, err)
			}
		}
	}
}

// Under the race detector, this also shows that a Concurrent that was read is still one.
func TestWriteToWhileOthersAdd(t *testing.T) {
	empty := fileOf(made(NewConcurrent[uint64](500_000, 0.01)))
	var unmarshalled Concurrent[uint64]
	if err := unmarshalled.UnmarshalBinary(empty); err != nil {
		t.Fatal(err)
	}
	for _, f := range []Set[uint64]{made(Read[uint64](bytes.NewReader(empty))), &unmarshalled} {
		var added atomic.Uint64
		var adder sync.WaitGroup
		const keys = 100_000
		adder.Go(func() {
			for key := range uint64(keys) {
				f.Add(key)
				added.Store(key + 1)
			}
		})
		for before := uint64(0); before < keys; {
			before = added.Load()
			snapshot := made(Read[uint64](bytes.NewReader(fileOf(f))))
			for key := before - min(before, 5000); key < before; key++ {
				if !snapshot.MayContain(key) {
					t.Fatalf("key %d, added before the call, is missing", key)
				}
			}
		}
		adder.Wait()
	}
}

// checkUsable drives a filter that came from unknown bytes.
func checkUsable(t *testing.T, s Set[string]) {
	s.AddAll(goldenKeys)
	if passed(s, goldenKeys) != len(goldenKeys) {
		t.Error("keys were lost")
	}
}

// FuzzRead also repairs the checksums, or no change would get past them.
func FuzzRead(f *testing.F) {
	for _, s := range oneOfEachKind(80) {
		f.Add(fileOf(s))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		inputs := [][]byte{data}
		if view, err := NewTrustedView[string](data); err == nil {
			passed(&view, goldenKeys)
			inputs = append(inputs, made(view.contents.appendTo(nil)))
		}
		for _, file := range inputs {
			r := bytes.NewReader(file)
			s, err := ReadAny[string](r)
			if _, viewErr := NewView[string](file); (viewErr == nil) != (err == nil && r.Len() == 0) {
				t.Fatalf("Read says %v, NewView %v", err, viewErr)
			}
			if err != nil {
				continue
			}
			// A window goes by the clock: it may move its start, and forget at once.
			if s.Info().Kind == KindWindow {
				addTo(s, goldenKeys)
				passed(s, goldenKeys)
				continue
			}
			if !bytes.Equal(fileOf(s.(storable)), file[:len(file)-r.Len()]) {
				t.Error("it is not written as it was read")
			}
			if set, ok := s.(Set[string]); ok {
				checkUsable(t, set)
			}
			if cuckoo, ok := s.(*Cuckoo[string]); ok && slices.ContainsFunc(goldenKeys, func(key string) bool { return !cuckoo.Remove(key) }) {
				t.Error("a key that was added cannot be removed")
			}
		}
	})
}
