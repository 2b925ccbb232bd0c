package mysqltest

import (
	"os/exec"
	"syscall"
)

// endWithParent keeps a test that panics from leaving a server behind.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
