//go:build !amd64 || purego || race

package bloom

// Only amd64 has these in assembly.

func addCell[K Key](c *cells, key K)      { c.add(keyBytes(key, new(integerBytes))) }
func hasCell[K Key](c *cells, key K) bool { return c.has(keyBytes(key, new(integerBytes))) }

func markCells(c *cells, hash uint64)      { markCellsPortable(c, hash) }
func testCells(c *cells, hash uint64) bool { return testCellsPortable(c, hash) }
func fetchCells(c *cells, hash uint64)     { fetchCellsPortable(c, hash) }
