package names

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func firstCandidates(r *Rules, name string, n int) (list []string) {
	for candidate := range r.Candidates(name) {
		if list = append(list, candidate); len(list) == n {
			break
		}
	}
	return list
}

func TestCandidatesFindRoom(t *testing.T) {
	for _, c := range []struct{ rules, name string }{
		{"", "alice"},
		{"", "sam1990"},
		{"", strings.Repeat("ab.", 9) + "abc"},
		{"preset = 'gmail'", "jane.roe"},
		{"preset = 'unicode'", strings.Repeat("김민준", 10)},
		{"preset = 'unicode'", "علی۱۲"},
		{"preset = 'unicode'", "עידן"},
		{"preset = 'unicode'", "অমিত৪"},
		{"preset = 'unicode'", strings.Repeat("علی\u200cرضا", 4) + "ضا"},
		{"characters = 'a-z'\nseparators = ''", "alice"},
		{"characters = 'a-z'\nseparators = ''\nmax_length = 5", "alice"},
		{"characters = '0-9'", "12345"},
		{"characters = 'xy'\nseparators = ''", "xyx"},
		{"characters = ''\nscripts = ['Greek']", "νίκος"},
		{"max_length = 3", "sam"},
		{"min_length = 8\nmax_length = 8", "jane.roe"},
	} {
		r := parse(t, c.rules)
		taken := map[string]bool{keyOf(r, c.name): true}
		for i := range 1001 {
			for _, joint := range []string{"", ".", "_", "-"} {
				taken[keyOf(r, c.name+joint+strconv.Itoa(i))] = true
			}
		}
		list, free := firstCandidates(r, c.name, 100), 0
		for _, candidate := range list {
			name, key, v := r.Check(nil, candidate)
			if v != nil || name != candidate {
				t.Errorf("%q gives %q: %v", c.name, candidate, v)
			}
			if !taken[string(key)] {
				taken[string(key)] = true
				free++
			}
		}
		if len(list) < 100 || free < 30 {
			t.Errorf("%q under %q: %d free among %q", c.name, c.rules, free, list)
		}
		if !slices.Equal(list, firstCandidates(r, c.name, 100)) {
			t.Errorf("%q gives another stream the second time", c.name)
		}
	}
}

func TestCandidatesVaryInStyle(t *testing.T) {
	got := firstCandidates(load(t, "default"), "jane.roe", 7)
	if want := []string{"jane.roe2", "sunny.jane.roe", "roe.jane", "jane.roe.fox", "jane.roe92", "lucky.jane.roe", "jane_roe"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCandidatesEndWithoutRoom(t *testing.T) {
	r := parse(t, "characters = 'a'\nseparators = ''\nmax_length = 3")
	if got := firstCandidates(r, "aaa", 1); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestCandidatesOfAnyText(t *testing.T) {
	for _, r := range allRules(t) {
		randomTexts(300, func(text string) {
			for _, candidate := range firstCandidates(r, text, 5) {
				if name, _, v := r.Check(nil, candidate); v != nil || name != candidate {
					t.Fatalf("%+q gives %+q: %v", text, candidate, v)
				}
			}
		})
	}
}
