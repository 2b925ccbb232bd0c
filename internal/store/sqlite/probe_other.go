//go:build !linux

package sqlite

// usedApart cannot tell: other systems do not show a process its own locks.
func usedApart(string) bool { return false }

func closeProbes() {}
