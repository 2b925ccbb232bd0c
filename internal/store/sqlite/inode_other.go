//go:build !unix

package sqlite

import "io/fs"

// inode returns zero, which stands for unknown.
func inode(fs.FileInfo) uint64 { return 0 }
