//go:build !sabotage

package sabotage

// The switches.
const (
	NoWait       = false // a write is acknowledged as soon as it is committed
	LeaseFromEnd = false // the lease runs from the poll's end
	NoToken      = false // a cursor is its seq alone
)
