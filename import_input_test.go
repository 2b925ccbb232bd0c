package dibs

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestImportFromItsOwnDatabase(t *testing.T) {
	const query = `WITH RECURSIVE s(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM s WHERE id < 5000)
		SELECT id, 'user' || id AS username FROM s WHERE EXISTS (SELECT 1 FROM dibs_meta)`
	onEachStore(t, func(t *testing.T, db string) {
		if strings.HasPrefix(db, "mysql") {
			t.Skip("the query is not in MySQL's dialect, and internal/namequery tests that")
		}
		n := openNode(t, Config{DB: db, Lease: shortLease})
		var got ImportLayout
		sum, err := n.Import(t.Context(), nil, ImportOptions{From: db, Query: query, Understood: func(l ImportLayout) error {
			got = l
			n.claim("robin", "r") // while the query is open
			return nil
		}})
		want := ImportLayout{"query", "username", "id", "", []Member{{"user1", "1"}, {"user2", "2"}, {"user3", "3"}}}
		if err != nil || sum != (ImportSummary{Read: 5000, Added: 5000}) || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v, %+v, %v", sum, got, err)
		}
		n.expect(false, "user1", "user5000", "robin")
	})
}

func TestImportStopsOnADoubtfulGuess(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease})
	const file = "id,name\n1,Ada Stone\n2,Ben Reed\n3,robin\n"
	_, err := n.Import(t.Context(), strings.NewReader(file), ImportOptions{})
	if doubt, ok := errors.AsType[*ImportOptionError](err); !ok || doubt.Option != "Column" || strings.Contains(err.Error(), "--") {
		t.Errorf("got %v", err)
	}
	n.expect(true, "robin")
	if sum := n.load(file, ImportOptions{Column: "name"}); sum != (ImportSummary{Read: 3, Added: 3, BreakRules: 2}) {
		t.Errorf("%+v", sum)
	}
}

func TestAnExportsLongOwnerImports(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, Lease: shortLease})
		export := fmt.Sprintf(`{"name":"wren","owner":"%0300d","state":"claimed","key":"wren"}`+"\n", 7)
		n.load(export, ImportOptions{})
		if got := n.exported(); got != export {
			t.Errorf("got %s", got)
		}
	})
}
