package lesson

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/dibs/dibs/bloom"
)

// line writes a step as "op word [positions] cells answer".
func line(s Step) string {
	var cells strings.Builder
	for _, c := range s.Cells {
		fmt.Fprint(&cells, c)
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %v %s %s", s.Op, s.Word.Text, s.Word.Positions, &cells, s.Answer))
}

func TestScripts(t *testing.T) {
	traces, err := Scripts()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"add": `
			[] 0000000000000000
			hash apple [7 6 5] 0000000000000000
			add apple [7 6 5] 0000011100000000
			hash banana [6 7 8] 0000011100000000
			add banana [6 7 8] 0000011110000000
			hash cherry [2 11 4] 0000011110000000
			add cherry [2 11 4] 0010111110010000`,
		"query": `
			[] 0010111110010000
			hash apple [7 6 5] 0010111110010000
			query apple [7 6 5] 0010111110010000 maybe
			hash mango [7 12 1] 0010111110010000
			query mango [7 12 1] 0010111110010000 no
			hash grape [4 5 6] 0010111110010000
			query grape [4 5 6] 0010111110010000 false_positive`,
		"delete": `
			[] 0010111110010000
			query banana [6 7 8] 0010111110010000 maybe
			hash apple [7 6 5] 0010111110010000
			clear apple [7 6 5] 0010100010010000
			query apple [7 6 5] 0010100010010000 no
			query banana [6 7 8] 0010100010010000 false_negative`,
		"counting": `
			[] 0000000000000000
			add apple [7 6 5] 0000011100000000
			add banana [6 7 8] 0000012210000000
			add cherry [2 11 4] 0010112210010000
			remove apple [7 6 5] 0010101110010000
			query apple [7 6 5] 0010101110010000 no
			query banana [6 7 8] 0010101110010000 maybe
			add apple [7 6 5] 0010112210010000
			remove grape [4 5 6] 0010001210010000
			query apple [7 6 5] 0010001210010000 false_negative`,
	} {
		var got strings.Builder
		for _, step := range traces[name] {
			got.WriteString("\n" + line(step))
		}
		if got.String() != strings.ReplaceAll(want, "\t", "") {
			t.Errorf("%s:%s\nwant:%s", name, &got, want)
		}
	}
}

func TestPlay(t *testing.T) {
	p, err := Play(16, 3, false, append([]string{"apple"}, fruit...), Query, "grape")
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Members) != 3 || p.Answer != FalsePositive || math.Abs(p.Rate-0.086) > 0.0005 {
		t.Errorf("%d members, answer %q, rate %g", len(p.Members), p.Answer, p.Rate)
	}
	if len(p.Impostors) == 0 || len(p.Strangers) != len(vocabulary) {
		t.Errorf("%d impostors among %d strangers", len(p.Impostors), len(p.Strangers))
	}
	for _, word := range vocabulary {
		q, _ := Play(16, 3, false, fruit, Query, word)
		if (q.Answer == FalsePositive) != slices.Contains(p.Impostors, word) {
			t.Errorf("%s is %q, and the impostors are %v", word, q.Answer, p.Impostors)
		}
	}
}

func TestPlayCountsEachWordOnce(t *testing.T) {
	for _, c := range []struct {
		words []string
		op    Op
		want  string
	}{
		{fruit, Add, "add apple [7 6 5] 0010112210010000"},
		{fruit[1:], Add, "add apple [7 6 5] 0010112210010000"},
		{fruit, Remove, "remove apple [7 6 5] 0010101110010000"},
		{fruit[1:], Remove, "remove apple [7 6 5] 0010101110010000"},
	} {
		p, err := Play(16, 3, true, c.words, c.op, "apple")
		if got := line(p.Step); err != nil || got != c.want {
			t.Errorf("with %v: %s, %v; want %s", c.words, got, err, c.want)
		}
	}
}

