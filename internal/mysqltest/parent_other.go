//go:build !linux

package mysqltest

import "os/exec"

func endWithParent(*exec.Cmd) {}
