package extsort

import (
	"bytes"
	"io"
)

const (
	// exhausted is greater than any key's word, whose last byte is at most wordBytes.
	exhausted = ^uint64(0)

	// The runs share mergeBytes of buffers, within these bounds for each.
	mergeBytes   = 64 << 20
	minReadBytes = 16 << 10
	maxReadBytes = 128 << 10
)

// contender is a run and the word of its present key.
type contender struct {
	word uint64
	run  int
}

// merger is a tournament of runs. Each inner node keeps the loser of its match, so that the winner's
// successor plays only the matches on its own path.
type merger struct {
	runs    []runReader
	losers  []contender // node i has the children 2i and 2i+1; run j is node len(runs)+j
	winner  contender
	started bool
}

func newMerger(file io.ReaderAt, ends []int64) (*merger, error) {
	n := len(ends)
	m := &merger{runs: make([]runReader, n), losers: make([]contender, n)}
	size := min(max(mergeBytes/n, minReadBytes), maxReadBytes)
	winners := make([]contender, 2*n)
	var start int64
	for i, end := range ends {
		m.runs[i] = runReader{file: file, offset: start, end: end, buffer: make([]byte, min(int64(size), end-start))}
		w, err := m.runs[i].advance()
		if err != nil {
			return nil, err
		}
		winners[n+i], start = contender{w, i}, end
	}
	for i := n - 1; i > 0; i-- {
		a, b := winners[2*i], winners[2*i+1]
		if b.word < a.word || b.word == a.word && m.winsTie(b, a) {
			a, b = b, a
		}
		winners[i], m.losers[i] = a, b
	}
	m.winner = winners[1]
	return m, nil
}

// winsTie compares contenders with equal words. Of equal keys the earlier run's is first.
func (m *merger) winsTie(a, b contender) bool {
	if goesOn(a.word) {
		if order := bytes.Compare(m.runs[a.run].key, m.runs[b.run].key); order != 0 {
			return order < 0
		}
	}
	return a.run < b.run
}

func (m *merger) next() (key, payload []byte, err error) {
	// The last winner moves on only now, as that may overwrite the record which it gave.
	if m.started {
		c := m.winner
		if c.word, err = m.runs[c.run].advance(); err != nil {
			return nil, nil, err
		}
		for i := (len(m.runs) + c.run) / 2; i > 0; i /= 2 {
			other := m.losers[i]
			if other.word < c.word || other.word == c.word && m.winsTie(other, c) {
				m.losers[i], c = c, other
			}
		}
		m.winner = c
	}
	m.started = true
	if m.winner.word == exhausted {
		return nil, nil, io.EOF
	}
	run := &m.runs[m.winner.run]
	return run.key, run.payload, nil
}