func TestPlan(t *testing.T) {
	for _, c := range []struct {
		n    uint64
		p    float64
		m    uint64
		best int
	}{{1_000_000, 0.01, 9_585_059, 7}, {1_000_000, 0.001, 14_377_588, 10}, {10_000, 0.01, 95_851, 7}} {
		s, err := Plan(c.n, c.p)
		if err != nil {
			t.Fatal(err)
		}
		if s.Classic.Bits != c.m || s.Classic.Probes != c.best {
			t.Errorf("n %d, p %g: classic is %+v", c.n, c.p, s.Classic)
		}
		if s.Blocked.Bits <= c.m || s.Blocked.Rate > c.p {
			t.Errorf("n %d, p %g: blocked is %+v", c.n, c.p, s.Blocked)
		}
		for _, point := range s.ByProbes {
			if point.Rate < s.Classic.Rate {
				t.Errorf("n %d, p %g: k = %g beats the best", c.n, c.p, point.X)
			}
		}
	}
}

func TestFiguresInTheProse(t *testing.T) {
	f, err := bloom.NewClassicSized[[]byte](95_851, 7, textbook)
	if err != nil {
		t.Fatal(err)
	}
	fill(f, 0, 10_000)
	got := fmt.Sprintf("%d, %.1f%%, %.1f%%", falsePositives(f, 100_000), 100*bloom.ExactRate(16, 3, 3), 100*bloom.ApproxRate(16, 3, 3))
	if want := "972, 8.6%, 8.0%"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	s, err := Plan(1_000_000, 0.01)
	if extra := float64(s.Blocked.Bits)/float64(s.Classic.Bits) - 1; err != nil || math.Abs(extra-0.06) > 0.01 {
		t.Errorf("the blocked filter takes %.3f more, want about 6%%: %v", extra, err)
	}
}

// The plots tell the reader that the formula holds, so the dots must lie on the curves.
func TestMeasurementsAgreeWithPredictions(t *testing.T) {
	const n = 3_000_000
	for _, p := range []float64{0.5, 0.1, 0.03, 0.01, 0.004, 0.001} {
		s, err := Plan(n, p)
		if err != nil {
			t.Fatal(err)
		}
		r, err := Measure(n, p)
		if err != nil {
			t.Fatal(err)
		}
		agree := func(what string, measured, predicted float64, asked int) {
			// Five standard deviations of the count, and 5% for the luck of one small filter.
			if math.Abs(measured-predicted) > 5*math.Sqrt(predicted/float64(asked))+0.05*predicted {
				t.Errorf("p %g, %s: measured %.3g, predicted %.3g", p, what, measured, predicted)
			}
		}
		agree("classic", float64(r.Classic)/strangers, s.Classic.Rate, strangers)
		agree("blocked", float64(r.Blocked)/strangers, s.Blocked.Rate, strangers)
		for _, dot := range r.ByProbes {
			agree(fmt.Sprint("k = ", dot.X), dot.Rate, s.ByProbes[int(dot.X)-1].Rate, dotStrangers)
		}
		for _, dot := range r.ByKeys {
			agree(fmt.Sprint("n = ", dot.X), dot.Rate, bloom.ExactRate(s.Classic.Bits, s.Classic.Probes, uint64(dot.X)), dotStrangers)
		}
		if len(r.ByProbes) < 5 || len(r.ByKeys) < 5 {
			t.Errorf("p %g: only %d and %d dots", p, len(r.ByProbes), len(r.ByKeys))
		}
	}
}

func TestEveryCornerOfTheCalculator(t *testing.T) {
	for _, n := range []uint64{1, 2, 7, 9_999, maxKeys} {
		for _, p := range []float64{minRate, maxRate} {
			if _, err := Plan(n, p); err != nil {
				t.Errorf("Plan(%d, %g): %v", n, p, err)
			}
			if _, err := Measure(n, p); err != nil {
				t.Errorf("Measure(%d, %g): %v", n, p, err)
			}
		}
	}
}

func BenchmarkMeasure(b *testing.B) {
	for _, p := range []float64{maxRate, 0.01, 0.001, minRate} {
		b.Run(fmt.Sprint(p), func(b *testing.B) {
			for b.Loop() {
				if _, err := Measure(maxKeys, p); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
