//go:build !linux

package atomicfile

var createTemporary = createNamed
