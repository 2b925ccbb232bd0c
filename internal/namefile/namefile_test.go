package namefile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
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
		if row.Skip != "" {
			part += "(" + row.Skip + ")"
		}
		parts = append(parts, part)
	}
	if err != nil {
		parts = append(parts, "error: "+err.Error())
	}
	return strings.Join(parts, " ")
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
)

type example struct {
	text    string
	options Options
	want    string
}

var readable = []example{
	{"", pipe, ""},
	{"\n \n", csvFile, ""},
	{"x", pipe, "1:x"},
	{"\ufeffalice\r\n\r\n 007 \r\n\ufeffo'neil", pipe, "1:alice 3:007 4:o'neil"},
	{"alice\rbob\r", pipe, "1:alice 2:bob"},
	{"alice\nlogin\nsmith, j\n\"q\nuser,1\nbob\n", pipe, "1:alice 2:login 3:smith, j 4:\"q 5:user,1 6:bob"},
	{"{x}\n[y]\n", pipe, "1:{x} 2:[y]"},
	{"name\na,b\n", Options{Format: "list"}, "1:name 2:a,b"},
	{"a\x00b\nc\n", Options{Encoding: "utf-8"}, "1:a\x00b(the name holds a NUL character) 2:c"},
	{strings.Repeat("a", MaxField+1), pipe, "1:" + strings.Repeat("a", 80) + "…(the name is longer than 16384 bytes)"},
	{"Zo\xeb\n", Options{Encoding: "latin1"}, "1:Zoë"},
	{utf16(unicode.LittleEndian, unicode.UseBOM, "id\tlogin\r\n1\tZoë\r\n"), pipe, "2:Zoë=1"},
	{utf16(unicode.BigEndian, unicode.IgnoreBOM, "Zoë"), Options{Encoding: "utf-16be"}, "1:Zoë"},
	{zipped("username\nalice\n"), Options{FileName: "u.csv.GZ"}, "2:alice"},

	{"alice\n\"b,ob\"\n", csvFile, "1:alice 2:b,ob"},
	{"\"alice\"\n\"bob\"\n", pipe, "1:alice 2:bob"},
	{"alice,\nbob,\n", pipe, "1:alice 2:bob"},
	{"Username\nname\n", csvFile, "2:name"},
	{"All our users\nUsername\nalice\n", csvFile, "3:alice"},
	{"Users\n\nUsername\nalice\n", csvFile, "4:alice"},
	{"Nutzer\nalice\n", Options{Column: "nutzer"}, "2:alice"},
	{",username\n0,alice\n1,bob\n", pipe, "2:alice 3:bob"},

	{"id,username\n", pipe, ""},
	{"id,name,username\n1,Al Ice,alice\n", pipe, "2:alice=1"},
	{" User ID ; User Name \r\n7;\"a;\"\"b\"\r\n;\r\n8;\r\n", pipe, "2:a;\"b=7 4:=8(the name is empty)"},
	{"sep=;\nUsers, by name;;\nUser;admin\n\nid;login;bio\n1;007;a,b,c,d\n", csvFile, "6:007=1"},
	{"Exported,today\n\nid,login\n1,name\n\n2,user\n", csvFile, "4:name=1 6:user=2"},
	{"login,bio\na, \"x\ny\" \nb,5\" tall\n", pipe, "2:a 4:b"},
	{"id,login,\n1,a\n2,b,,\nid,login\n", pipe, "2:a=1 3:b=2 4:login=id(the row repeats the header)"},
	{"id\tlogin\tbio\n1\t\\N\t\"x\n\\N\tb\tx\"\n3\t\"c\"\t\"hi\" there\n", pipe, "2:=1(the name is null) 3:b 4:c=3"},
	{"id|handle\n1|a\n", pipe, "2:a=1"},
	{"id,user_id,login\n1,2,a\n", Options{OwnerColumn: "USER_ID"}, "2:a=2"},
	{"id,user_id,login\n1,2,a\n", Options{OwnerColumn: NoOwner}, "2:a"},
	{"2,alice\n3,name\n", Options{Column: "2", OwnerColumn: "1"}, "1:alice=2 2:name=3"},

	{`{"id":12345678901234567890,"x":{"login":["}",1]},"login":"Zo\u00eb"}` + "\n\n" + `{ "Login" : 7 }`, pipe, "1:Zoë=12345678901234567890 3:7"},
	{"{\"id\":1}\n{\"name\":null}\n{\"name\":[]}\n{\"name\":\"a\\u0000\"}\n{ }", pipe,
		"1:=1(the line has no field \"name\") 2:(the name is null) 3:[](the name is neither text nor a number) 4:a\x00(the name holds a NUL character) 5:(the line has no fields)"},
	{"\"a\\\"\"\n", Options{FileName: "u.jsonl"}, "1:a\""},
	{`{"login":"a","key":"k","state":"CA"}`, pipe, "1:a"},
}

