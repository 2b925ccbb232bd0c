package sqlite

import (
	"context"
	"encoding/binary"
	"errors"
	"os"

	"github.com/dibs/dibs/internal/store"
)

// The side file holds the journal's note, and then the readers' reports. In a table, a report would wait for the very
// writers that wait for it. Nothing in the file need last: without a report, a writer waits out the lease.
//
// A reader's slot has its Seq, and its Token mixed with its id. So a report that is torn, or is that of another reader
// with the same slot, is not in the log.
const (
	sideSuffix = ".lock"
	slots      = 16381 // a prime
	slotSize   = 16
)

func slotAt(reader int64) int64 { return noteSize + int64(uint64(reader)%slots)*slotSize }

// Report implements store.Store.
func (s *Store) Report(_ context.Context, reader int64, at store.Cursor) error {
	slot := binary.LittleEndian.AppendUint64(make([]byte, 0, slotSize), uint64(at.Seq))
	return s.writeSide(binary.LittleEndian.AppendUint64(slot, uint64(at.Token^reader)), slotAt(reader))
}

// Reports implements store.Store.
func (s *Store) Reports(ctx context.Context, readers []int64) (map[int64]int64, error) {
	reports := make(map[int64]int64, len(readers))
	err := s.use(ctx, s.readers, func(c *conn) error {
		for _, reader := range readers {
			slot := s.readSide(slotSize, slotAt(reader))
			seq, token := int64(binary.LittleEndian.Uint64(slot)), int64(binary.LittleEndian.Uint64(slot[8:]))^reader
			var logged bool
			if err := c.get("SELECT count(*) FROM dibs_log WHERE seq = ? AND token = ?", []any{seq, token}, &logged); err != nil {
				return err
			}
			if logged {
				reports[reader] = seq
			}
		}
		return nil
	})
	return reports, err
}

// The side file is opened for each use, so that removing it parts no processes.

func (s *Store) writeSide(data []byte, at int64) error {
	f, err := os.OpenFile(s.path+sideSuffix, os.O_CREATE|os.O_WRONLY, s.files[0].Mode().Perm())
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, at)
	return errors.Join(err, f.Close())
}

// readSide gives zeros for what it cannot read.
func (s *Store) readSide(size int, at int64) []byte {
	data := make([]byte, size)
	if f, err := os.Open(s.path + sideSuffix); err == nil {
		_, _ = f.ReadAt(data, at)
		_ = f.Close()
	}
	return data
}
