package names

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const teamFile = `# Ours
preset = "gmail"
min_length = 4
characters = "a-z0-9äöü\"\\-"
reserved = ["Acme", "a\"quoted\"name"]
unreserved = ["NEWS"]
cooldown = "1d12h"
hold = "90s"
`

func TestTeamFile(t *testing.T) {
	r := parse(t, teamFile)
	if r.Cooldown() != 36*time.Hour || r.HoldPeriod() != 90*time.Second || r.MinLength() != 4 || r.MaxLength() != 30 {
		t.Errorf("wrong periods or lengths in\n%s", r.TOML())
	}
	for text, want := range map[string]string{
		"a.cme": "reserved", "admin": "reserved", "news": "available", "JÜRG": "available", "-a--": "available",
		"josé": "bad_character", "a_bc": "bad_character",
	} {
		if got := verdict(r, "", text); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestScriptsSetting(t *testing.T) {
	r := parse(t, "preset = 'unicode'\nscripts = ['Cyrillic', 'Katakana']")
	for text, want := range map[string]string{
		"мар'яна": "available", "ユーザー": "available", "maria": "available", "νίκος": "bad_character", "josé": "bad_character",
	} {
		if got := verdict(r, "", text); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestPresetPeriods(t *testing.T) {
	for preset, cooldown := range map[string]time.Duration{"default": 30 * day, "gmail": Forever, "unicode": 30 * day} {
		if r := load(t, preset); r.Cooldown() != cooldown || r.HoldPeriod() != 15*time.Minute {
			t.Errorf("%s cools for %v and holds for %v", preset, r.Cooldown(), r.HoldPeriod())
		}
	}
}

func TestTOMLRoundTrip(t *testing.T) {
	rules := append(allRules(t), parse(t, teamFile))
	for i, r := range rules {
		back := parse(t, string(r.TOML()))
		for j, other := range rules {
			if back.Equal(other) != (i == j) {
				t.Errorf("rules %d, read back, equal rules %d: %v", i, j, i != j)
			}
		}
		if back.KeyVersion() != r.KeyVersion() || len(back.reserved) != len(r.reserved) {
			t.Errorf("rules %d changed on the way through\n%s", i, r.TOML())
		}
	}
	if !parse(t, "characters = '0-9a-mn-z'\nseparators = '-_.'\ncooldown = '720h'\nreserved = ['ROOT']").Equal(load(t, "default")) {
		t.Error("the default rules, written another way, differ")
	}
}

func TestLoadFilesAsSaved(t *testing.T) {
	windows := strings.ReplaceAll(teamFile, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	path := filepath.Join(t.TempDir(), "rules.toml")
	for _, text := range []string{"\ufeff" + windows, wide} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if !load(t, path).Equal(parse(t, teamFile)) {
			t.Errorf("%.20q… reads as other rules", text)
		}
	}
	if _, err := Load("gmial"); err == nil || !strings.Contains(err.Error(), presetNames) {
		t.Errorf("a mistyped preset gives %v", err)
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		"\nshortest = 3":                         `line 2: unknown setting "shortest"`,
		"[rules]\nmin_length = 3":                `unknown setting "rules"`,
		"min_length = '3'":                       "min_length = 3",
		"cooldown = 30":                          `cooldown = "30d"`,
		"cooldown = 30d":                         `cooldown = "30d"`,
		"reserved = 'acme'":                      `reserved = ["acme"]`,
		"hold = '1m'\nhold = '2m'":               "hold",
		"history = 'long'":                       "history",
		"accents = 'drop'":                       "accents",
		"keep_case = 'yes'":                      "keep_case = true",
		"deny = ['']":                            "deny",
		"deny_files = ['words.txt']":             "deny_files",
		"format = 'email'":                       "characters",
		"preset = 'email'\nignored = '.'":        "ignored",
		"preset = 'yahoo'":                       `preset is "yahoo"`,
		"preset = 'none'":                        "min_length",
		"min_length = 0":                         "min_length",
		"min_length = 31":                        "min_length (31) is greater than max_length (30)",
		"max_length = 256":                       "max_length",
		"cooldown = '-1h'":                       "cooldown",
		"cooldown = '65535d'":                    "cooldown",
		"cooldown = '30 days'":                   "cooldown",
		"hold = '8d'":                            "hold",
		"hold = 'forever'":                       "hold",
		"characters = 'z-a'":                     "characters",
		"characters = 'A-Z'":                     "characters",
		"characters = 'a-z '":                    "characters",
		"characters = ''":                        "characters and scripts",
		"characters = 'a-z_'":                    "both characters and separators",
		"separators = 'x'":                       "separators",
		"scripts = ['Klingon']":                  "scripts",
		"scripts = ['any', 'Han']":               "scripts",
		"ignored = '+'":                          "ignored",
		"ignored = 'a'":                          "ignored",
		"lookalikes = 'all'":                     "lookalikes",
		"reserved = [' ']":                       "reserved",
		"unreserved = ['acme']":                  "unreserved",
		"reserved = ['xy']\nunreserved = ['XY']": "both reserved and unreserved",
		"min_length = 3\nreserved = ['caf\xe9']": "line 2",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q in it", text, err, want)
		}
	}
}
