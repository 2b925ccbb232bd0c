package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

// nobody runs the server for root, whom PostgreSQL refuses.
const nobody = 65534

func handOver(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(dir, nobody, nobody)
}

// dropRoot also ties the program's life to ours, so that a test that panics leaves no server behind.
func dropRoot(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}
