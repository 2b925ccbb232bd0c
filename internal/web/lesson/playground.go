package lesson

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dibs/dibs/bloom"
)

// The playground's limits. They also keep a request's URL under 8 KB, which is
// where proxies start to refuse one.
const (
	maxCells      = 256
	maxProbes     = 8
	maxWords      = 40
	maxWordLength = 20
)

// vocabulary is tried against the reader's filter, to find words that fool it.
var vocabulary = strings.Fields(`
	acorn anchor arrow badger bamboo basket beacon bridge butter cactus camel candle canyon castle cedar cloud
	clover comet copper coral cotton crane daisy desert dolphin dragon drum eagle ember engine falcon feather
	fern flute forest fossil garden garlic ginger glacier guitar hammer harbor hazel helmet honey island ivory
	jacket jungle kettle kiwi ladder lantern lemon lily lizard magnet maple marble meadow melon mirror needle
	noodle ocean olive onion orbit otter panda peach pebble pencil pepper piano pillow planet pocket puzzle
	rabbit radish river rocket saddle salmon shadow silver spider tiger tomato tulip tunnel turtle velvet
	violin walnut willow window zebra`)

// A Playground is the state of a filter that the reader made.
type Playground struct {
	Step
	Rate      float64  `json:"rate"`      // by the exact formula
	Strangers []string `json:"strangers"` // words that were never added
	Impostors []string `json:"impostors"` // those of them that get a "maybe"
}

// Play adds words, once each, to a filter of m cells and k probes. Then it does op,
// if there is one, with word. A word to remove is added first, as the reader did.
func Play(m uint64, k int, counting bool, words []string, op Op, word string) (Playground, error) {
	if err := checkPlay(m, k, counting, words, op, word); err != nil {
		return Playground{}, err
	}
	given := slices.Clone(words)
	switch op {
	case Add:
		given = slices.DeleteFunc(given, func(w string) bool { return w == word })
	case Remove:
		given = append(given, word)
	}
	slices.Sort(given)
	t, err := newTracer(m, k, counting, slices.Compact(given))
	if err != nil {
		return Playground{}, err
	}
	p := Playground{Step: t.state(), Strangers: []string{}, Impostors: []string{}}
	if op != "" {
		p.Step = t.step(op, word)
	}
	p.Rate = bloom.ExactRate(m, k, uint64(len(p.Members)))
	for _, word := range vocabulary {
		switch t.judge(word) {
		case FalsePositive:
			p.Impostors = append(p.Impostors, word)
			fallthrough
		case No:
			p.Strangers = append(p.Strangers, word)
		}
	}
	return p, nil
}

func checkPlay(m uint64, k int, counting bool, words []string, op Op, word string) error {
	switch {
	case m < 1 || m > maxCells:
		return fmt.Errorf("m must be from 1 to %d", maxCells)
	case k < 1 || k > maxProbes:
		return fmt.Errorf("k must be from 1 to %d", maxProbes)
	case len(words) > maxWords:
		return fmt.Errorf("the playground holds at most %d words", maxWords)
	case op != "" && op != Add && op != Query && op != Remove:
		return fmt.Errorf("op must be %s, %s or %s", Add, Query, Remove)
	case op == Remove && !counting:
		return errors.New("only a counting filter can remove a word")
	}
	for _, w := range append([]string{word}, words...) {
		if !utf8.ValidString(w) || utf8.RuneCountInString(w) > maxWordLength {
			return fmt.Errorf("a word must be UTF-8 of at most %d characters", maxWordLength)
		}
	}
	return nil
}