func TestReadable(t *testing.T) {
	for _, c := range readable {
		if got := describe(c.text, c.options); got != c.want {
			t.Errorf("%.100q\n got %q\nwant %q", c.text, got, c.want)
		}
	}
}

var refused = []example{
	{"a", Options{Format: "xml"}, "--format"},
	{"a", Options{Encoding: "klingon"}, "--encoding"},
	{"a", Options{Format: "list", Column: "a"}, "a list has no columns"},
	{"alice\nZo\xeb\n", pipe, "1:alice error: line 2 is not UTF-8; name the file's encoding with --encoding"},
	{"Caf\xe9\nid,login\n", csvFile, "line 1 is not UTF-8"},
	{"a\n\x81\n", Options{Encoding: "shift_jis"}, "line 2 is not valid shift_jis"},
	{utf16(unicode.LittleEndian, unicode.IgnoreBOM, "alice\n"), pipe, "--encoding utf-16le"},
	{utf16(unicode.LittleEndian, unicode.UseBOM, "a\nb")[:7], pipe, "line 2 is not valid UTF-16"},
	{"PK\x03\x04", pipe, "save it as CSV"},
	{zipped("a"), pipe, "gunzip"},
	{"", Options{FileName: "a.gz"}, "not gzip"},
	{zipped("alice\nbob\ncarol\n")[:25], Options{FileName: "a.gz"}, "unexpected EOF"},

	{"login\nalice\n", pipe, `line 1: is "login" a header or a name?`},
	{"Users\nlogin\nalice\n", csvFile, `line 2: is "login" a header or a name?`},
	{"email\na@example.com\n", csvFile, "a header or a name?"},
	{"mary ann\nnick\nbob\n", csvFile, "a header or a name?"},
	{"1,alice\n\n2,nick\n", csvFile, "give --column a number"},
	{"1,\"a\"b\n2,c\n", pipe, "give --column a number"},
	{strings.Repeat("a,", maxColumns), pipe, "columns"},
	{"// users\n{\"name\":\"a\"}\n{\"name\":\"b\"}\n", pipe, "line 1: not valid JSON"},
	{"id username\n1 alice\n", pipe, "lined up with spaces"},
	{" username \n----------\n alice\n(1 row)\n", Options{Column: "username"}, "line 2 is a ruler"},
	{"| id | login |\n|---|---|\n| 1 | alice |\n", pipe, "line 2 is a ruler"},
	{"alice\nbob\n", Options{Column: "login"}, `--column "login" matches no column`},
	{"alice\nbob\n", Options{OwnerColumn: "id"}, "--column"},
	{"login,handle\na,b\n", pipe, `both "login" and "handle" could hold the names; choose with --column`},
	{"id,uid,login\n1,2,a\n", pipe, "--owner-column"},
	{"Title\nNr;Nutzer\n1;a\n", pipe, `(the columns are "Nr", "Nutzer")`},
	{"1,alice\n2,name\n3,bob\n", pipe, "give --column a number"},
	{"id,login\n1,a\n", Options{Column: "nick"}, `(the columns are "id", "login")`},
	{"id,login\n1,a\n", Options{Column: "2"}, "a header or a name?"},
	{"1,a\n", Options{Column: "3"}, "no column 3"},
	{"id,login\n1,a\n2,b,c\n", pipe, "2:a=1 error: line 3 has 3 cells"},
	{"id,login,mail\nb,b@example.com\n", pipe, "line 2 has 2 cells"},
	{"id,login\n1,a\n2,\"b\n3,c\n", pipe, "2:a=1 error: line 3: a quote is opened and never closed"},
	{"id,login\n1,\"a\"b\n", pipe, "line 2: text follows a closing quote"},

	{"{\"name\":\"a\"}\n{\"name\":\n", pipe, "1:a error: line 2: not valid JSON"},
	{"[\n{\"name\":\"a\"}\n]", pipe, "jq -c"},
	{`{"mail":"a"}`, pipe, `(the columns are "mail")`},
	{`{"_id":{"$oid":"1"},"name":"a"}`, pipe, "--owner-column"},
	{`{"name":"a","owner":"1","state":"gone","key":"a"}`, pipe, `state is "gone"`},
	{`{"name":"a","state":"claimed","key":"a"}`, pipe, `needs "owner"`},
	{`{"name":"a","owner":"1","state":"held","key":"a"}`, pipe, "needs held_until"},
	{`{"name":"a","owner":"1","state":"cooling","key":"a"}`, pipe, "needs cooling_until"},
	{`{"name":"a","owner":"1","state":"cooling","cooling_until":"soon","key":"a"}`, pipe, "not a time"},
	{`{"name":"a","owner":"1","state":"claimed","key":"%"}`, pipe, "not a key"},
}

