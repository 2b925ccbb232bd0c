package names

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// expect takes, for each verdict, the texts that should get it.
func expect(t *testing.T, r *Rules, verdicts map[string]string) {
	t.Helper()
	for want, texts := range verdicts {
		for text := range strings.FieldsSeq(texts) {
			if got := verdict(r, "", text); got != want {
				t.Errorf("%q is %s, want %s", text, got, want)
			}
			checkProperties(t, r, text)
		}
	}
}

// loadFiles writes names and contents to a folder, and loads the first.
func loadFiles(t *testing.T, files ...string) (*Rules, error) {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, files[0]))
}

func TestPresetsKeepImpostorsOut(t *testing.T) {
	for _, preset := range []string{"default", "unicode"} {
		expect(t, load(t, preset), map[string]string{
			"reserved": `admin1 real.admin adm1n ad.min official_support sign_out marlow.json google4f2a9c1b.html 4dmin m0derat0r
				ADMIN_7 x2admin3y admln adrnin my.help-desk 5t4ff.x r.o.o.t marlow.HTM1 1.2.3.4.5.6.7.8.9.0.1staff`,
			"available": "badminton staffordshire supporter b4dminton jason marlow.jsonx json.marlow joe.root 1.2.3.4.5.6.7.8.9.0.1stuff",
		})
	}
	expect(t, load(t, "unicode"), map[string]string{"reserved": "ádmin real.aɗmin 김민준_admin ｒｅａｌ.ａｄｍｉｎ", "available": "bádminton"})
	expect(t, load(t, "gmail"), map[string]string{
		"reserved": "marlow.json real.admin ad.min1 mailerdaemon", "available": "marlowjson b.o.b.s.o.n", "too_short": "bobs b.o.b.s",
	})
}

func TestWords(t *testing.T) {
	r := parse(t, "preset = 'unicode'\ndeny_words = ['mail', 'ass', 'año', '1488', 'Bad Word', 'дурак', 'scheiße']")
	expect(t, r, map[string]string{
		"reserved":  "my.mail my.ma1l m4il7 a55 x.a.s.s feliz.año jo.1488 bad_word badword ДУРАК1 ты.дурак scheisse",
		"available": "my.mall gmail john455 class ano jo148 bad.words дураков",
	})
}

func TestPatterns(t *testing.T) {
	r := parse(t, "deny = ['Acme*', '*bot', '*cash*', 'x*y*z', 'q*', 'lolo']\nallow = ['acme.fan', '*abbot', 'staff.room', 'root']")
	expect(t, r, map[string]string{
		"reserved":  "acme ACMEcorp acme.fans r0b0t getcashnow xyz x1y2z quinn l0l0 staff.rooms root",
		"available": "my.acme acme.fan jo.abbot bottle xzy lolol staff.room",
	})
	if !r.Reserves(" Acme inc!") || r.Reserves("") || r.Reserves("jo!") {
		t.Error("Reserves is wrong about names that break other rules")
	}
	expect(t, parse(t, "unreserved = ['support', 'signout', 'vue.js']"), map[string]string{
		"available": "support sign-out vue.js", "reserved": "support1 react.js",
	})
}

func TestDenyFiles(t *testing.T) {
	r, err := loadFiles(t, "rules.toml", "deny_files = ['a.txt', 'b.txt']", "a.txt", "\ufeff# ours\r\nFudge \r\n\r\nx$$\r\n", "b.txt", "darn # mild\rheck")
	if err != nil {
		t.Fatal(err)
	}
	stored, err := loadFiles(t, "stored.toml", string(r.TOML()))
	if err != nil || !stored.Equal(r) {
		t.Fatalf("the rules do not stand alone: %v", err)
	}
	expect(t, stored, map[string]string{"reserved": "fudge1 oh.darn h3ck admin1", "available": "ours mild x.ray"})
	for content, want := range map[string]string{"ok\ncaf\xe9": "line 2", "darn,3": "one word a line"} {
		if _, err := loadFiles(t, "rules.toml", "deny_files = ['a.txt']", "a.txt", content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q in it", content, err, want)
		}
	}
}

func TestEntriesWithoutEffect(t *testing.T) {
	for text, want := range map[string]string{
		"reserved = ['admin*']":                          "use deny",
		"reserved = ['acme inc']":                        "use deny",
		"reserved = ['" + strings.Repeat("a", 31) + "']": "max_length",
		"preset = 'email'\nreserved = ['admin']":         "use deny",
		"deny_words = ['admin*']":                        "use deny",
		"deny = ['^admin']":                              `only "*"`,
	} {
		if _, err := loadFiles(t, "rules.toml", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q in it", text, err, want)
		}
		parse(t, text)
	}
	for _, r := range append(allRules(t)[:6], parse(t, "characters = '0-9'\nmax_length = 5")) {
		if back, err := loadFiles(t, "rules.toml", string(r.TOML())); err != nil || !back.Equal(r) {
			t.Errorf("what is shown cannot be applied: %v", err)
		}
	}
}

func TestCandidatesOfDeniedName(t *testing.T) {
	list := firstCandidates(load(t, "default"), "support", 20)
	if len(list) != 20 || slices.ContainsFunc(list, func(name string) bool { return strings.Contains(name, "sup") }) {
		t.Errorf("got %q", list)
	}
}
