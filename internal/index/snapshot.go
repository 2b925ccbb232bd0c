package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/atomicfile"
	"github.com/dibs/dibs/internal/store"
)

// SnapshotName is the snapshot's file in the state folder.
const SnapshotName = "filter.snapshot"

var snapshotMagic = [8]byte{'d', 'i', 'b', 's', 'n', 'a', 'p', '1'}

// snapshotHeader comes before the filter's own file, which has its own checksum. The cursor's token ties it to one
// history of one database, and the log tells of any change of keys since.
type snapshotHeader struct {
	Magic  [8]byte
	Cursor store.Cursor
	Swept  int64
	Sum    uint32
}

func (h snapshotHeader) sealed() snapshotHeader {
	h.Magic, h.Sum = snapshotMagic, 0
	raw, _ := binary.Append(nil, binary.LittleEndian, h) // of fixed size, so it cannot fail
	h.Sum = crc32.ChecksumIEEE(raw)
	return h
}

// savePoint is what the file holds.
type savePoint struct {
	seed   uint64
	cursor store.Cursor
}

// saveSnapshot writes the view's filter. Keys that are added meanwhile do no harm: the cursor is from before.
func (ix *Index) saveSnapshot(v *View) error {
	if ix.opts.StateDir == "" || v.filter == nil {
		return nil
	}
	ix.saving.Lock()
	defer ix.saving.Unlock()
	point := savePoint{v.filter.Info().Seed, v.meta.Head}
	path := filepath.Join(ix.opts.StateDir, SnapshotName)
	if _, err := os.Stat(path); err == nil && point == ix.saved {
		return nil
	}
	err := atomicfile.Write(path, 0o600, func(w io.Writer) error {
		header := snapshotHeader{Cursor: v.meta.Head, Swept: v.filter.swept}.sealed()
		if err := binary.Write(w, binary.LittleEndian, header); err != nil {
			return err
		}
		_, err := v.filter.WriteTo(w)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot save the filter's snapshot: %w", err)
	}
	ix.saved = point
	return nil
}

// loadSnapshot returns no memory if the file is missing or damaged: a rebuild replaces it.
func (ix *Index) loadSnapshot() memory {
	if ix.opts.StateDir == "" || ix.opts.NoFilter {
		return memory{}
	}
	atomicfile.RemoveLeftovers(filepath.Join(ix.opts.StateDir, SnapshotName))
	s, err := ReadSnapshot(ix.opts.StateDir)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			ix.opts.Logger.Warn("ignoring the snapshot", "error", err)
		}
		return memory{}
	}
	ix.saved = savePoint{s.filter.Info().Seed, s.cursor}
	return s.memory
}

// Snapshot is a saved filter, which nothing has confirmed yet.
type Snapshot struct{ memory }

// ReadSnapshot reads the snapshot in a state folder.
func ReadSnapshot(dir string) (*Snapshot, error) {
	file, err := os.Open(filepath.Join(dir, SnapshotName))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var header snapshotHeader
	if err := binary.Read(file, binary.LittleEndian, &header); err != nil || header != header.sealed() {
		return nil, fmt.Errorf("%s is damaged: its header is not a snapshot's", file.Name())
	}
	set, err := bloom.Read[[]byte](file)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", file.Name(), err)
	}
	bits, ok := set.(*bloom.Concurrent[[]byte])
	if !ok {
		return nil, fmt.Errorf("%s holds the wrong kind of filter", file.Name())
	}
	f := &filter{Concurrent: bits, swept: header.Swept}
	return &Snapshot{memory{cursor: header.Cursor, filter: f, cache: newCache(header.Cursor.Seq)}}, nil
}
