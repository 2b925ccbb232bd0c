//go:build sabotage

package sabotage

import "os"

// The variable SABOTAGE names the switch that is on.
var (
	NoWait       = os.Getenv("SABOTAGE") == "no-wait"
	LeaseFromEnd = os.Getenv("SABOTAGE") == "lease-from-end"
	NoToken      = os.Getenv("SABOTAGE") == "no-token"
	NoConstraint = os.Getenv("SABOTAGE") == "no-constraint"
	NoVoid       = os.Getenv("SABOTAGE") == "no-void"
	Unregistered = os.Getenv("SABOTAGE") == "unregistered"
	OneStep      = os.Getenv("SABOTAGE") == "one-step"
)
