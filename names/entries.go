package names

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// presetEntries are the entries of the presets' lists. A complete file has them all, whatever its alphabet.
var presetEntries = sync.OnceValue(func() []string {
	s, _ := resolve(nil, asStored)
	return canonical(s.inherited.Reserved, s.inherited.Deny)
})

// checkLists refuses blank entries, and in new rules those that could have no effect.
func (r *Rules) checkLists(s *settings) error {
	for _, list := range []struct {
		setting string
		entries []string
		check   func(string) error
	}{
		{"reserved", s.Reserved, r.checkName},
		{"reserved_later", s.ReservedLater, r.checkName},
		{"deny", s.Deny, r.checkPattern},
		{"allow", s.Allow, r.checkPattern},
		{"deny_words", s.DenyWords, r.checkWord},
	} {
		for _, text := range list.entries {
			name := storedForm(Trim(text))
			if name == "" {
				return fmt.Errorf("%s holds the blank name %q", list.setting, text)
			}
			if s.mode != asNew {
				continue
			}
			_, preset := slices.BinarySearch(presetEntries(), name)
			if err := list.check(name); err != nil && (!preset || r.email) {
				return fmt.Errorf("%s holds %q: %w", list.setting, text, err)
			}
		}
	}
	return nil
}

// checkName lets a name pass that is too short, since it matters as soon as min_length is lowered.
func (r *Rules) checkName(name string) error {
	const advice = `for a pattern such as "admin*", use deny`
	if c, found := r.foreignCharacter(name); found {
		return fmt.Errorf("no name can match it, since none has %q; %s", c, advice)
	}
	if r.email && addressViolation(name) != nil {
		return errors.New(`no name can match it, since it is not an address; for a pattern such as "admin@*", use deny`)
	}
	if utf8.RuneCount(r.appendBare(nil, []byte(name))) > r.maxLength {
		return fmt.Errorf("no name can match it, since it is longer than max_length; %s", advice)
	}
	if strings.Contains(name, "*") && r.email {
		return errors.New("a star stands for itself here; " + advice)
	}
	return nil
}

func (r *Rules) checkPattern(pattern string) error {
	if c, found := r.foreignCharacter(strings.ReplaceAll(pattern, "*", "")); found {
		return fmt.Errorf(`no name can match it, since none has %q; only "*" is special in a pattern`, c)
	}
	return nil
}

// checkWord lets letters beyond the alphabet pass, since lists of words cover many languages.
func (r *Rules) checkWord(word string) error {
	if found := r.foreignPunctuation(word); found != "" {
		return fmt.Errorf(`no word of a name has %q; for a pattern such as "admin*", use deny`, found)
	}
	return nil
}

// foreignCharacter finds a character that no name can have, nor any with the same key.
func (r *Rules) foreignCharacter(name string) (rune, bool) {
	foreign := func(c rune) bool { return !r.allows(c) && !strings.ContainsRune(usualSeparators, c) }
	for _, c := range name {
		if foreign(c) && strings.ContainsFunc(string(r.appendReduced(nil, string(c))), foreign) {
			return c, true
		}
	}
	return 0, false
}

// foreignPunctuation finds what a word cannot be matched with. Punctuation does not count in a word, so "a$$" would deny "a".
func (r *Rules) foreignPunctuation(word string) string {
	i := strings.IndexFunc(word, func(c rune) bool {
		return isPunctuation(c) && !r.isSeparator(c) && !strings.ContainsRune(usualSeparators, c)
	})
	if i < 0 {
		return ""
	}
	return word[i : i+1]
}

// readWordFiles reads the files of deny_files, whose paths start from dir.
func (s *settings) readWordFiles(dir string) error {
	for _, path := range s.DenyFiles {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		text, err := readText(path)
		if err != nil {
			return fmt.Errorf("deny_files: %w", err)
		}
		lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
		for i, line := range strings.Split(lines, "\n") {
			line, _, _ = strings.Cut(line, "#")
			word := storedForm(Trim(line))
			switch {
			case !utf8.ValidString(word) || strings.Contains(word, "\x00"):
				return fmt.Errorf("deny_files: %s, line %d: the text is not UTF-8; save the file as UTF-8", path, i+1)
			case strings.ContainsAny(word, ",;\t\""):
				return fmt.Errorf("deny_files: %s, line %d: give one word a line, without quotes or other columns", path, i+1)
			case word != "":
				s.fileWords = append(s.fileWords, word)
			}
		}
	}
	s.DenyFiles = nil
	return nil
}
