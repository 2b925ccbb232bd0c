package job

import (
	"slices"
	"strconv"
	"testing"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/txn/txntest"
)

func TestALargeLoadKeepsRedirectsBehindOwners(t *testing.T) {
	l := NewLoader(t.TempDir())
	defer l.Close()
	add := func(key, owner string, role ledger.Role) {
		txntest.Must(t, l.Add([]byte(key), ledger.Entry{Member: ledger.Member{Name: key, Owner: owner, Role: role}}, 0))
	}
	for i := range oneBand {
		add(strconv.Itoa(i), "m", ledger.Owner)
	}
	add("sam", "z", ledger.Owner)
	add("sam", "a", ledger.Left)

	var owners []string
	for c, err := range l.chunks() {
		txntest.Must(t, err)
		for _, e := range c.Entries {
			if e.Name == "sam" {
				owners = append(owners, e.Owner)
			}
		}
	}
	if !slices.Equal(owners, []string{"z", "a"}) {
		t.Errorf("stored in the order %v", owners)
	}
}
