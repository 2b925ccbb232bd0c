// Package extsort sorts more records than memory holds, by the bytes of their keys.
//
// Records gather in a batch. A full batch is sorted and written to a temporary file as one run, in the
// background while the next fills, and reading merges the runs. The buffers take about 100 MB at most.
// An input that fits one batch takes only what it needs, and no file.
package extsort

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// MaxLen is the longest key, and the longest payload, in bytes.
const MaxLen = math.MaxUint16

const (
	// Larger batches sort more slowly, as they leave the processor's cache; smaller ones slow the merge.
	batchBytes   = 16 << 20
	batchRecords = 1 << 19
	// maxSpills is how many batches may be in the background at once.
	maxSpills = 2
)

var (
	errSorted   = errors.New("extsort: the records are sorted already")
	errUnsorted = errors.New("extsort: Next before Sort")
	errClosed   = errors.New("extsort: closed")
)

// Sorter takes records by Add, and after Sort gives them back by Next in the order of their keys.
// Records with equal keys keep the order in which they were added. It is for one goroutine at a time.
type Sorter struct {
	dir        string
	maxRecords int
	filling    *batch
	spills     []chan spilled // the oldest first
	file       *os.File
	runEnds    []int64 // where in file each run ends
	sorted     interface {
		next() (key, payload []byte, err error)
	}
	err error // sticks, so that a sorter which has lost records cannot go on
}

// spilled hands a batch back for reuse.
type spilled struct {
	batch *batch
	err   error
}

// New returns a sorter that spills into dir, or if that is empty, the system's temporary directory.
// The file is private, and vanishes when the process ends, however it ends.
func New(dir string) *Sorter {
	return &Sorter{dir: dir, maxRecords: batchRecords, filling: new(batch)}
}

// Add copies a record into the sorter.
func (s *Sorter) Add(key, payload []byte) error {
	switch {
	case s.err != nil:
		return s.err
	case s.sorted != nil:
		return errSorted
	case len(key) > MaxLen || len(payload) > MaxLen:
		return fmt.Errorf("extsort: a key of %d bytes with a payload of %d; the limit for each is %d", len(key), len(payload), MaxLen)
	}
	if b := s.filling; len(b.entries) == s.maxRecords || len(b.arena)+len(key)+len(payload)+wordBytes > batchBytes {
		if s.spill(); s.err != nil {
			return s.err
		}
		s.filling = s.emptyBatch(b)
	}
	s.filling.add(key, payload)
	return nil
}

// spill gives the filling batch its place in the file, and sorts and writes it in the background.
func (s *Sorter) spill() {
	var start int64
	if s.file != nil {
		start = s.runEnds[len(s.runEnds)-1]
	} else if file, err := createVanishing(s.dir); err == nil {
		s.file = file
	} else {
		s.fail(err)
		return
	}
	b, w, done := s.filling, io.NewOffsetWriter(s.file, start), make(chan spilled, 1)
	s.runEnds = append(s.runEnds, start+b.runSize())
	s.spills = append(s.spills, done)
	go func() {
		b.sort()
		done <- spilled{b, b.writeRun(w)}
	}()
}

// emptyBatch makes a batch with the room of like, or waits for one if there are enough.
func (s *Sorter) emptyBatch(like *batch) *batch {
	if len(s.spills) <= maxSpills {
		return &batch{arena: make([]byte, 0, cap(like.arena)), entries: make([]entry, 0, cap(like.entries))}
	}
	b := s.awaitSpill()
	b.arena, b.entries = b.arena[:0], b.entries[:0]
	return b
}

func (s *Sorter) awaitSpill() *batch {
	result := <-s.spills[0]
	s.spills = s.spills[1:]
	s.fail(result.err)
	return result.batch
}

func (s *Sorter) awaitSpills() {
	for len(s.spills) > 0 {
		s.awaitSpill()
	}
}

func (s *Sorter) fail(err error) {
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("sorting through a temporary file: %w", err)
	}
}

// Sort ends the input.
func (s *Sorter) Sort() error {
	switch {
	case s.err != nil:
		return s.err
	case s.sorted != nil:
		return errSorted
	case s.file == nil:
		s.filling.sort()
		s.sorted = s.filling
		return nil
	}
	s.spill()
	s.awaitSpills()
	s.filling = nil
	if s.err == nil {
		m, err := newMerger(s.file, s.runEnds)
		s.sorted = m
		s.fail(err)
	}
	return s.err
}

// Next returns the next record, valid until the next call, or io.EOF after the last.
func (s *Sorter) Next() (key, payload []byte, err error) {
	switch {
	case s.err != nil:
		return nil, nil, s.err
	case s.sorted == nil:
		return nil, nil, errUnsorted
	}
	if key, payload, err = s.sorted.next(); err != nil && !errors.Is(err, io.EOF) {
		s.fail(err)
		return nil, nil, s.err
	}
	return key, payload, err
}

// Close frees the memory and the file. It may be called at any point, and more than once.
func (s *Sorter) Close() error {
	s.awaitSpills()
	file := s.file
	*s = Sorter{err: errClosed}
	if file == nil {
		return nil
	}
	return file.Close()
}
