package mysql

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/store"
)

func BenchmarkStore(b *testing.B) {
	url := mysqltest.URL(b)
	s, ctx := open(b, url), b.Context()
	db, err := mysqltest.Open(url + "?interpolateParams=true")
	must(b, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE plain (k VARBINARY(255) PRIMARY KEY, owner VARBINARY(255), INDEX (owner))")
	must(b, err)
	n := 0
	next := func() string {
		n++
		return fmt.Sprintf("name%09d", n)
	}
	run := func(name string, fn func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, fn())
			}
		})
	}
	run("plain INSERT", func() error {
		_, err := db.ExecContext(ctx, "INSERT INTO plain VALUES (?, ?)", next(), "owner")
		return err
	})
	run("claim", func() error {
		key := next()
		return write(ctx, s, &store.Changes{
			Insert: []ledger.Row{owned(key, "owner")}, InsertEvents: []store.Event{{Key: key, At: 1, Owner: "owner", Detail: `{"op":"claim"}`}},
		})
	})
	run("plain SELECT", func() error {
		var owner string
		return db.QueryRowContext(ctx, "SELECT owner FROM plain WHERE k = ?", "name000000001").Scan(&owner)
	})
	var meta store.Meta
	run("Read", func() (err error) {
		meta, _, _, err = s.Read(ctx, []string{fmt.Sprintf("name%09d", n)}, nil)
		return err
	})
	run("Poll", func() error {
		_, _, err := s.Poll(ctx, meta.Head.Seq)
		return err
	})
	run("40000 rows", func() error {
		rows := make([]ledger.Row, 40000)
		for i := range rows {
			rows[i] = owned(next(), fmt.Sprint(rand.IntN(1e9)))
		}
		return write(ctx, s, &store.Changes{Insert: rows})
	})
}
