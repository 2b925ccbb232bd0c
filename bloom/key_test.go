package bloom

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"reflect"
	"testing"
)

func TestAnIntegerIsTheSameKeyInEveryType(t *testing.T) {
	type small int16
	eachKernel(t, func(t *testing.T) {
		checkIntegers[int](t)
		checkIntegers[int8](t)
		checkIntegers[small](t)
		checkIntegers[int32](t)
		checkIntegers[int64](t)
		checkIntegers[uint](t)
		checkIntegers[uint8](t)
		checkIntegers[uint16](t)
		checkIntegers[uint32](t)
		checkIntegers[uintptr](t)
	})
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uintptr
}

func checkIntegers[K integer](t *testing.T) {
	var keys []K
	var raw [][]byte
	for i := range uint64(chunkKeys + 7) {
		key := K(i * stir >> 7)
		keys, raw = append(keys, key), append(raw, binary.LittleEndian.AppendUint64(nil, uint64(key)))
	}
	for _, kind := range setKinds {
		want := made(newKind[[]byte](kind, 100, 1e-4))
		one, all := made(newKind[K](kind, 100, 1e-4)), made(newKind[K](kind, 100, 1e-4))
		want.AddAll(raw)
		all.AddAll(keys)
		for _, key := range keys {
			one.Add(key)
		}
		for _, f := range []Set[K]{one, all} {
			if view := made(NewView[[]byte](fileOf(f))); passed(&view, raw) != len(raw) {
				t.Errorf("%T: keys are not stored as their eight bytes", f)
			}
		}
		checkEveryReader(t, fileOf(want), one, keys)
	}
	checkEveryReader(t, fileOf(made(NewStatic(raw, 1e-4))), made(NewStatic(keys, 1e-4)), keys)
}

// checkEveryReader looks for keys in built, and in what each reader makes of file.
func checkEveryReader[K Key](t *testing.T, file []byte, built Querier[K], keys []K) {
	t.Helper()
	unmarshalled := reflect.New(reflect.TypeOf(built).Elem()).Interface()
	made(0, unmarshalled.(encoding.BinaryUnmarshaler).UnmarshalBinary(file))
	view, trusted := made(NewView[K](file)), made(NewTrustedView[K](file))
	for i, f := range []Querier[K]{built, made(ReadAny[K](bytes.NewReader(file))), unmarshalled.(Querier[K]), &view, &trusted} {
		found := passed(f, keys)
		for _, key := range keys {
			if f.MayContain(key) {
				found++
			}
		}
		if found != 2*len(keys) {
			t.Errorf("%T, reader %d: %d of %d lookups found their key", built, i, found, 2*len(keys))
		}
	}
}
