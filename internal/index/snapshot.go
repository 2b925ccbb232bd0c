package index

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// partSize is stored in a few milliseconds, which is how long claims wait for it.
	partSize = 1 << 20
	// partsAtOnce are read in one round trip.
	partsAtOnce = 8
	// oldSnapshotName is the file in which version 1 kept the same bytes.
	oldSnapshotName = "filter.snapshot"
)

var snapshotMagic = [8]byte{'d', 'i', 'b', 's', 'n', 'a', 'p', '1'}

// snapshotHeader comes before the filter's own file, which has its own checksum. The cursor's token ties it to one
// history of one database, and the log tells of any change of keys since.
type snapshotHeader struct {
	Magic   [8]byte
	Cursor  store.Cursor
	Removed int64
	Sum     uint32
}

func (h snapshotHeader) sealed() snapshotHeader {
	h.Magic, h.Sum = snapshotMagic, 0
	raw, _ := binary.Append(nil, binary.LittleEndian, h) // of fixed size, so it cannot fail
	h.Sum = crc32.ChecksumIEEE(raw)
	return h
}

// manifest is the record that says which parts make up the database's snapshot.
type manifest struct {
	ID    int64 // zero for none
	Parts int
	size
	At       ledger.Time
	LogBytes int64
}

// old reports whether the log is half way to leaving the snapshot behind. Saving no sooner keeps the write-ahead log
// small.
func (m manifest) old(meta store.Meta) bool {
	return m.ID == 0 || meta.LogBytes-m.LogBytes > txn.LogBytes/2 || m.At.Add(txn.LogAge/2) < meta.Now
}

func (m manifest) prefix() string { return fmt.Sprintf("%s/%016x/", txn.SnapshotRecord, m.ID) }

func (m manifest) part(n int) string { return fmt.Sprintf("%s%06d", m.prefix(), n) }

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

// save stores the memory's filter. Keys that are added meanwhile do no harm: the cursor is from before.
func (k *keeper) save(ctx context.Context, j *job.Job, mem *memory) error {
	v, err := k.Latest(ctx)
	if err != nil || v.memory != mem || !v.HasFilter() {
		return errors.Join(err, job.ErrBusy)
	}
	f := v.filter()
	next := manifest{ID: store.NewToken(), size: f.size(), At: v.meta.Now, LogBytes: v.meta.LogBytes}
	out := bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
		for part := range slices.Chunk(p, partSize) {
			if _, err := j.Update(ctx, func(t *txn.Txn) error { return t.Replace(next.part(next.Parts), part) }); err != nil {
				return 0, err
			}
			next.Parts++
		}
		return len(p), nil
	}), partSize)
	_ = binary.Write(out, binary.LittleEndian, snapshotHeader{Cursor: v.meta.Head, Removed: f.removed}.sealed())
	_, _ = f.WriteTo(out) // Flush reports the first error
	if err := out.Flush(); err != nil {
		return err
	}
	old := k.saved
	if _, err := j.Update(ctx, func(t *txn.Txn) error { return t.Replace(txn.SnapshotRecord, txn.Encode(next)) }); err != nil {
		return err
	}
	k.saved = next
	// The old parts go a few at a time, and then whatever killed nodes have left.
	var stale [][]store.Range
	for n := 0; n < old.Parts; n += partsAtOnce {
		stale = append(stale, []store.Range{{From: old.part(n), To: old.part(n + partsAtOnce)}})
	}
	all, own := store.Prefix(txn.SnapshotRecord+"/"), store.Prefix(next.prefix())
	for _, ranges := range append(stale, []store.Range{{From: all.From, To: own.From}, {From: own.To, To: all.To}}) {
		_, err := j.Update(ctx, func(t *txn.Txn) error {
			t.DropRecords(ranges...)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// parts reads a manifest's bytes.
type parts struct {
	manifest
	ctx  context.Context
	db   *txn.DB
	next int
	rest io.Reader
}

func (p *parts) Read(into []byte) (int, error) {
	n, err := p.rest.Read(into)
	if n > 0 || p.next == p.Parts {
		return n, err
	}
	var names []string
	for ; p.next < p.Parts && len(names) < partsAtOnce; p.next++ {
		names = append(names, p.part(p.next))
	}
	ctx, cancel := context.WithTimeout(p.ctx, stallTimeout)
	defer cancel()
	_, _, records, err := p.db.Read(ctx, nil, names)
	if err != nil {
		return 0, err
	}
	if len(records) != len(names) {
		return 0, errors.New("a part is missing")
	}
	readers := make([]io.Reader, len(names))
	for _, r := range records {
		readers[slices.Index(names, r.Name)] = bytes.NewReader(r.Value)
	}
	p.rest = io.MultiReader(readers...)
	return p.rest.Read(into)
}

func (m manifest) read(ctx context.Context, db *txn.DB) (*snapshot, error) {
	return readSnapshot(&parts{manifest: m, ctx: ctx, db: db, rest: io.MultiReader()})
}

func readOldSnapshot(dir string) (*snapshot, error) {
	file, err := os.Open(filepath.Join(dir, oldSnapshotName))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readSnapshot(file)
}

// snapshot is a saved filter, which nothing has confirmed yet.
type snapshot struct {
	filter *filter
	cursor store.Cursor
}

func readSnapshot(r io.Reader) (*snapshot, error) {
	var header snapshotHeader
	if err := binary.Read(r, binary.LittleEndian, &header); err != nil {
		return nil, fmt.Errorf("cannot read the snapshot: %w", err)
	}
	if header != header.sealed() {
		return nil, errors.New("the snapshot's header is damaged")
	}
	set, err := bloom.Read[[]byte](r)
	if err != nil {
		return nil, fmt.Errorf("cannot read the snapshot: %w", err)
	}
	bits, ok := set.(*bloom.Concurrent[[]byte])
	if !ok {
		return nil, errors.New("the snapshot holds the wrong kind of filter")
	}
	return &snapshot{&filter{Concurrent: bits, removed: header.Removed, from: header.Cursor.Seq}, header.Cursor}, nil
}

// errOutdated says that the log does not lead from a snapshot to the present.
var errOutdated = errors.New("the snapshot is outdated")

// catchUp confirms the cursor, and gives add the keys that have changed since.
func (s *snapshot) catchUp(ctx context.Context, db *txn.DB, add func([][]byte)) error {
	for goal := int64(0); goal == 0 || s.cursor.Seq < goal; {
		pollCtx, cancel := context.WithTimeout(ctx, stallTimeout)
		meta, entries, err := db.Store.Poll(pollCtx, s.cursor.Seq)
		cancel()
		if err != nil {
			return err
		}
		if entries, err = store.Since(s.cursor, meta, entries); err != nil {
			return fmt.Errorf("%w: %w", errOutdated, err)
		}
		var keys [][]byte
		for _, e := range entries {
			keys, s.cursor = slices.AppendSeq(keys, e.Keys.All()), e.Cursor
		}
		add(keys)
		if goal == 0 {
			goal = meta.Head.Seq
		}
	}
	return nil
}
