//go:build !purego && !race

package bloom

import "golang.org/x/sys/cpu"

// supportedKernels returns those that this machine runs, best first.
func supportedKernels() []kernel {
	switch x := &cpu.X86; {
	case !x.HasAVX2:
		return []kernel{portable}
	// VBMI also leaves out the early processors that slow down for 512 bits.
	case x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL && x.HasAVX512VBMI && x.HasBMI2:
		return []kernel{avx512, avx2, portable}
	default:
		return []kernel{avx2, portable}
	}
}

// These hash the key too, and choose the kernel themselves, so that Add and
// MayContain are inlined and cost one call.

//go:noescape
func hasKey(t *table, key string) bool

//go:noescape
func setKey(t *table, key string)
