//go:build !sabotage

package sabotage

// The switches.
const (
	NoWait       = false // a write is acknowledged as soon as it is committed
	LeaseFromEnd = false // the lease runs from the poll's end
	NoToken      = false // a cursor is its seq alone
	NoConstraint = false // an inserted row replaces one that has its key
	NoVoid       = false // a ticket that cannot be seen counts as rolled back
	Unregistered = false // a node takes a lease without being on the list of readers
	OneStep      = false // a silent reader is removed without its lease being waited out
)
