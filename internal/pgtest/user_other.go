//go:build !linux

package pgtest

import "os/exec"

func handOver(string) error { return nil }

func dropRoot(*exec.Cmd) {}
