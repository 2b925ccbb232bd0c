package names

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed presets/*.toml
var presets embed.FS

const (
	presetNames = "default, gmail, unicode"
	// maxFile is room for about a million reserved names.
	maxFile = 16 << 20
	// maxPeriod keeps every deadline far from the end of time.Duration.
	maxPeriod = 100 * 365 * day
)

// settings is a rules file laid over its preset.
type settings struct {
	Preset     string   `toml:"preset"`
	MinLength  int      `toml:"min_length"`
	MaxLength  int      `toml:"max_length"`
	Characters string   `toml:"characters"`
	Separators string   `toml:"separators"`
	Scripts    []string `toml:"scripts"`
	Ignored    string   `toml:"ignored"`
	Lookalikes string   `toml:"lookalikes"`
	Cooldown   string   `toml:"cooldown"`
	Hold       string   `toml:"hold"`
	Reserved   []string `toml:"reserved"`
	Unreserved []string `toml:"unreserved"`

	inherited []string // what the preset reserves
}

// examples shows a right value of each setting, for errors.
var examples = map[string]string{
	"preset": `"default"`, "min_length": "3", "max_length": "30", "characters": `"a-z0-9"`,
	"separators": `"._-"`, "scripts": `["Latin", "Greek"]`, "ignored": `"."`, "lookalikes": `"digits"`,
	"cooldown": `"30d"`, "hold": `"15m"`, "reserved": `["acme"]`, "unreserved": `["news"]`,
}

// Load returns the preset "default", "gmail" or "unicode", or else the rules in the TOML file at that path.
func Load(presetOrPath string) (*Rules, error) {
	if text, ok := presetFile(presetOrPath); ok {
		return Parse(text)
	}
	f, err := os.Open(presetOrPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("rules %q: neither a preset (%s) nor a file", presetOrPath, presetNames)
	} else if err != nil {
		return nil, fmt.Errorf("rules: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return nil, fmt.Errorf("rules: %w", err)
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("rules %s: the file is larger than %d MiB", presetOrPath, maxFile>>20)
	}
	r, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("rules %s: %w", presetOrPath, err)
	}
	return r, nil
}

// Parse reads rules from TOML. An unknown or contradictory setting is an error that names it.
func Parse(text []byte) (*Rules, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	s, err := resolve(text)
	if err != nil {
		return nil, err
	}
	return compile(s)
}

func presetFile(name string) ([]byte, bool) {
	text, err := presets.ReadFile("presets/" + name + ".toml")
	return text, err == nil
}

// resolve lays a file over its preset. Each setting replaces the preset's, except that reserved adds:
// a team that reserves its brand must not thereby free "admin".
func resolve(text []byte) (settings, error) {
	own := settings{Preset: "default"}
	if err := decode(text, &own); err != nil || own.Preset == "none" {
		return own, err
	}
	base, ok := presetFile(own.Preset)
	if !ok {
		return own, fmt.Errorf("preset is %q; it must be one of %s, none", own.Preset, presetNames)
	}
	s, err := resolve(base)
	if err != nil {
		return s, err
	}
	inherited := slices.Concat(s.inherited, s.Reserved)
	s.Reserved = nil
	err = decode(text, &s)
	s.inherited = inherited
	return s, err
}

func decode(text []byte, s *settings) error {
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(s)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("line %d: unknown setting %q; the settings are %s", line,
			strings.Join(first.Key(), "."), strings.Join(slices.Sorted(maps.Keys(examples)), ", "))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		source := bytes.Split(text, []byte("\n"))
		name, _, _ := strings.Cut(string(source[min(line, len(source))-1]), "=")
		name = strings.TrimSpace(name)
		if example, ok := examples[name]; ok {
			return fmt.Errorf("line %d: give %s once, in the form %s = %s", line, name, name, example)
		}
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

// format writes the canonical file. Equal compares it, so it must follow from the rules' meaning alone.
func (r *Rules) format(reserved []string) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "preset = \"none\"\n\nmin_length = %d\nmax_length = %d\n", r.minLength, r.maxLength)
	fmt.Fprintf(&b, "characters = %s\nseparators = %s\n", quote(formatRanges(r.characters)), quote(r.separators))
	scripts := make([]string, len(r.scripts))
	for i, script := range r.scripts {
		scripts[i] = quote(script)
	}
	fmt.Fprintf(&b, "scripts = [%s]\n\n", strings.Join(scripts, ", "))
	fmt.Fprintf(&b, "ignored = %s\nlookalikes = %q\n\n", quote(r.ignored), lookalikeNames[r.lookalikes])
	fmt.Fprintf(&b, "cooldown = %q\nhold = %q\n\nreserved = [", formatPeriod(r.cooldown), formatPeriod(r.hold))
	const perLine = 6
	for line := range slices.Chunk(reserved, perLine) {
		b.WriteString("\n ")
		for _, name := range line {
			b.WriteString(" " + quote(name) + ",")
		}
	}
	b.WriteString("\n]\n")
	return b.Bytes()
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
