// Package inlined makes the calls that TestOneKeyCallsAreInlined looks for.
package inlined

import "github.com/dibs/dibs/bloom"

func Calls(f *bloom.Filter[string], c *bloom.Concurrent[[]byte], classic *bloom.Classic[uint64], key []byte) bool {
	f.Add("key")
	return f.MayContain("key") && c.MayContain(key) && classic.MayContain(1)
}

func More(s *bloom.Static[string], c *bloom.Cuckoo[int32]) bool {
	c.Add(1)
	return s.MayContain("key") && c.MayContain(1)
}
