package names

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

var presetList = []string{"default", "gmail", "unicode"}

func load(t testing.TB, preset string) *Rules {
	t.Helper()
	r, err := Load(preset)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func parse(t testing.TB, text string) *Rules {
	t.Helper()
	r, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func keyOf(r *Rules, text string) string { return string(r.AppendKey(nil, text)) }

// verdict is what a check of input says when only claimed is taken.
func verdict(r *Rules, claimed, input string) string {
	_, key, v := r.Check(nil, input)
	switch {
	case v != nil:
		return string(v.Reason)
	case string(key) == keyOf(r, claimed):
		return "taken"
	}
	return "available"
}

// The cases are model-labelled.
func TestNameCases(t *testing.T) {
	data, err := os.ReadFile("testdata/name-cases.tsv")
	if err != nil {
		t.Fatal(err)
	}
	unquote := func(field string) (s string) {
		if field != "" {
			if err := json.Unmarshal([]byte(field), &s); err != nil {
				t.Fatal(err)
			}
		}
		return s
	}
	_, rows, _ := strings.Cut(string(data), "\n")
	for row := range strings.Lines(rows) {
		f := strings.Split(strings.TrimRight(row, "\r\n"), "\t")
		r, claimed, input := load(t, f[0]), unquote(f[1]), unquote(f[2])
		if claimed != "" && verdict(r, "", claimed) != "available" {
			t.Errorf("%s: %q cannot be claimed", f[0], claimed)
		}
		if got := verdict(r, claimed, input); got != f[3] {
			t.Errorf("%s: %q after %q is %s, want %s (%s)", f[0], input, claimed, got, f[3], f[4])
		}
	}
}

func TestOrdinaryNames(t *testing.T) {
	r := load(t, "unicode")
	keys := map[string]string{}
	for name := range strings.FieldsSeq(`
		김민준 각가 가까 이서연_99 山田たろう ユーザー ジョン・スミス 佐々木 さとう123 王小明 李娜dev ㄅㄆ李
		राहुल प्रिया लक्ष्मी देव दव ज़ोया श्रीमान्` + "\u200d" + `त অমিত முருகன் பாரத் பராத் ஜயா ஐயா ലീല ലില
		สมชาย น้ำฝน คำ ดำ ตำ ຄຳ محمد مُحَمَّد علي_7 علی۱۲ ثریا پریا علی` + "\u200c" + `رضا עידן עידו ג׳ון
		Νίκος Αλέξανδρος İpek Çağrı Işık Nguyễn Nguyên Đức Phượng Phương Мария Мар'яна В’ячеслав Ђорђе Әсел
		Müller Łukasz Søren Þór Dvořák Ștefan gal·la oʻgʻil Ɗanjuma Ƙasimu Kɔfi Ɛsi Eʋe Əli 𠮷田 山﨑 שָׂרָה ⵜⴰⵏⵉⵔⵜ Անի ნინო amie arnie éamie éarnie`) {
		_, key, v := r.Check(nil, name)
		if v != nil {
			t.Errorf("%q is refused: %v", name, v)
		}
		if other, ok := keys[string(key)]; ok {
			t.Errorf("%q has the key of %q", name, other)
		}
		keys[string(key)] = name
	}
}

func TestSameName(t *testing.T) {
	for _, c := range []struct{ preset, a, b string }{
		{"default", "Zoë", "ZOË"},
		{"default", "Zoë", "Zoe\u0308"},
		{"default", "νίκος", "ΝΊΚΟΣ"},
		{"default", "İpek", "i\u0307pek"},
		{"default", "ｶﾞｲ", "ガイ"},
		{"gmail", "Z.o.ë", "z0Ë"},
		{"unicode", "r0bin", "rοbіn"},
		{"unicode", "émma", "é\U00011700ma"},
		{"unicode", "Мар'яна", "Марʼяна"},
		{"unicode", "Мар’яна", "Марʼяна"},
		{"unicode", "Ştefan", "Ștefan"},
		{"unicode", "علي", "علی"},
		{"unicode", "علی\u200cرضا", "علیرضا"},
		{"unicode", "น้ำ", "น้\u0e4d\u0e32"},
		{"unicode", "カー", "力一"},
		{"unicode", "ma\u200bria", "maria"},
	} {
		if r := load(t, c.preset); keyOf(r, c.a) != keyOf(r, c.b) {
			t.Errorf("%s: %+q and %+q have the keys %+q and %+q", c.preset, c.a, c.b, keyOf(r, c.a), keyOf(r, c.b))
		}
	}
}

func TestStoredForm(t *testing.T) {
	r := load(t, "unicode")
	for text, want := range map[string]string{
		"R0bin": "r0bin", "ＭＡＲＩＡ": "maria", "Cafe\u0301": "café", "İpek": "ipek",
		"ΟΔΥΣΣΕΑΣ_7": "οδυσσεας_7", "Мар'яна": "марʼяна",
	} {
		if name, _, v := r.Check(nil, text); name != want || v != nil {
			t.Errorf("%q is stored as %q (%v), want %q", text, name, v, want)
		}
	}
}

func TestViolations(t *testing.T) {
	const ascii = "0-9 a-z - . _"
	for _, c := range []struct {
		preset, text string
		want         Violation
	}{
		{"default", "  ", Violation{TooShort, "Use at least 3 characters.", 3, "", "too_short", ""}},
		{"default", strings.Repeat("a", 31), Violation{TooLong, "Use at most 30 characters.", 30, "", "too_long", ""}},
		{"unicode", strings.Repeat("é", 1<<20), Violation{TooLong, "Use at most 30 characters.", 30, "", "too_long", ""}},
		{"default", "ma\u200bria", Violation{BadCharacter, "A name cannot contain the invisible character U+200B.", 0, "U+200B", "invisible", ascii}},
		{"default", "a b", Violation{BadCharacter, "A name cannot contain spaces.", 0, "U+0020", "space", ascii}},
		{"default", "É", Violation{BadCharacter, "A name cannot contain “É” (U+00C9).", 0, "U+00C9", "character", ascii}},
		{"unicode", "o'neil", Violation{BadCharacter, "A name cannot contain “'”.", 0, "U+0027", "character", ascii + " any"}},
		{"unicode", "ab\xff", Violation{BadCharacter, "A name cannot contain text that is not valid UTF-8 (U+FFFD).", 0, "U+FFFD", "invalid_utf8", ascii + " any"}},
		{"default", "a._b", Violation{BadShape, "A name cannot contain “._”.", 0, "U+002E", "adjacent_separators", "- . _"}},
		{"default", "abc-", Violation{BadShape, "A name cannot end with “-”.", 0, "U+002D", "ends_with_separator", "- . _"}},
	} {
		if _, _, v := load(t, c.preset).Check(nil, c.text); v == nil || *v != c.want {
			t.Errorf("%.40q: got %#v, want %#v", c.text, v, c.want)
		}
	}
}

func TestRuleNames(t *testing.T) {
	letters := parse(t, "preset = 'unicode'\nneeds_letter = true")
	for r, texts := range map[*Rules]map[string]string{
		letters: {
			"_maria": "starts_with_separator", "123": "needs_letter", "\u0301ab": "stray_mark", "7علي": "right_to_left",
			"ивaн": "mixed_scripts", "राम१2": "mixed_digits", "ab\u0336": "unprintable", "admin1": "reserved",
		},
		load(t, "gmail"): {"b.o.b.s": "too_short_without_ignored"},
		load(t, "email"): {
			"jane@": "email_shape", "a..b@x.com": "email_dots", "a@localhost": "email_domain",
			strings.Repeat("a", 65) + "@x.com": "email_local_too_long",
		},
	} {
		for text, want := range texts {
			if _, _, v := r.Check(nil, text); v == nil || v.Rule != want {
				t.Errorf("%q breaks %+v, want %s", text, v, want)
			}
		}
	}
}

func TestUnicodeRefusals(t *testing.T) {
	r := load(t, "unicode")
	for want, texts := range map[Reason][]string{
		BadCharacter: {"ma\u200dria", "ma\u200cria", "ab\ufe0f", "ab\u3164", "ab\u034f", "ab\u202e", "ab😀", "a·b", "ﬁsh", "𝐚𝐛", "ᴀᴅᴍɪɴ", "ꓮꓓꓟꓲꓠ", "\U00013441\U00013441\U00013441", "ᏚᎪᎷ", "علی٤۴"},
		BadShape:     {"\u0301ab", "a_\u0301b", "cafe\u0301\u0301", "a\u0300\u0301\u0302\u0303\u0304b", "7علي", "_김민"},
		MixedScripts: {"αbc", "aliعلي", "한글かな", "ab\u064e", "abー한", "ивaн", "অমিত8৪"},
		Reserved:     {"ＡＤＭＩＮ", "r00t", "арі"},
	} {
		for _, text := range texts {
			if got := verdict(r, "", text); got != string(want) {
				t.Errorf("%+q is %s, want %s", text, got, want)
			}
		}
	}
}

func TestInvisibleCharactersAreRefused(t *testing.T) {
	r := load(t, "unicode")
	for _, span := range invisible {
		for c := span[0]; c <= span[1]; c++ {
			if got := verdict(r, "", "ab"+string(c)+"cd"); got != string(BadCharacter) {
				t.Fatalf("%U is %s", c, got)
			}
		}
	}
}
