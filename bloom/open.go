package bloom

import (
	"fmt"
	"io"
	"math"
	"os"
)

// A File is a [View] of a filter's file, mapped into memory. The system reads only
// the pages that lookups touch, and processes share them.
//
// Replace such a file by renaming another over it: to shorten or rewrite it while
// it is open can crash the program.
type File[K Key] struct {
	View[K]
	data []byte
}

// Open maps the file at path, which holds a filter of any kind. It takes constant
// time, for it checks the file's length and first header but not the table. Damage
// there can give wrong answers: see [File.Verify].
func Open[K Key](path string) (*File[K], error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f := new(File[K])
	if err := f.open(file); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func (f *File[K]) open(file *os.File) error {
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("bloom: only a regular file can be mapped, and this is %v", info.Mode())
	case info.Size() > math.MaxInt:
		return fmt.Errorf("%w: this machine cannot map %d MiB", ErrTooLarge, info.Size()>>20)
	}
	if err := (&decoder{r: file}).header(new(header)); err != nil {
		return noEOF(err)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if f.data, err = mapFile(file, int(info.Size())); err != nil {
		return err
	}
	f.View, err = NewTrustedView[K](f.data)
	return err
}

// Verify reads the whole file, and returns [ErrCorrupt] if it is damaged.
func (f *File[K]) Verify() error {
	_, err := NewView[K](f.data)
	return err
}

// Close unmaps the file. It must overlap no other call. Afterwards the File passes
// every key, and no copy of its View may be used.
func (f *File[K]) Close() error {
	data := f.data
	*f = File[K]{}
	if data == nil {
		return nil
	}
	return unmapFile(data)
}
