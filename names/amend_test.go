package names

import (
	"os"
	"testing"
)

func amend(t *testing.T, change func(string) (*Rules, error), name string) *Rules {
	t.Helper()
	r, err := change(name)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(r.TOML()))
}

func TestReserveAndUnreserve(t *testing.T) {
	base := load(t, "default")
	r := amend(t, amend(t, base.Reserve, "Acme").Unreserve, "R00T")
	for text, want := range map[string]string{"acme": "reserved", "root": "available", "admin": "reserved"} {
		if got := verdict(r, "", text); got != want || r.Reserves(text) != (want == "reserved") {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
	if r.Equal(base) || r.KeyVersion() != base.KeyVersion() || base.Reserves("acme") {
		t.Error("the change is missing, changes keys, or reached the first rules")
	}
	if !amend(t, r.Reserve, "ACME").Equal(r) || !amend(t, r.Unreserve, "root").Equal(r) || !amend(t, r.Unreserve, "maria").Equal(r) {
		t.Error("a repeat changed the rules")
	}
	if !amend(t, amend(t, r.Unreserve, "acme").Reserve, "root").Equal(base) {
		t.Error("undoing both did not give the first rules")
	}
	if ok, err := r.Matches("default"); !ok || err != nil {
		t.Errorf("amended rules do not match their preset: %v", err)
	}
}

// The files are what version 1 stored for each preset.
func TestRulesOfVersion1(t *testing.T) {
	for _, preset := range presetList {
		text, err := os.ReadFile("testdata/v1/" + preset + ".toml")
		if err != nil {
			t.Fatal(err)
		}
		r := parse(t, string(text))
		if string(r.TOML()) != string(text) || r.KeyVersion() != load(t, preset).KeyVersion() || r.History() != 365*day {
			t.Errorf("%s changed:\n%s", preset, r.TOML())
		}
		for _, source := range presetList {
			if ok, err := r.Matches(source); ok != (source == preset) || err != nil {
				t.Errorf("%s matches %s: %v, %v", preset, source, ok, err)
			}
		}
	}
}

func TestUnreserveDeniedName(t *testing.T) {
	r := amend(t, load(t, "default").Unreserve, "tech.support")
	expect(t, r, map[string]string{"available": "Tech.Support", "reserved": "tech_support tech.support2 support"})
	expect(t, amend(t, r.Reserve, "tech.support"), map[string]string{"reserved": "tech.support"})
	for _, name := range []string{" ", "acme*", "ac me", "ab\xff"} {
		if _, err := r.Reserve(name); err == nil {
			t.Errorf("%q can be reserved", name)
		}
	}
}

func TestFileOfVersion1Matches(t *testing.T) {
	text, err := os.ReadFile("testdata/v1/team-stored.toml")
	if err != nil {
		t.Fatal(err)
	}
	r := amend(t, parse(t, string(text)).Reserve, "maria")
	if ok, err := r.Matches("testdata/v1/team.toml"); !ok || err != nil {
		t.Errorf("the rules do not match the file that they came from: %v", err)
	}
	if want := `unicode=15.0.0 ignored="" lookalikes=digits`; r.KeyVersion() != want || keyOf(r, "علی\u200cرضا") == keyOf(r, "علیرضا") {
		t.Errorf("the keys changed, to %s", r.KeyVersion())
	}
	expect(t, r, map[string]string{"available": "admin1 marlow.json news"})
	if ok, err := load(t, "default").Matches("testdata/v1/team.toml"); ok || err == nil {
		t.Errorf("other rules match a file that cannot be loaded: %v, %v", ok, err)
	}
}
