package dibs

import (
	"testing"
	"time"
)

func TestTheSweepKeepsASharedKeysRedirects(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
		n.load("id,username\na,Sam\nb,sam", ImportOptions{})
		n.rename("Sam", "alices", "a")
		n.release("sam", "b")
		n.pass(40 * 24 * time.Hour)
		n.sweep()
		n.leads("Sam", "alices")
		n.leads("sam", "")
		n.expect(true, "sam")

		n.forget("a")
		n.sweep()
		if rows := n.stats().Names; rows != 1 {
			t.Errorf("%d rows, where only alices cools", rows)
		}
		n.expectWhole()
	})
}
