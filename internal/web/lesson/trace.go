// Package lesson computes what the lesson at /learn shows. Every position,
// cell and size comes from a small, throwaway filter of package bloom.
package lesson

import (
	"slices"

	"github.com/dibs/dibs/bloom"
)

// An Op is what a step does with its word.
type Op string

// The operations.
const (
	Hash   Op = "hash" // only find the positions
	Add    Op = "add"
	Query  Op = "query"
	Clear  Op = "clear"  // zero the word's bits, which no real filter offers
	Remove Op = "remove" // count down, in a counting filter
)

// An Answer is a query's result, judged against what was really added.
type Answer string

// The answers.
const (
	No            Answer = "no"
	Maybe         Answer = "maybe"
	FalsePositive Answer = "false_positive"
	FalseNegative Answer = "false_negative"
)

// A Word is a key and the cells that it hashes to.
type Word struct {
	Text      string   `json:"text"`
	Positions []uint64 `json:"positions"`
}

// A Step is one operation and the state that it leaves. A trace starts with a
// Step that has no operation.
type Step struct {
	Op      Op     `json:"op,omitempty"`
	Word    Word   `json:"word,omitzero"`
	Answer  Answer `json:"answer,omitempty"`
	Cells   []int  `json:"cells"`
	Members []Word `json:"members"` // the truth, which the filter does not know
}

// table is what a trace needs of either kind of filter.
type table interface {
	Add(word string)
	MayContain(word string) bool
	Positions(word string) []uint64
	Cells() uint64
	cell(i uint64) int
	erase(word string)
}

var textbook = bloom.WithScheme(bloom.SchemeTextbook)

// bits is a classic filter. That has no way to clear a bit, for the reason
// that the lesson gives, so cleared bits are masked here.
type bits struct {
	*bloom.Classic[string]
	cleared []uint64
}

func (b *bits) erase(word string) { b.cleared = append(b.cleared, b.Positions(word)...) }

func (b *bits) cell(i uint64) int {
	if b.Bit(i) && !slices.Contains(b.cleared, i) {
		return 1
	}
	return 0
}

func (b *bits) MayContain(word string) bool {
	masked := func(i uint64) bool { return slices.Contains(b.cleared, i) }
	return b.Classic.MayContain(word) && !slices.ContainsFunc(b.Positions(word), masked)
}

type counters struct{ *bloom.Counting[string] }

func (c counters) erase(word string) { c.Remove(word) }
func (c counters) cell(i uint64) int { return c.Counter(i) }

// tracer runs operations on a filter, and keeps the truth beside it.
type tracer struct {
	table
	members []Word
}

func (t *tracer) isMember(text string) bool {
	return slices.ContainsFunc(t.members, func(w Word) bool { return w.Text == text })
}

func (t *tracer) apply(op Op, text string) (word Word, answer Answer) {
	word = Word{text, t.Positions(text)}
	switch op {
	case Add:
		t.Add(text)
		if !t.isMember(text) {
			t.members = append(t.members, word)
		}
	case Clear, Remove:
		t.erase(text)
		t.members = slices.DeleteFunc(t.members, func(w Word) bool { return w.Text == text })
	case Query:
		answer = t.judge(text)
	}
	return word, answer
}

func (t *tracer) judge(text string) Answer {
	switch maybe, member := t.MayContain(text), t.isMember(text); {
	case maybe && member:
		return Maybe
	case maybe:
		return FalsePositive
	case member:
		return FalseNegative
	}
	return No
}

func (t *tracer) state() Step {
	cells := make([]int, t.Cells())
	for i := range t.Cells() {
		cells[i] = t.cell(i)
	}
	return Step{Cells: cells, Members: append([]Word{}, t.members...)}
}

func (t *tracer) step(op Op, text string) Step {
	word, answer := t.apply(op, text)
	step := t.state()
	step.Op, step.Word, step.Answer = op, word, answer
	return step
}
