package bloom

import (
	"io"
	"time"
)

// The kinds repeat these methods: a shared generic base type would slow their
// lookups.

func (f *Filter[K]) contents() *contents { return &contents{kind: KindBlocked, table: f.table} }

// WriteTo writes the filter in the form that [Read] and [NewView] take. The file
// holds the seed, so keep it as private as that.
func (f *Filter[K]) WriteTo(w io.Writer) (int64, error) { return f.contents().writeTo(w) }

// AppendBinary appends to b what WriteTo writes.
func (f *Filter[K]) AppendBinary(b []byte) ([]byte, error) { return f.contents().appendTo(b) }

// MarshalBinary returns what WriteTo writes.
func (f *Filter[K]) MarshalBinary() ([]byte, error) { return f.AppendBinary(nil) }

// MarshalText is MarshalBinary in base64, so that a filter can be a field in JSON.
func (f *Filter[K]) MarshalText() ([]byte, error) { return toText(f.MarshalBinary()) }

// UnmarshalText is the inverse of MarshalText.
func (f *Filter[K]) UnmarshalText(text []byte) error { return fromText(text, f.UnmarshalBinary) }

// UnmarshalBinary replaces the filter with a copy of the one in data, which must
// be of the same kind; a Filter and a [Concurrent] also take each other's. After
// an error the filter is as it was.
func (f *Filter[K]) UnmarshalBinary(data []byte) error {
	return unmarshal[K](data, KindBlocked, func(from *contents) { f.table = from.table })
}

func (c *Concurrent[K]) contents() *contents { return &contents{kind: KindConcurrent, table: c.table} }

// WriteTo is like [Filter.WriteTo], and may overlap other calls. The file holds
// every key whose Add had returned when it was called, and maybe later ones.
func (c *Concurrent[K]) WriteTo(w io.Writer) (int64, error) { return c.contents().writeTo(w) }

// AppendBinary is like [Filter.AppendBinary].
func (c *Concurrent[K]) AppendBinary(b []byte) ([]byte, error) { return c.contents().appendTo(b) }

// MarshalBinary is like [Filter.MarshalBinary].
func (c *Concurrent[K]) MarshalBinary() ([]byte, error) { return c.AppendBinary(nil) }

// MarshalText is like [Filter.MarshalText].
func (c *Concurrent[K]) MarshalText() ([]byte, error) { return toText(c.MarshalBinary()) }

// UnmarshalText is like [Filter.UnmarshalText].
func (c *Concurrent[K]) UnmarshalText(text []byte) error { return fromText(text, c.UnmarshalBinary) }

// UnmarshalBinary is like [Filter.UnmarshalBinary]. It must overlap no other call.
func (c *Concurrent[K]) UnmarshalBinary(data []byte) error {
	return unmarshal[K](data, KindConcurrent, func(from *contents) { c.table = from.table })
}

func (s *Scalable[K]) contents() *contents { return &contents{kind: KindScalable, series: s.series} }

// WriteTo is like [Filter.WriteTo].
func (s *Scalable[K]) WriteTo(w io.Writer) (int64, error) { return s.contents().writeTo(w) }

// AppendBinary is like [Filter.AppendBinary].
func (s *Scalable[K]) AppendBinary(b []byte) ([]byte, error) { return s.contents().appendTo(b) }

// MarshalBinary is like [Filter.MarshalBinary].
func (s *Scalable[K]) MarshalBinary() ([]byte, error) { return s.AppendBinary(nil) }

// MarshalText is like [Filter.MarshalText].
func (s *Scalable[K]) MarshalText() ([]byte, error) { return toText(s.MarshalBinary()) }

// UnmarshalText is like [Filter.UnmarshalText].
func (s *Scalable[K]) UnmarshalText(text []byte) error { return fromText(text, s.UnmarshalBinary) }

// UnmarshalBinary is like [Filter.UnmarshalBinary].
func (s *Scalable[K]) UnmarshalBinary(data []byte) error {
	return unmarshal[K](data, KindScalable, func(from *contents) { s.series = from.series })
}

func (f *Classic[K]) contents() *contents { return &contents{kind: KindClassic, cells: f.cells} }

// WriteTo is like [Filter.WriteTo].
func (f *Classic[K]) WriteTo(w io.Writer) (int64, error) { return f.contents().writeTo(w) }

// AppendBinary is like [Filter.AppendBinary].
func (f *Classic[K]) AppendBinary(b []byte) ([]byte, error) { return f.contents().appendTo(b) }

// MarshalBinary is like [Filter.MarshalBinary].
func (f *Classic[K]) MarshalBinary() ([]byte, error) { return f.AppendBinary(nil) }

// MarshalText is like [Filter.MarshalText].
func (f *Classic[K]) MarshalText() ([]byte, error) { return toText(f.MarshalBinary()) }

// UnmarshalText is like [Filter.UnmarshalText].
func (f *Classic[K]) UnmarshalText(text []byte) error { return fromText(text, f.UnmarshalBinary) }

// UnmarshalBinary is like [Filter.UnmarshalBinary].
func (f *Classic[K]) UnmarshalBinary(data []byte) error {
	return unmarshal[K](data, KindClassic, func(from *contents) { f.cells = from.cells })
}

