package bloom

import (
	"bytes"
	"slices"
	"sync"
	"testing"
)

func TestLoaderSetsTheBitsOfAddAll(t *testing.T) {
	for _, c := range []struct {
		keys, batch int
		rate        float64
	}{{1, 1, 0.01}, {300, 7, 0.01}, {60_000, 20_000, 0.01}, {20_000, 1000, 1e-9}} {
		keys := numbered("key", c.keys)
		want := made(NewConcurrent[string](uint64(c.keys), c.rate, WithSeed(5)))
		got := made(want.Clone())
		want.AddAll(keys)
		loader := got.Loader()
		loader.AddAll(nil)
		var adders sync.WaitGroup
		for batch := range slices.Chunk(keys, c.batch) {
			adders.Go(func() { loader.AddAll(batch) })
		}
		adders.Wait()
		if !bytes.Equal(fileOf(got), fileOf(want)) {
			t.Errorf("%+v: other bits are set", c)
		}
	}
}
