//go:build !windows

package extsort

import (
	"errors"
	"os"
)

// createVanishing makes a file without a name, which the system frees with its last descriptor.
func createVanishing(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "dibs-sort-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