func (f *Counting[K]) contents() *contents { return &contents{kind: KindCounting, cells: f.cells} }

// WriteTo is like [Filter.WriteTo].
func (f *Counting[K]) WriteTo(w io.Writer) (int64, error) { return f.contents().writeTo(w) }

// AppendBinary is like [Filter.AppendBinary].
func (f *Counting[K]) AppendBinary(b []byte) ([]byte, error) { return f.contents().appendTo(b) }

// MarshalBinary is like [Filter.MarshalBinary].
func (f *Counting[K]) MarshalBinary() ([]byte, error) { return f.AppendBinary(nil) }

// MarshalText is like [Filter.MarshalText].
func (f *Counting[K]) MarshalText() ([]byte, error) { return toText(f.MarshalBinary()) }

// UnmarshalText is like [Filter.UnmarshalText].
func (f *Counting[K]) UnmarshalText(text []byte) error { return fromText(text, f.UnmarshalBinary) }

// UnmarshalBinary is like [Filter.UnmarshalBinary].
func (f *Counting[K]) UnmarshalBinary(data []byte) error {
	return unmarshal[K](data, KindCounting, func(from *contents) { f.cells = from.cells })
}

func (s *Static[K]) contents() *contents { return &contents{kind: KindStatic, ribbon: s.ribbon} }

// WriteTo is like [Filter.WriteTo].
func (s *Static[K]) WriteTo(w io.Writer) (int64, error) { return s.contents().writeTo(w) }

// AppendBinary is like [Filter.AppendBinary].
func (s *Static[K]) AppendBinary(b []byte) ([]byte, error) { return s.contents().appendTo(b) }

// MarshalBinary is like [Filter.MarshalBinary].
func (s *Static[K]) MarshalBinary() ([]byte, error) { return s.AppendBinary(nil) }

// MarshalText is like [Filter.MarshalText].
func (s *Static[K]) MarshalText() ([]byte, error) { return toText(s.MarshalBinary()) }

// UnmarshalText is like [Filter.UnmarshalText].
func (s *Static[K]) UnmarshalText(text []byte) error { return fromText(text, s.UnmarshalBinary) }

// UnmarshalBinary is like [Filter.UnmarshalBinary].
func (s *Static[K]) UnmarshalBinary(data []byte) error {
	return unmarshal[K](data, KindStatic, func(from *contents) { s.ribbon = from.ribbon })
}

func (c *Cuckoo[K]) contents() *contents { return &contents{kind: KindCuckoo, nest: c.nest} }

// WriteTo is like [Filter.WriteTo].
func (c *Cuckoo[K]) WriteTo(w io.Writer) (int64, error) { return c.contents().writeTo(w) }

// AppendBinary is like [Filter.AppendBinary].
func (c *Cuckoo[K]) AppendBinary(b []byte) ([]byte, error) { return c.contents().appendTo(b) }

// MarshalBinary is like [Filter.MarshalBinary].
func (c *Cuckoo[K]) MarshalBinary() ([]byte, error) { return c.AppendBinary(nil) }

// MarshalText is like [Filter.MarshalText].
func (c *Cuckoo[K]) MarshalText() ([]byte, error) { return toText(c.MarshalBinary()) }

// UnmarshalText is like [Filter.UnmarshalText].
func (c *Cuckoo[K]) UnmarshalText(text []byte) error { return fromText(text, c.UnmarshalBinary) }

// UnmarshalBinary is like [Filter.UnmarshalBinary].
func (c *Cuckoo[K]) UnmarshalBinary(data []byte) error {
	return unmarshal[K](data, KindCuckoo, func(from *contents) { c.nest = from.nest })
}

func (w *Window[K]) contents() *contents { return &contents{kind: KindWindow, window: w.window} }

// WriteTo is like [Concurrent.WriteTo]. The file holds the time of day, so keys
// go on ageing while they are stored.
func (w *Window[K]) WriteTo(dst io.Writer) (int64, error) { return w.contents().writeTo(dst) }

// AppendBinary is like [Filter.AppendBinary].
func (w *Window[K]) AppendBinary(b []byte) ([]byte, error) { return w.contents().appendTo(b) }

// MarshalBinary is like [Filter.MarshalBinary].
func (w *Window[K]) MarshalBinary() ([]byte, error) { return w.AppendBinary(nil) }

// MarshalText is like [Filter.MarshalText].
func (w *Window[K]) MarshalText() ([]byte, error) { return toText(w.MarshalBinary()) }

// UnmarshalText is like [Filter.UnmarshalText].
func (w *Window[K]) UnmarshalText(text []byte) error { return fromText(text, w.UnmarshalBinary) }

// UnmarshalBinary is like [Concurrent.UnmarshalBinary]. The filter keeps its clock.
func (w *Window[K]) UnmarshalBinary(data []byte) error {
	return unmarshal[K](data, KindWindow, func(from *contents) {
		var clock func() time.Time
		if w.window != nil {
			clock = w.window.clock
		}
		w.window = from.window.resume(clock)
	})
}
