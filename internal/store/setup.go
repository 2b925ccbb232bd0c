package store

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/dibs/dibs/internal/ledger"
)

// Setup says what opening a store may do to it. A database of version 1 is always migrated, in one transaction.
type Setup struct {
	// Create makes the tables if there are none, and puts back guards that a restore left out. Without it, a database
	// without tables is ErrMissing, and only a missing file is made, if CreateFile is set.
	Create, CreateFile bool
	// Grant names the roles, beside the tables' owner, that may run dibs on them. It needs Create.
	Grant []string
	// Records gives the records with which version 2 starts. Old is nil for a new database.
	Records func(old *Version1) []Record
}

// Version1 is what a database of that version kept beside its names.
type Version1 struct {
	Rules, KeyVersion string
	Lease             time.Duration
	Rows              int64 // the Rows of the first Meta
	Attached          bool
}

// SplitOthers reads the further members that version 1 kept in a key's row.
func SplitOthers(key string, others []byte) ([]Member, error) {
	var list []ledger.Member
	if err := json.Unmarshal(others, &list); err != nil {
		return nil, fmt.Errorf("%w: the further owners of a name: %w", ErrDamaged, err)
	}
	members, seen := make([]Member, 0, len(list)), map[[2]string]bool{}
	for _, m := range list {
		if id := [2]string{m.Owner, Tag(m)}; !seen[id] {
			seen[id], members = true, append(members, Member{key, m})
		}
	}
	return members, nil
}
