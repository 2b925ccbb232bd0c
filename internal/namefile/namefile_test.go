package namefile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/dibs/dibs/names"
)

func readAll(r io.Reader, o Options) (rows []Row, err error) {
	reader, err := NewReader(r, o)
	for err == nil {
		var row Row
		if row, err = reader.Next(); err == nil {
			rows = append(rows, row)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return rows, err
}

// describe gives each row as line:name, with =owner and (skip) where it has them, and then any error.
func describe(text string, o Options) string {
	rows, err := readAll(strings.NewReader(text), o)
	var parts []string
	for _, row := range rows {
		part := fmt.Sprintf("%d:%s", row.Line, row.Name)
		if row.Owner != "" {
			part += "=" + row.Owner
		}
		if row.Scope != "" {
			part += "@" + row.Scope
		}
		if row.Skip != "" {
			part += "(" + row.Skip + ")"
		}
		parts = append(parts, part)
	}
	if err != nil {
		parts = append(parts, "error: "+withFlags(err))
	}
	return strings.Join(parts, " ")
}

// withFlags spells an error's options as the command does.
func withFlags(err error) string {
	e, ok := errors.AsType[*OptionError](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), e.Error(), e.Text(func(option string) string {
		return "--" + strings.Replace(strings.ToLower(option), "rcolumn", "r-column", 1)
	}), 1)
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	text, _ = unicode.UTF16(order, bom).NewEncoder().String(text)
	return text
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

var (
	pipe    = Options{}
	csvFile = Options{FileName: "Users.CSV"}
	escaped = Options{Format: "escaped"}
	judged  = Options{Rules: defaultRules}

	defaultRules, _ = names.Load("default")
)

type example struct {
	text    string
	options Options
	want    string
}

func TestAcrossBlocks(t *testing.T) {
	const n = 30_000
	var b strings.Builder
	b.WriteString("id,bio,username\r\n")
	for i := range n {
		fmt.Fprintf(&b, "%d,\"é\"\"%s\r\n\",zoë%[1]d\r\n", i, strings.Repeat("x", i%17+i%10_000/9999*3*blockBytes))
	}
	rows, err := readAll(iotest.HalfReader(strings.NewReader(b.String()+"1,,\xff\r\n")), pipe)
	if want := fmt.Sprintf("line %d is not UTF-8", 2*n+2); len(rows) != n || err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %d rows and %v", len(rows), err)
	}
	for i, row := range rows {
		if want := (Row{Line: int64(2*i + 2), Name: fmt.Sprint("zoë", i), Owner: fmt.Sprint(i)}); row != want {
			t.Fatalf("got %+v, want %+v", row, want)
		}
	}
}

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		copied := copy(p[n:], e.text[e.at:])
		n, e.at = n+copied, (e.at+copied)%len(e.text)
	}
	return n, nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	for start, rest := range map[string]string{"a\nb": "bbbbbbbb", "id,login\n1,\"a": "2,bobby\n", `[{"login":"`: "bbbbbbbb"} {
		if _, err := readAll(io.MultiReader(strings.NewReader(start), &endless{text: rest}), pipe); err == nil || !strings.Contains(err.Error(), "is longer than 16 MiB") {
			t.Errorf("%q: %v", start, err)
		}
	}
}

// The rows come while the document is still being written, also after a long array that is not the users'.
func TestDocumentIsStreamed(t *testing.T) {
	start := `{"events":[` + strings.Repeat(`{"at":1},`, 50_000) + `{}],"players":[`
	r, err := NewReader(io.MultiReader(strings.NewReader(start), &endless{text: `{"name":"a","bio":"` + strings.Repeat("x", 1000) + `"},`}), pipe)
	for i := int64(1); i <= 2*MaxRow/1000; i++ {
		var row Row
		if err == nil {
			row, err = r.Next()
		}
		if row != (Row{Line: i, Name: "a"}) {
			t.Fatalf("row %d is %+v: %v", i, row, err)
		}
	}
}

func TestNoMessageRepeatsAHash(t *testing.T) {
	for _, hash := range []string{
		"$2y$05$SECRETcccccccccccccccccc", "{SHA}SECRETdddddddd=", "pbkdf2_sha256$600000$SECRET$x", "SECRETabcdefabcdefabcdefabcdefab", "SECRET1234abc",
	} {
		for _, c := range []example{
			{text: "alice:" + hash, options: judged}, {text: "alice:" + hash, options: Options{Format: "list"}},
			{text: "alice:" + hash, options: Options{Column: "login"}}, {text: "1,alice," + hash, options: judged},
		} {
			r, err := NewReader(strings.NewReader(c.text), c.options)
			said := fmt.Sprint(err)
			if err == nil {
				said = fmt.Sprint(r.Layout())
			}
			if strings.Contains(said, "SECRET") {
				t.Errorf("%q: %s", c.text, said)
			}
		}
	}
}