func TestRefused(t *testing.T) {
	for _, c := range refused {
		if got := describe(c.text, c.options); !strings.Contains(got, "error: ") || !strings.Contains(got, c.want) {
			t.Errorf("%.100q\n got %q\nwant %q in an error", c.text, got, c.want)
		}
	}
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
type endless string

func (e endless) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		n += copy(p[n:], e)
	}
	return n, nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	for start, rest := range map[string]endless{"a\nb": "bbbbbbbb", "id,login\n1,\"a": "2,bobby\n"} {
		if _, err := readAll(io.MultiReader(strings.NewReader(start), rest), pipe); err == nil || !strings.Contains(err.Error(), "line 2: the row is longer") {
			t.Errorf("%q: %v", start, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	for i, c := range append(readable, refused...) {
		f.Add(c.text[:min(len(c.text), 200)], uint8(i))
	}
	options := []Options{pipe, csvFile, {Format: "tsv"}, {Format: "jsonl"}, {Column: "2"}, {Column: "login", OwnerColumn: "id"}, {Encoding: "latin1"}}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		rows, _ := readAll(strings.NewReader(text), options[int(choice)%len(options)])
		var last int64
		for _, row := range rows {
			both := row.Name + row.Owner
			usable := row.Name == strings.TrimSpace(row.Name) && row.Name != "" && !strings.Contains(both, "\x00")
			if row.Line <= last || strings.ToValidUTF8(both, "") != both || row.Skip == "" && row.Export == nil && !usable {
				t.Fatalf("after line %d: %+v", last, row)
			}
			last = row.Line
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
		{"export", "", `{"name":"%[2]s%[1]d","owner":"%[1]d","state":"claimed","key":"%[2]s%[1]d"}` + "\n"},
	} {
		text := []byte(c.header)
		random := rand.New(rand.NewPCG(1, 2))
		for i := range n {
			text = fmt.Appendf(text, c.row, i, "alexanderson"[:3+random.IntN(10)])
		}
		b.Run(c.kind, func(b *testing.B) {
			for b.Loop() {
				r, err := NewReader(bytes.NewReader(text), pipe)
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
