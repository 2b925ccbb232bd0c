package dibs

import (
	"errors"
	"strings"
	"testing"
)

func TestOpen(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		if _, err := Open(t.Context(), Config{DB: db, MustExist: true}); !errors.Is(err, ErrNoDatabase) {
			t.Errorf("a missing database: %v", err)
		}
		if strings.Contains(db, "://") {
			is(t, errOf(Open(t.Context(), Config{DB: db})), ErrNoDatabase)
		}
		if !openNode(t, Config{DB: db, Rules: "gmail"}).Created() || openNode(t, Config{DB: db, Rules: "gmail"}).Created() {
			t.Error("the first Open, and only that, creates the database")
		}
		if res := openNode(t, Config{DB: db}).check("jane_roe"); res.Available {
			t.Errorf("the database's rules were not used: %+v", res)
		}
		if _, err := Open(t.Context(), Config{DB: db, Rules: "default"}); err == nil || !strings.Contains(err.Error(), "rules apply") {
			t.Errorf("other rules: %v", err)
		}
		must(t, Init(t.Context(), Config{DB: db, Lease: 7 * shortLease}))
		if lease := openNode(t, Config{DB: db}).db.Catalog().Lease; lease != 7*shortLease {
			t.Errorf("an old database's lease is %v", lease)
		}
	})
	for _, db := range []string{"", "oracle://u:s3cret@host/db", "host=db password=s3cret", "postgres:/u:s3cret@host/db", "u:s3cret@host/db", ":memory:", "file:a.db?mode=ro"} {
		if _, err := Open(t.Context(), Config{DB: db}); !errors.Is(err, ErrInvalid) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: %v", db, err)
		}
	}
}
