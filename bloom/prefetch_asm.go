//go:build (amd64 || arm64) && !purego && !race

package bloom

// prefetch starts to load *p. Unlike a load, it holds up nothing that follows.
//
//go:noescape
func prefetch(p *byte)
