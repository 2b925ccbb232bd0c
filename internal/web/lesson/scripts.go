package lesson

import "github.com/dibs/dibs/bloom"

// The filter of the scripts.
const (
	scriptCells  = 16
	scriptProbes = 3
)

type move struct {
	op   Op
	word string
}

var fruit = []string{"apple", "banana", "cherry"}

// The page has one sentence for each script's start, and one for each move.
var scripts = map[string]struct {
	counting bool
	given    []string
	moves    []move
}{
	"add": {moves: []move{
		{Hash, "apple"}, {Add, "apple"}, {Hash, "banana"}, {Add, "banana"}, {Hash, "cherry"}, {Add, "cherry"},
	}},
	"query": {given: fruit, moves: []move{
		{Hash, "apple"}, {Query, "apple"}, {Hash, "mango"}, {Query, "mango"}, {Hash, "grape"}, {Query, "grape"},
	}},
	"delete": {given: fruit, moves: []move{
		{Query, "banana"}, {Hash, "apple"}, {Clear, "apple"}, {Query, "apple"}, {Query, "banana"},
	}},
	"counting": {counting: true, moves: []move{
		{Add, "apple"}, {Add, "banana"}, {Add, "cherry"},
		{Remove, "apple"}, {Query, "apple"}, {Query, "banana"},
		{Add, "apple"}, {Remove, "grape"}, {Query, "apple"},
	}},
}

// Scripts returns the trace of each of the lesson's walk-throughs, by name.
func Scripts() (map[string][]Step, error) {
	traces := make(map[string][]Step, len(scripts))
	for name, script := range scripts {
		t, err := newTracer(scriptCells, scriptProbes, script.counting, script.given)
		if err != nil {
			return nil, err
		}
		steps := []Step{t.state()}
		for _, m := range script.moves {
			steps = append(steps, t.step(m.op, m.word))
		}
		traces[name] = steps
	}
	return traces, nil
}

func newTracer(m uint64, k int, counting bool, words []string) (*tracer, error) {
	var t tracer
	if counting {
		f, err := bloom.NewCountingSized[string](m, k, textbook)
		if err != nil {
			return nil, err
		}
		t.table = counters{f}
	} else {
		f, err := bloom.NewClassicSized[string](m, k, textbook)
		if err != nil {
			return nil, err
		}
		t.table = &bits{Classic: f}
	}
	for _, word := range words {
		t.apply(Add, word)
	}
	return &t, nil
}
