package namefile

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

var deadline = time.Date(2030, 1, 31, 12, 0, 0, 5e6, time.UTC)

func TestExportLine(t *testing.T) {
	got := AppendExport(nil, "Zoë", "7", Export{Key: []byte("zoë%\xff"), State: Held, HeldUntil: deadline.In(time.FixedZone("", 3600)), Forever: true})
	want := `{"name":"Zoë","owner":"7","state":"held","held_until":"2030-01-31T12:00:00.005Z","cooling_until":null,"key":"zoë%25%FF"}` + "\n"
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestExportRoundTrip(t *testing.T) {
	var everyByte []byte
	for c := range 256 {
		everyByte = append(everyByte, byte(c))
	}
	want := []Row{
		{Export: &Export{Key: []byte("erased"), State: Cooling, CoolingUntil: deadline, KeyVersion: `a="b"`}},
		{Name: "\"o\\\n%41\u2028", Owner: " 7 ", Export: &Export{Key: everyByte, State: Claimed}},
		{Name: "a", Export: &Export{Key: []byte("a+%41"), State: Cooling, Forever: true}},
		{Name: "b", Owner: "1", Export: &Export{Key: []byte("b"), State: Held, HeldUntil: deadline}},
		{Name: "c", Owner: "1", Export: &Export{Key: []byte("c"), State: Held, HeldUntil: deadline, CoolingUntil: deadline.Add(time.Hour)}},
	}
	var text []byte
	for i, row := range want {
		want[i].Line = int64(i + 1)
		line := AppendExport(nil, row.Name, row.Owner, *row.Export)
		var fields struct{ Name string }
		if err := json.Unmarshal(line, &fields); err != nil || fields.Name != row.Name {
			t.Errorf("%s reads as %q: %v", line, fields.Name, err)
		}
		text = append(text, line...)
	}
	for _, o := range []Options{pipe, {Column: "name", OwnerColumn: "owner"}} {
		if got, err := readAll(bytes.NewReader(text), o); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %+v: %v", text, got, err)
		}
	}
}

func TestReport(t *testing.T) {
	var b strings.Builder
	r := NewReport(&b)
	for _, name := range []string{"=1+1", "\t@a", "a,\"b\"\x00"} {
		if err := r.Write(7, "collision", name, "+1", "why"); err != nil {
			t.Fatal(err)
		}
	}
	want := "\ufeffline,kind,name,owner,detail\n7,collision,'=1+1,'+1,why\n7,collision,'\t@a,'+1,why\n7,collision,\"a,\"\"b\"\"␀\",'+1,why\n"
	if err := r.Flush(); err != nil || b.String() != want {
		t.Errorf("got %q, %v", b.String(), err)
	}
}

func BenchmarkAppendExport(b *testing.B) {
	dst, e := make([]byte, 0, 256), Export{Key: []byte("jane.roel984"), State: Claimed}
	for b.Loop() {
		AppendExport(dst, "jane.roe1984", "1234567", e)
	}
}
