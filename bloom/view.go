package bloom

// A View looks keys up in a filter's file where it lies in memory, with no copy:
// in a mapped file, say, or a storage engine's block. The bytes may be read-only
// and have any alignment, but must not change while the view is in use.
//
// Any number of goroutines may use a view at once. The zero View knows nothing,
// so it passes every key. A view of a [Window] forgets by the system's clock.
type View[K Key] struct{ contents contents }

// NewView returns a view of data, which must be exactly what WriteTo wrote for a
// filter of any kind. It reads all of data once, to verify the checksums.
func NewView[K Key](data []byte) (v View[K], err error) {
	err = v.contents.view(decoder{data: data, sign: signBitOf[K]()})
	return v, err
}

// NewTrustedView is [NewView] without the checksums, for bytes that something
// else has verified. It takes constant time and, but for a [Scalable] or [Window], does not
// allocate, so it can be called for each lookup. Damaged bytes can give wrong
// answers, but never a read outside data.
func NewTrustedView[K Key](data []byte) (v View[K], err error) {
	err = v.contents.view(decoder{data: data, sign: signBitOf[K](), trusted: true})
	return v, err
}

// view leaves c zero if it fails.
func (c *contents) view(d decoder) error {
	err := d.decode(c)
	if err == nil && len(d.data) > 0 {
		err = errTrailing(len(d.data))
	}
	if err != nil {
		*c = contents{}
	}
	return err
}

// MayContain is false only if key was not in the filter that was written.
func (v *View[K]) MayContain(key K) bool {
	switch c := &v.contents; c.kind {
	case KindBlocked, KindConcurrent:
		return hasKey(&c.table, key)
	case KindScalable:
		return c.series.hasHash(hashKey(c.series.last().hasher, key))
	case KindClassic, KindCounting:
		return hasCell(&c.cells, key)
	case KindStatic:
		return hasRibbonKey(&c.ribbon, key)
	case KindCuckoo:
		return hasNestKey(&c.nest, key)
	case KindWindow:
		return anyHas(c.window.unexpired(), hashKey(c.window.tables[0].hasher, key))
	}
	return true
}

// MayContainAll sets out[i] to MayContain(keys[i]), and is faster. It panics if
// out is shorter than keys.
func (v *View[K]) MayContainAll(keys []K, out []bool) {
	switch c := &v.contents; c.kind {
	case KindBlocked, KindConcurrent:
		hasKeys(&c.table, keys, out)
	case KindScalable:
		anyHasAll(c.series.stages, batchOf(keys), out)
	case KindClassic, KindCounting:
		hasCells(&c.cells, keys, out)
	case KindStatic:
		hasRibbonKeys(&c.ribbon, keys, out)
	case KindCuckoo:
		hasNestKeys(&c.nest, keys, out)
	case KindWindow:
		anyHasAll(c.window.unexpired(), batchOf(keys), out)
	default:
		for i := range keys {
			out[i] = true
		}
	}
}

// Info describes the filter that was written.
func (v *View[K]) Info() Info {
	switch c := &v.contents; c.kind {
	case KindBlocked, KindConcurrent:
		return c.table.info(c.kind)
	case KindScalable:
		return c.series.info()
	case KindStatic:
		return c.ribbon.info()
	case KindCuckoo:
		return c.nest.info()
	case KindWindow:
		return c.window.info()
	default:
		return c.cells.info()
	}
}
