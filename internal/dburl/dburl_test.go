package dburl

import (
	"fmt"
	"strings"
	"testing"
)

func TestKindAndRedact(t *testing.T) {
	for _, c := range []struct {
		address string
		kind    Kind
		shown   string
	}{
		{"data/names.db", SQLite, "data/names.db"},
		{`C:\me@home\names.db`, SQLite, `C:\me@home\names.db`},
		{"postgres://app:secret@db:5432/shop?password=secret", Postgres, "postgres://db:5432/shop"},
		{"postgresql:///shop", Postgres, "postgresql:///shop"},
		{"mysql://app:se@cret@a,[::1]:3307/shop?tls=true", MySQL, "mysql://a,[::1]:3307/shop"},
		{"mysql://app:se/cret@db/shop", MySQL, "the database URL"},
		{"mysql://app:secret/shop", MySQL, "the database URL"},
		{"mysql:/app:secret@db/shop", "", "the database URL"},
		{"app:se/cret@tcp(db)/shop", "", "the database URL"},
		{"host=db password=secret", "", "the database URL"},
		{"", "", "the database URL"},
	} {
		kind, err := KindOf(c.address)
		if kind != c.kind || (err == nil) != (kind != "") || Redact(c.address) != c.shown {
			t.Errorf("%s is %q, shown as %q: %v", c.address, kind, Redact(c.address), err)
		}
	}
}

func TestParseMySQL(t *testing.T) {
	for address, want := range map[string]string{
		"mysql://app:p%2F@s+s@a,[::1]:3307/my%20shop":     "app p/@s+s tcp a:3306 my shop preferred; app p/@s+s tcp [::1]:3307 my shop preferred",
		"mysql://app@a,b/shop?tls=true":                   "app  tcp a:3306 shop verifies a; app  tcp b:3306 shop verifies b",
		"mysql://app@a/shop?ssl-mode=REQUIRED&timeout=2s": "app  tcp a:3306 shop required",
		"mysql://app@/shop?tls=false":                     "app  tcp localhost:3306 shop plain",
		"mysql://app@/shop?socket=/run/my.sock":           "app  unix /run/my.sock shop plain",
	} {
		configs, err := ParseMySQL(address)
		var got []string
		for _, c := range configs {
			security := "required"
			switch {
			case c.TLS == nil:
				security = "plain"
			case c.AllowFallbackToPlaintext:
				security = "preferred"
			case !c.TLS.InsecureSkipVerify:
				security = "verifies " + c.TLS.ServerName
			}
			got = append(got, fmt.Sprint(c.User, " ", c.Passwd, " ", c.Net, " ", c.Addr, " ", c.DBName, " ", security))
			if len(c.Params) > 0 {
				t.Errorf("%s would set %v", address, c.Params)
			}
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s gives %q, %v", address, got, err)
		}
	}
}

func TestErrorsHaveNoPassword(t *testing.T) {
	for _, rest := range []string{
		"app:secret%zz@db/shop", "app:secret/x@db/shop", "app:secret#@db/shop", "app:secret/shop",
		"app:secret@db/shop?tls=maybe&sslmode=maybe", "db/shop?password=secret&sslmode=maybe",
		"app:secret@db/shop?timeout=soon&connect_timeout=soon", "app:secret@db/shop?ssl-ca=missing.pem&pool_max_conns=x",
	} {
		_, myErr := ParseMySQL("mysql://" + rest)
		_, pgErr := ParsePostgres("postgres://" + rest)
		for _, err := range []error{myErr, pgErr} {
			if err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: %v", rest, err)
			}
		}
	}
}
