package namefile

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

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
		"1:=1(the row has no field \"name\") 2:(the name is null) 3:[](the name is neither text nor a number) 4:a\x00(the name holds a NUL character) 5:(the row has no fields)"},
	{"\"a\\\"\"\n", Options{FileName: "u.jsonl"}, "1:a\""},
	{`{"login":"a","key":"k","state":"CA"}`, pipe, "1:a"},

	// Headers, and rows that are none.
	{"name,last_login\na,never\n", pipe, "2:a"},
	{"twitter_username,login\nx,a\n", pipe, "2:a"},
	{"id,username,2024\n1,a,5\n", pipe, "2:a=1"},
	{"nick,email\nalice,a@example.com\n", pipe, "2:alice"},
	{"1,nick\n2,bob\n", Options{Column: "2", OwnerColumn: "1"}, "1:nick=1 2:bob=2"},
	{"#TYPE User\nName,ObjectGUID,SamAccountName\nAl Ice,7,alice\n", judged, "3:alice=7"},
	{"1\talice\tOslo, Norway\n", Options{Column: "2"}, "1:alice"},
	{"1;alice;3,50\n", Options{Column: "2"}, "1:alice"},
	{"\"a;b\",alice,\"c\td\"\n", Options{Column: "2"}, "1:alice"},

	// Guesses that stand, and options that win.
	{"o'neil\nzoë\nx\nadmin\n_a_\n", judged, "1:o'neil 2:zoë 3:x 4:admin 5:_a_"},
	{"a b\n", Options{Format: "list", Rules: defaultRules}, "1:a b"},
	{"a b\n", Options{Format: "csv", Rules: defaultRules}, "1:a b"},
	{"id,name\n1,a b\n", Options{Column: "name", Rules: defaultRules}, "2:a b=1"},
	{"1,a b\n", Options{Column: "2", Rules: defaultRules}, "1:a b"},
	{`{"name":"a b","owner":"","state":"claimed","key":"a b"}`, judged, "1:a b"},

	// Databases' text.
	{"id\tlogin\n1\tCORP\\\\t\n2\tq\\t\n3\t\\N\n\\N\t\\\\N\n5\t\"a\\\tb\\\nc\"\n6\td\n", escaped, "2:CORP\\t=1 3:q=2 4:=3(the name is null) 5:\\N 6:\"a\tb\nc\"=5 8:d=6"},
	{"a,b\n\"c\\\\\n\\N\nd\n", escaped, "1:a,b 2:\"c\\ 3:(the name is null) 4:d"},
	{"\"id\",\"login\",\"bio\"\n1,\"a\\\"\",\"\\\"x\\\",\ty\\\\\"\n2,b\\,c,\\N\n", escaped, "2:a\"=1 3:b,c=2"},
	{"1\t\"a\\\"\"\n2\t\"b\"\n", Options{Format: "escaped", Column: "2"}, "1:a\" 2:b"},
	{"1\ta\t{\"x\": \"y\", \"z\": 1}\n", Options{Format: "escaped", Column: "2"}, "1:a"},
	{"id\tlogin\n1\tCORP\\tam\n", Options{Format: "tsv"}, "2:CORP\\tam=1"},
	{"id\tlogin\n1\tCORP\\sam\n", pipe, "2:CORP\\sam=1"},
	{"CORP\\tam\n\\N\nNULL\n", pipe, "1:CORP\\tam 2:(the name is null) 3:NULL"},
	{"id,login\nNULL,a\nnull,null\n3,\"NULL\"\n", pipe, "2:a 3:null 4:NULL=3"},
	{"id,login\n1,NULL\n2,\"NULL\"\n", Options{Null: "NULL"}, "2:=1(the name is null) 3:NULL=2"},
	{"id,login\n1,NULL\n", Options{Null: `\N`}, "2:NULL=1"},
	{"id,login\n(none),a\n", Options{Null: "(none)"}, "2:a"},
	{"_id,login\nObjectId(65a1),a\n\"ObjectID(\"\"65a2\"\")\",b\n", pipe, "2:a=65a1 3:b=65a2"},

	{"username\r\nalice\r\n\"(2 rows)\"\r\n(2 rows)\r\n", Options{Column: "username"}, "2:alice 3:(2 rows) 4:(2 rows)(the row is psql's count of rows)"},
	{"id|username\n1|alice\n(1 Zeile) \n", pipe, "2:alice=1 3:(the row is psql's count of rows)"},
	{"----\n(2 rows)\n", Options{Format: "list"}, "1:---- 2:(2 rows)"},
	{"(1)\n--x--\n----\nSET\n", pipe, "1:(1) 2:--x-- 3:---- 4:SET"},
	{"-----\nSELECT id, login FROM u\n-----\n\nid\tlogin\n1\ta\n", pipe, "6:a=1"},
	{"id|login\n1|a\n\nid|login\n", pipe, "2:a=1 4:login=id(the row repeats the header)"},

	// Scopes.
	{"login,account_id\r\na, x \r\nb,\"y\r\"\r\nc,\\N\r\n", Options{ScopeColumn: "account_id"}, "2:a@ x  3:b@y\r 4:c"},
	{"t1,a,7\n", Options{Column: "2", OwnerColumn: "3", ScopeColumn: "1"}, "1:a=7@t1"},
	{`[{"login":"a","org":{"id":5}}]`, Options{ScopeColumn: "org.id"}, "1:a@5"},

	// JSON documents.
	{"[]", pipe, ""},
	{`[{"_id":"x","id":7,"login":"a"},{"_id":"y","login":"b"}]`, Options{OwnerColumn: "id"}, "1:a=7 2:b"},
	{`[{"login":"a"}]`, Options{FileName: "u.jsonl"}, "1:a"},
	{"\ufeff[\r\n{\"ID\":1,\"user_login\":\"a\"},\r\n{\"ID\":2,\"user_login\":\"b\"}]", pipe, "1:a=1 2:b=2"},
	{`["a",null,"b"]`, pipe, "1:a 2:(the name is null) 3:b"},
	{`[{"login":"a"}] [] [{"login":"b"}]`, pipe, "1:a 2:b"},
	{`{"name":"shop","roles":{"realm":[{"id":1,"name":"r"}]},"x":["y"],"users":[{"id":2,"username":"a"}],"clients":[{"name":"c"}]}`, pipe, "1:a=2"},
	{`{"groups":[{"name":"g"}],"users":[]}`, pipe, ""},
	{"{\"users\":[{\"name\":\"a\"}]}\n{\"users\":[{\"name\":\"b\"}]}", pipe, "1:a 2:b"},
	{`{"count":1,"results":[{"id":1,"name":"a"}]}`, pipe, "1:a=1"},
	{`{"usernames":["a"]}`, pipe, "1:a"},
	{`{"users":[{"localId":"x","email":"a@b"}]}`, Options{Column: "email"}, "1:a@b=x"},
	{`{"users":[{"login":"a"}],"bots":[{"login":"b","n":1}]}`, Options{Column: "bots.login", OwnerColumn: "bots.n"}, "1:b=1"},
	{`{"hits":{"hits":[{"_id":"1","_source":{"username":"a"}}]}}`, pipe, "1:a=1"},
	{`[{"id":1,"user":{"id":2,"login":"a"}}]`, pipe, "1:a=2"},
	{`[{"_id":{"$oid":"65"},"p":{"tags":["a"]}},{"_id":{"$numberLong":"7"},"p":{"tags":["b"]}}]`, Options{Column: "p.tags.0", OwnerColumn: "_id.$oid"}, "1:a=65 2:b=7"},
	{"{\n\"login\": \"a\",\n\"groups\": [{\"name\": \"g\"}]\n}\n{\n\"login\": \"b\"\n}\n", pipe, "1:a 2:b"},
	{`{"name":"a","tags":["x"]}`, pipe, "1:a"},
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
	{"alice\nZo\xeb\n", pipe, "error: line 2 is not UTF-8; name the file's encoding with --encoding"},
	{"Caf\xe9\nid,login\n", csvFile, "line 1 is not UTF-8"},
	{"a\n\x81\n", Options{Encoding: "shift_jis"}, "line 2 is not valid shift_jis"},
	{utf16(unicode.LittleEndian, unicode.IgnoreBOM, "alice\n"), pipe, "--encoding utf-16le"},
	{utf16(unicode.LittleEndian, unicode.UseBOM, "a\nb")[:7], pipe, "line 2 is not valid UTF-16"},
	{sqliteMagic, pipe, "--from"},
	{"PK\x03\x04", pipe, "save it as CSV"},
	{zipped("a"), pipe, "gunzip"},
	{"", Options{FileName: "a.gz"}, "not gzip"},
	{zipped("alice\nbob\ncarol\n")[:25], Options{FileName: "a.gz"}, "unexpected EOF"},

	{"login\nalice\n", pipe, `line 1: is "login" a header or a name?`},
	{"Users\nlogin\nalice\n", csvFile, `line 2: is "login" a header or a name?`},
	{"email\na@example.com\n", csvFile, "a header or a name?"},
	{"mary ann\nnick\nbob\n", csvFile, "a header or a name?"},
	{"1,alice\n\n2,nick\n", csvFile, "their column's number"},
	{"1,\"a\"b\n2,c\n", pipe, "their column's number"},
	{strings.Repeat("a,", maxColumns), pipe, "columns"},
	{"// users\n{\"name\":\"a\"}\n{\"name\":\"b\"}\n", judged, "does not look like names"},
	{"id username\n1 alice\n", pipe, "lined up with spaces"},
	{" username \n----------\n alice\n(1 row)\n", Options{Column: "username"}, "line 2 looks like what a database's client prints"},
	{" nutzer\n────────\n alice\n", pipe, "line 2 looks like"},
	{"--------------\nSELECT login FROM u\n--------------\n\nlogin\nalice\n", pipe, "line 1 looks like"},
	{"Timing is on.\nalice\nTime: 0.9 ms\n", pipe, "line 1 looks like"},
	{"SET\nalice\n", pipe, "--format list"},
	{"*** 1. row ***\nalice\n", pipe, "line 1 looks like"},
	{"username|alice\nid|1\n\nusername|bob\nid|2\n", pipe, "line 4 looks like"},
	{"nutzer\nalice\n(1 row)\n", pipe, "line 3 is a count of rows, as psql writes below a header. Give --column"},
	{"nutzer\nalice\n(1 row)\n", csvFile, "line 3 is a count of rows"},
	{"lower(login)\nalice\n", pipe, "a header or a name?"},
	{"1|alice|x\x002|bob|y\x00", Options{Column: "2"}, "NUL"},
	{"| id | login |\n|---|---|\n| 1 | alice |\n", pipe, "line 2 is a ruler"},
	{"alice\nbob\n", Options{Column: "login"}, `--column "login" matches no column`},
	{"alice\nbob\n", Options{OwnerColumn: "id"}, "--column"},
	{"login,handle\na,b\n", pipe, `both "login" and "handle" could hold the names; choose with --column`},
	{"name,profile.login\nAl,a\n", pipe, `both "profile.login" and "name"`},
	{"Name,Forum username\nAl,a\n", pipe, `both "Forum username" and "Name"`},
	{"id,uid,login\n1,2,a\n", pipe, "--owner-column"},
	{"Title\nNr;Nutzer\n1;a\n", pipe, `(its cells are "Nr", "Nutzer")`},
	{"1,alice\n2,name\n3,bob\n", pipe, "their column's number"},
	{"id,login\n1,a\n", Options{Column: "nick"}, `(its cells are "id", "login")`},
	{"id,login\n1,a\n", Options{Column: "2"}, "a header or a name?"},
	{"1,a\n", Options{Column: "3"}, "no column 3"},
	{"id,login\n1,a\n2,b,c\n", pipe, "error: line 3 has 3 cells"},
	{"id,login,mail\nb,b@example.com\n", pipe, "line 2 has 2 cells"},
	{"id,login\n1,a\n2,\"b\n3,c\n", pipe, "error: line 3: a quote is opened and never closed"},
	{"id,login\n1,\"a\"b\n", pipe, "line 2: text follows a closing quote"},

	{"{\"name\":\"a\"}\n{\"name\":\n", pipe, "error: line 2: not valid JSON"},
	{"[\n{\"name\":\"a\"}\n]", Options{Format: "jsonl"}, "--format json"},
	{`{"mail":"a"}`, pipe, `(the columns are "mail")`},
	{`{"_id":{"a":"1"},"name":"a"}`, pipe, "--owner-column"},
	{`{"name":"a","owner":"1","state":"gone","key":"a"}`, pipe, `state is "gone"`},
	{`{"name":"a","state":"claimed","key":"a"}`, pipe, `needs "owner"`},
	{`{"name":"a","owner":"1","state":"held","key":"a"}`, pipe, "needs held_until"},
	{`{"name":"a","owner":"1","state":"cooling","key":"a"}`, pipe, "needs cooling_until"},
	{`{"name":"a","owner":"1","state":"cooling","cooling_until":"soon","key":"a"}`, pipe, "not a time"},
	{`{"name":"a","owner":"1","state":"claimed","key":"%"}`, pipe, "not a key"},

	{"1,alice,user\n2,bob,admin\n", csvFile, "their column's number"},
	{"alice,user,never\nbob,admin,2024\n", pipe, "their column's number"},
	{`{"_id":"a","id":7,"login":"a"}`, pipe, `both "_id" and "id"`},
	{"1,nick\n", pipe, "their column's number"},
	{"7,login,owner\n8,bob,member\n", pipe, "their column's number"},
	{"alice,user\nbob,admin\n", pipe, "their column's number"},
	{"name,n@example.com\nbob,b@example.com\n", pipe, "their column's number"},
	{"0b1f6c1e-00aa-4000,handle\n", pipe, "their column's number"},
	{"nick\nbob\n", csvFile, "a header or a name?"},

	{"id,name\n1,Al Ice\n2,Bo B\n3,cy\n", judged, `2 of the first 3 have characters that the rules refuse, such as " " in line 2. Choose another with --column`},
	{"id,username\n'1,'alice\n", Options{Format: "csv", Rules: defaultRules}, `give --column "username"`},
	{"dn: uid=a,dc=example\nuid: a\ncn: Al\n", judged, "give --format list"},
	{"INSERT INTO u (id, login, x) VALUES (1, 'a', 't');\n" + strings.Repeat("INSERT INTO u (id, login, x) VALUES (2, 'b', 't');\n", 2), judged, "does not look like"},
	{"SET a = 1;\nCOPY u (id, login, x) FROM stdin;\n1\ta,b\n", judged, "give its --format"},
	{"a:x\n", Options{Column: "1", Rules: defaultRules}, "--format csv"},
	{`[{"name":"a b"}]`, judged, "in row 1"},

	{"id\tlogin\n1\tCORP\\\\tam\n", pipe, "line 2 has a backslash. Give --format escaped"},
	{"id\tlogin\n1\tq\\tx\n", pipe, "--format tsv"},
	{"a\nCORP\\\\tam\n", pipe, "--format list"},
	{"id,login,bio\n1,a,\"\\\"x\\\"\"\n", pipe, "--format escaped"},
	{"id\tlogin\n1\ta\\", escaped, "ends in a backslash"},
	{"id\tlogin\n1\tNULL\n", pipe, "--null NULL"},
	{"login,org\na," + strings.Repeat("x", MaxScope+1), Options{ScopeColumn: "org"}, "line 2: the scope"},

	{`{"users":[{"login":"a"}`, pipe, "cut short"},
	{`{"users":[{"login":"a"}]`, pipe, "cut short"},
	{`[{"login":"a"},]`, pipe, "not valid JSON"},
	{`[{"login":"a"} {"login":"b"}]`, pipe, "not valid JSON"},
	{"[{\"login\":\"Zo\xeb\"}]", pipe, "--encoding"},
	{`{"users":[{"email":"a@b"}],"groups":[{"name":"g"}]}`, pipe, `(the columns are "email")`},
	{`{"roles":[{"name":"r"}],"groups":[{"name":"g"}]}`, pipe, `the arrays "roles", "groups"`},
	{`{"admins":[{"login":"r"}],"users":[{"login":"g"}]}`, pipe, `the arrays "admins", "users"`},
	{`{"a":[{"b":1}]}`, pipe, "no array of users"},
	{`[{"type":"table","name":"users","data":[{"username":"a"}]}]`, pipe, "each row holds an array"},
	{`[{"name":"repo","owner":{"login":"a"}}]`, pipe, `both "owner.login" and "name"`},
	{strings.Repeat(`{"a":`, 200), pipe, "nested"},
}

func TestRefused(t *testing.T) {
	for _, c := range refused {
		if got := describe(c.text, c.options); !strings.Contains(got, "error: ") || !strings.Contains(got, c.want) {
			t.Errorf("%.100q\n got %q\nwant %q in an error", c.text, got, c.want)
		}
	}
}