func TestLayout(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb\nc\nd\n":                                         "list|||a= b= c= ",
		"User ID\tLogin\n1\t\n2\ta\n":                          "tsv|Login|User ID|a=2 ",
		`{"users":[{"pk":1,"f":{"login":"a"}}]}`:               "json|users.f.login|pk|a=1 ",
		`{"name":"a","owner":"1","state":"claimed","key":"a"}`: "jsonl|name|owner|a=1 ",
	} {
		r, err := NewReader(strings.NewReader(text), pipe)
		if err != nil {
			t.Fatal(err)
		}
		l := r.Layout()
		got := []string{l.Format, "|", l.Column, "|", l.OwnerColumn, "|"}
		for _, row := range l.First {
			got = append(got, row.Name, "=", row.Owner, " ")
		}
		if strings.Join(got, "") != want {
			t.Errorf("%q is %q", text, got)
		}
	}
}

func FuzzReader(f *testing.F) {
	for i, c := range append(readable, refused...) {
		f.Add(c.text[:min(len(c.text), 200)], uint8(i))
	}
	options := []Options{pipe, csvFile, {Format: "tsv"}, {Format: "jsonl"}, {Column: "2"}, {Column: "login", OwnerColumn: "id"}, {Encoding: "latin1"},
		escaped, judged, {Format: "json"}, {Column: "users.p.0", ScopeColumn: "id"}, {Format: "escaped", Column: "1", ScopeColumn: "2", Null: "NULL"}}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		rows, _ := readAll(strings.NewReader(text), options[int(choice)%len(options)])
		var last int64
		for _, row := range rows {
			both := row.Name + row.Owner + row.Scope
			usable := row.Name == strings.TrimSpace(row.Name) && row.Name != "" && !strings.Contains(both, "\x00")
			if row.Line <= last || strings.ToValidUTF8(both, "") != both || row.Skip == "" && row.Export == nil && !usable {
				t.Fatalf("after line %d: %+v", last, row)
			}
			last = row.Line
		}
	})
}

// FuzzCut holds the quick cutting of objects to the library's decoding.
func FuzzCut(f *testing.F) {
	f.Add(`{"a":[1,{"b":"}\""}], "\u0062" : null,"a":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var want map[string]json.RawMessage
		if !utf8.ValidString(text) || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		got := map[string]json.RawMessage{}
		for _, f := range cut(nil, strings.TrimSpace(text)) {
			got[f.label] = []byte(f.value)
		}
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func BenchmarkReader(b *testing.B) {
	const n = 200_000
	for _, c := range []struct{ kind, header, row string }{
		{"list", "", "%[2]s%[1]d\n"},
		{"csv", "id,username\n", "%[1]d,%[2]s%[1]d\n"},
		{"wide-csv", "id,username,email,joined\r\n", "%[1]d,%[2]s%[1]d,%[2]s@example.com,2020-01-02 03:04:05\r\n"},
		{"quoted-csv", "id,username\n", "\"%[1]d\",\"%[2]s%[1]d\"\n"},
		{"jsonl", "", `{"id":%[1]d,"username":"%[2]s%[1]d"}` + "\n"},
		{"escaped", "id\tusername\n", "%[1]d\t%[2]s%[1]d\n"},
		{"json", `{"users":[{}`, `,{"id":%[1]d,"username":"%[2]s%[1]d"}`},
		{"export", "", `{"name":"%[2]s%[1]d","owner":"%[1]d","state":"claimed","key":"%[2]s%[1]d"}` + "\n"},
	} {
		text := []byte(c.header)
		random := rand.New(rand.NewPCG(1, 2))
		for i := range n {
			text = fmt.Appendf(text, c.row, i, "alexanderson"[:3+random.IntN(10)])
		}
		options := judged
		switch c.kind {
		case "json":
			text = append(text, "]}"...)
		case "escaped":
			options = escaped
		}
		b.Run(c.kind, func(b *testing.B) {
			for b.Loop() {
				r, err := NewReader(bytes.NewReader(text), options)
				for err == nil {
					_, err = r.Next()
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/row")
		})
	}
}
