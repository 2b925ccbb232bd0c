//go:build (amd64 || arm64) && !purego && !race

package bloom

// prefetchCells starts to load the byte table[p>>shift] for each position p.
//
//go:noescape
func prefetchCells(table *byte, positions []uint64, shift uint64)
