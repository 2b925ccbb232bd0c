package store

import (
	"crypto/sha256"
	"strconv"
	"strings"

	"github.com/dibs/dibs/internal/ledger"
)

// Bounds on what is stored, in bytes.
const (
	MaxKey   = 800 // a name's key behind its space and scope
	MaxOwner = 1280
	MaxName  = 16 << 10
)

// OwnerPartitions is the number of parts in the index of owners, and belongs to the schema. A row's is its Seq modulo
// this, so a transaction writes to one, and a search for an owner looks in each. Without them, a load in the order of
// the keys would touch a page of that index for every row.
const OwnerPartitions = 64

// EachPartition lists the partitions' numbers, with commas.
var EachPartition = func() string {
	numbers := make([]string, OwnerPartitions)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i)
	}
	return strings.Join(numbers, ",")
}()

// Flat is a row in the shape of the table of names, where its first member has columns.
type Flat struct {
	Key          string
	Name         string
	NameIsKey    bool // stored as a NULL name: most names are their own key, and are then stored once
	Owner        string
	Role         int64
	Chain        int64
	More         int64 // the further members, which have a table of their own
	HeldUntil    int64
	CoolingUntil int64
	Ticket       string
	Seq          int64
}

// Flatten returns the stored form of a row that exists.
func Flatten(r ledger.Row) Flat {
	first := r.Members[0]
	return Flat{
		Key: r.Key, Name: first.Name, NameIsKey: first.Name == r.Key, Owner: first.Owner, Role: int64(first.Role),
		Chain: first.Chain, More: r.More + int64(len(r.Members)-1),
		HeldUntil: int64(r.HeldUntil), CoolingUntil: int64(r.CoolingUntil), Ticket: r.Ticket, Seq: r.Seq,
	}
}

// Plain reports whether the row is one claim and nothing else. Sending a value costs about as much as storing it, so
// an import gains much by leaving such rows' other columns to their defaults.
func (f *Flat) Plain() bool {
	return f.Role == int64(ledger.Owner) && f.Chain|f.More|f.HeldUntil|f.CoolingUntil == 0 && f.Ticket == ""
}

// Row is the inverse of Flatten, without the further members.
func (f *Flat) Row() ledger.Row {
	first := ledger.Member{Name: f.Name, Owner: f.Owner, Role: ledger.Role(f.Role), Chain: f.Chain}
	if f.NameIsKey {
		first.Name = f.Key
	}
	return ledger.Row{
		Key: f.Key, Members: []ledger.Member{first}, More: f.More,
		HeldUntil: ledger.Time(f.HeldUntil), CoolingUntil: ledger.Time(f.CoolingUntil), Ticket: f.Ticket, Seq: f.Seq,
	}
}

// Member is a further member of a key. Key, Owner and Tag identify it.
type Member struct {
	Key string
	ledger.Member
}

// The parts of a tag, by their ends.
const (
	TagRole   = 1  // owners come before those who left
	TagFolded = 9  // the spelling in any letter case
	TagSize   = 17 // the exact spelling
)

// Tag stands for a member's spelling, which may be too long for an index. Its prefixes find a key's owners, and those
// with a certain spelling, however many members the key has.
func Tag(m ledger.Member) string {
	tag := make([]byte, TagRole, TagSize)
	if !m.Owns() {
		tag[0] = 1
	}
	folded, exact := sha256.Sum256([]byte(strings.ToLower(m.Name))), sha256.Sum256([]byte(m.Name))
	return string(append(append(tag, folded[:TagFolded-TagRole]...), exact[:TagSize-TagFolded]...))
}
