package names

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed presets/*.toml
var presets embed.FS

const (
	presetNames = "default, gmail, unicode, email"
	// maxFile is room for about a million reserved names.
	maxFile = 16 << 20
)

// readMode says how a text of rules is understood.
type readMode int

const (
	asStored   readMode = iota // accept all that any version stored
	asNew                      // refuse what is surely a mistake
	asVersion1                 // give the presets and defaults of version 1
)

// settings is a rules file laid over its preset.
type settings struct {
	Preset      string   `toml:"preset"`
	MinLength   int      `toml:"min_length"`
	MaxLength   int      `toml:"max_length"`
	Characters  string   `toml:"characters"`
	Separators  string   `toml:"separators"`
	Scripts     []string `toml:"scripts"`
	Ignored     string   `toml:"ignored"`
	Lookalikes  string   `toml:"lookalikes"`
	Cooldown    string   `toml:"cooldown"`
	Hold        string   `toml:"hold"`
	History     string   `toml:"history"`
	Format      string   `toml:"format"`
	Accents     string   `toml:"accents"`
	Joiners     string   `toml:"joiners"`
	NeedsLetter bool     `toml:"needs_letter"`
	KeepCase    bool     `toml:"keep_case"`

	lists
	DenyFiles       []string `toml:"deny_files"`
	Unreserved      []string `toml:"unreserved"`
	ReservedLater   []string `toml:"reserved_later"`
	UnreservedLater []string `toml:"unreserved_later"`

	mode      readMode
	inherited lists // the preset's
	fileWords []string
}

// lists are the settings that add to the preset's: a team that reserves its brand must not thereby free "admin".
type lists struct {
	Reserved  []string `toml:"reserved"`
	Deny      []string `toml:"deny"`
	DenyWords []string `toml:"deny_words"`
	Allow     []string `toml:"allow"`
}

// examples shows a right value of each setting, for errors.
var examples = map[string]string{
	"preset": `"default"`, "min_length": "3", "max_length": "30", "characters": `"a-z0-9"`,
	"separators": `"._-"`, "scripts": `["Latin", "Greek"]`, "ignored": `"."`, "lookalikes": `"digits"`,
	"cooldown": `"30d"`, "hold": `"15m"`, "reserved": `["acme"]`, "unreserved": `["news"]`,
	"history": `"365d"`, "reserved_later": `["acme"]`, "unreserved_later": `["news"]`,
	"format": `"email"`, "accents": `"fold"`, "joiners": `"ignore"`, "needs_letter": "true", "keep_case": "true",
	"deny": `["acme*"]`, "deny_words": `["acme"]`, "deny_files": `["words.txt"]`, "allow": `["acme.fan"]`,
}

// Load returns the preset "default", "gmail", "unicode" or "email", or else the rules in the TOML file at that path.
// It is for new rules: unlike Parse, it reads deny_files, and refuses an entry that no name could match.
func Load(presetOrPath string) (*Rules, error) { return loadAs(presetOrPath, asNew) }

// Parse reads rules from TOML, such as that which a database has stored. It reads no file.
// An unknown or contradictory setting is an error that names it.
func Parse(text []byte) (*Rules, error) {
	text, err := toUTF8(text)
	if err != nil {
		return nil, err
	}
	s, err := resolve(text, asStored)
	if err != nil {
		return nil, err
	}
	return compile(&s)
}

// Matches reports whether r is what source, a preset or a path as for Load, means now or meant in version 1.
// What Reserve and Unreserve have changed does not count. It fails if source matches in neither way and Load fails.
func (r *Rules) Matches(source string) (bool, error) {
	now, err := Load(source)
	if err == nil && bytes.Equal(now.base, r.base) {
		return true, nil
	}
	if then, err := loadAs(source, asVersion1); err == nil && bytes.Equal(then.base, r.base) {
		return true, nil
	}
	return false, err
}

func loadAs(source string, mode readMode) (*Rules, error) {
	text := []byte("preset = " + quote(source))
	if _, ok := presetFile(source); !ok {
		var err error
		if text, err = readText(source); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("rules %q: neither a preset (%s) nor a file", source, presetNames)
		} else if err != nil {
			return nil, fmt.Errorf("rules: %w", err)
		}
	}
	s, err := resolve(text, mode)
	if err == nil && mode == asNew {
		err = s.readWordFiles(filepath.Dir(source))
	}
	if err != nil {
		return nil, fmt.Errorf("rules %s: %w", source, err)
	}
	r, err := compile(&s)
	if err != nil {
		return nil, fmt.Errorf("rules %s: %w", source, err)
	}
	return r, nil
}

func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	}
	return toUTF8(text)
}

func toUTF8(text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}

func presetFile(name string) ([]byte, bool) {
	text, err := presets.ReadFile("presets/" + name + ".toml")
	return text, err == nil
}

// resolve lays a file over its preset.
func resolve(text []byte, mode readMode) (settings, error) {
	s := settings{Preset: "default"}
	if err := decode(text, &s); err != nil {
		return s, err
	}
	preset := s.Preset
	s = settings{History: formatPeriod(defaultHistory), Format: "name", Accents: "keep", Joiners: "ignore", mode: mode}
	// Stored rules that say nothing of joiners are those of version 1, in whose keys they counted.
	if mode == asVersion1 || mode == asStored && preset == "none" {
		s.Joiners = "keep"
	}
	if err := s.inherit(preset); err != nil {
		return s, err
	}
	if mode == asVersion1 {
		s.inherited = lists{Reserved: s.inherited.Reserved}
	}
	err := decode(text, &s)
	return s, err
}

// inherit gives s the settings of a preset, and keeps the preset's lists apart.
func (s *settings) inherit(preset string) error {
	if preset == "none" {
		return nil
	}
	text, ok := presetFile(preset)
	if !ok {
		return fmt.Errorf("preset is %q; it must be one of %s, none", preset, presetNames)
	}
	var own settings
	if err := decode(text, &own); err != nil {
		return err
	}
	if err := s.inherit(own.Preset); err != nil {
		return err
	}
	if err := decode(text, s); err != nil {
		return err
	}
	in := &s.inherited
	*in = lists{append(in.Reserved, s.Reserved...), append(in.Deny, s.Deny...), append(in.DenyWords, s.DenyWords...), append(in.Allow, s.Allow...)}
	s.lists = lists{}
	return nil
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
