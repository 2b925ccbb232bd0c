package dibs

import "testing"

func TestRenameIntoAnOwnNameKeepsAllRedirects(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, Lease: shortLease})
		for _, chain := range [][3]string{{"ann", "anna", "annie"}, {"bea", "beatrix", "trixie"}, {"cat", "cathy", "kate"}} {
			n.claim(chain[0], "1")
			n.rename(chain[0], chain[1], "1")
			n.rename(chain[1], chain[2], "1")
		}
		n.rename("annie", "trixie", "1")
		n.rename("trixie", "zara", "1")
		for _, old := range []string{"ann", "anna", "annie", "bea", "beatrix", "trixie"} {
			n.leads(old, "zara")
		}
		n.leads("cat", "kate")
	})
}
