//go:build !sabotage

// Package sabotage switches off one safeguard at a time, so that the fault test can show that it would notice. Without
// the build tag "sabotage" the switches are constants, and the code behind them is not compiled in.
package sabotage

// The switches.
const (
	NoWait       = false // a write is acknowledged as soon as it is committed
	LeaseFromEnd = false // the lease runs from the poll's end
	NoToken      = false // a cursor is its seq alone
)
