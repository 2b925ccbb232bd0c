//go:build !purego && !race

package bloom

// supportedKernels returns those that this machine runs, best first. Go needs
// NEON on arm64, so it is always there.
func supportedKernels() []kernel { return []kernel{neon, portable} }
