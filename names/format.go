package names

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxPeriod keeps every deadline far from the end of time.Duration.
const maxPeriod = 100 * 365 * day

// format writes the canonical file, without the amendments. Equal compares it, so it must follow from the rules'
// meaning alone. Settings that version 1 lacked are left out at their defaults, so that its rules keep their text.
func (r *Rules) format(s *settings) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "preset = \"none\"\n\nmin_length = %d\nmax_length = %d\n", r.minLength, r.maxLength)
	fmt.Fprintf(&b, "characters = %s\nseparators = %s\n", quote(formatRanges(r.characters)), quote(r.separators))
	scripts := make([]string, len(r.scripts))
	for i, script := range r.scripts {
		scripts[i] = quote(script)
	}
	fmt.Fprintf(&b, "scripts = [%s]\n", strings.Join(scripts, ", "))
	add := func(line string, holds bool) {
		if holds {
			b.WriteString(line + "\n")
		}
	}
	add(`format = "email"`, r.email)
	add("needs_letter = true", r.needsLetter)
	add("keep_case = true", r.keepCase)
	fmt.Fprintf(&b, "\nignored = %s\nlookalikes = %q\n", quote(r.ignored), lookalikeNames[r.lookalikes])
	add(`accents = "fold"`, r.foldsAccents)
	// Either value is written, since Parse and Load have different defaults.
	add("joiners = "+quote(s.Joiners), r.couldCountJoiners(&r.alphabet))
	fmt.Fprintf(&b, "\ncooldown = %q\nhold = %q\n", formatPeriod(r.cooldown), formatPeriod(r.hold))
	add("history = "+quote(formatPeriod(r.history)), r.history != defaultHistory)
	writeList(&b, "reserved", s.Reserved)
	writeList(&b, "deny_words", s.DenyWords)
	writeList(&b, "deny", s.Deny)
	writeList(&b, "allow", s.Allow)
	return b.Bytes()
}

// writeList leaves out an empty list, but for reserved.
func writeList(b *bytes.Buffer, setting string, list []string) {
	if len(list) == 0 && setting != "reserved" {
		return
	}
	const perLine = 6
	b.WriteString("\n" + setting + " = [")
	for line := range slices.Chunk(list, perLine) {
		b.WriteString("\n ")
		for _, entry := range line {
			b.WriteString(" " + quote(entry) + ",")
		}
	}
	b.WriteString("\n]\n")
}

// quote writes a TOML string. The library's encoder is free to change its style, which format is not.
func quote(s string) string {
	b := []byte{'"'}
	for _, c := range []byte(s) {
		switch {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c < ' ' || c == 0x7F:
			b = fmt.Appendf(b, `\u%04X`, c)
		default:
			b = append(b, c)
		}
	}
	return string(append(b, '"'))
}

// parsePeriod reads "forever", or Go's durations with days allowed in front: "30d", "1d12h", "15m", "0".
func parsePeriod(text string) (time.Duration, error) {
	if text == "forever" {
		return Forever, nil
	}
	bad := fmt.Errorf(`%q is not a period; write one like "30d", "12h", "15m", "0" or "forever" (at most 100 years)`, text)
	var days uint64
	if count, rest, ok := strings.Cut(text, "d"); ok {
		var err error
		if days, err = strconv.ParseUint(count, 10, 16); err != nil {
			return 0, bad
		}
		text = cmp.Or(rest, "0")
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > maxPeriod-time.Duration(days)*day {
		return 0, bad
	}
	return time.Duration(days)*day + d, nil
}

func formatPeriod(d time.Duration) string {
	switch {
	case d == Forever:
		return "forever"
	case d == 0:
		return "0"
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}
