package names

import (
	"strings"
	"testing"
)

// expectKeys takes pairs of texts, with "=" between those that share a key and "≠" between those that do not.
func expectKeys(t *testing.T, r *Rules, pairs string) {
	t.Helper()
	for pair := range strings.FieldsSeq(pairs) {
		a, b, same := strings.Cut(pair, "=")
		if !same {
			a, b, _ = strings.Cut(pair, "≠")
		}
		if (keyOf(r, a) == keyOf(r, b)) != same {
			t.Errorf("%s: the keys are %+q and %+q", pair, keyOf(r, a), keyOf(r, b))
		}
	}
}

func TestNeedsLetter(t *testing.T) {
	expect(t, parse(t, "preset = 'unicode'\nneeds_letter = true"), map[string]string{"bad_shape": "12345 1-2 १२३", "available": "123x 김12"})
}

func TestAccents(t *testing.T) {
	for _, preset := range []string{"default", "unicode"} {
		expectKeys(t, parse(t, "accents = 'fold'\npreset = '"+preset+"'"), "José=jose Jose\u0301=JOSE Nguyễn=nguyen Søren=soren Łukasz=lukasz "+
			"Straße=strasse Νίκος=νικος Алёна=алена مُحَمَّد=محمد мой≠мои देव≠दव ガイ≠カイ น้ำ≠นำ")
		expectKeys(t, load(t, preset), "josé≠jose")
	}
	if name, _, _ := parse(t, "preset = 'unicode'\naccents = 'fold'").Check(nil, "José"); name != "josé" {
		t.Errorf("José is stored as %q", name)
	}
}

func TestKeepCase(t *testing.T) {
	r := parse(t, "preset = 'unicode'\nkeep_case = true")
	expectKeys(t, r, "PayPal=paypal PayPaI=PayPal Iinked=linked Олена=олена PayPal≠PayPat")
	for text, want := range map[string]string{
		"PayPal": "PayPal", "Ian": "Ian", "Jose\u0301": "José", "Ｍaria": "Maria", "İpek": "İpek", "Иван": "Иван", "Νίκος": "Νίκος",
		"ВОВ": "вов", "ΑΒΕ": "αβε", "Mi\u0307\u0307\u0307a": "mia",
	} {
		if name, _, v := r.Check(nil, text); name != want || v != nil {
			t.Errorf("%q is stored as %q (%v), want %q", text, name, v, want)
		}
	}
	expect(t, r, map[string]string{"reserved": "Admin OfficiaI.x IegaI"})
}

func TestJoiners(t *testing.T) {
	r := parse(t, "scripts = ['Arabic']")
	expectKeys(t, parse(t, string(r.TOML())), "علی\u200cرضا=علیرضا")
	edited, err := loadFiles(t, "rules.toml", strings.Replace(string(load(t, "default").TOML()), "scripts = []", "scripts = ['Arabic']", 1))
	if err != nil || !edited.Equal(r) {
		t.Errorf("setting scripts in a complete file gives other rules: %v", err)
	}
}

func TestRareScripts(t *testing.T) {
	expect(t, parse(t, "preset = 'unicode'\nscripts = ['any', 'Cherokee']"), map[string]string{"available": "ᏣᎳᎩ иван", "bad_character": "ꓮꓓꓟꓲꓠ"})
	expect(t, parse(t, "preset = 'unicode'\nscripts = ['Latin']"), map[string]string{"bad_character": "ᴀᴅᴍɪɴ"})
}

func TestEmail(t *testing.T) {
	r := load(t, "email")
	longest := strings.Repeat("a", 64) + "@" + strings.Repeat(strings.Repeat("b", 61)+".", 3) + "com"
	expect(t, r, map[string]string{
		"available": "a@b.co Jane.Roe+tag@Example.COM o'neil@x.ie admin@example.com _x--y@1-2.org josé@bücher.example " +
			"ivan@пример.рф 用户@例子。中国 a@XN--BCHER-KVA.example a@ab--c.example " + longest,
		"bad_shape":     "jane jane@ @x.com a@b@c.com a@localhost .a@x.com a.@x.com a..b@x.com a@x..com a@x.com. a@-x.com a@x_y.com a@1.2.3.4 a@xn--.com a@xn--a.com",
		"bad_character": `"a"@x.com a@[1.2.3.4] <a@x.com> a,b@x.com a。b@x.com`,
		"too_long":      longest + "x a" + longest[:70] + ".com",
	})
	expectKeys(t, r, "Jane@Example.com=jane@example.COM a@bücher.example=A@xn--bcher-kva.example a@例子。中国=a@例子.中国 "+
		"r0b@x.com≠rob@x.com a.b@x.com≠ab@x.com a+b@x.com≠a@x.com a@xn--x-.com≠a@x.com a@ѕсоре.com≠a@scope.com")
	if r.Suggests() || firstCandidates(r, "a@b.co", 1) != nil || r.Cooldown() != 0 {
		t.Error("addresses get suggestions or a cooldown")
	}
	expect(t, parse(t, "preset = 'email'\ndeny = ['*@bücher.example', 'root@*']\nreserved = ['a.b@x.com']"), map[string]string{
		"reserved": "a@xn--bcher-kva.example Root@x.com A.B@x.com", "available": "ab@x.com a@bucher.example",
	})
}
