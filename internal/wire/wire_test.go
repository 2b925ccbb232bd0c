package wire

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/dibs/dibs"
)

func TestAppendCheckEqualsEncodingJSON(t *testing.T) {
	if n := reflect.TypeFor[dibs.Result]().NumField(); n != 11 {
		t.Fatalf("a Result has %d fields; teach AppendCheck and this test the new ones", n)
	}
	text := rapid.OneOf(rapid.Just(""), rapid.String(), rapid.StringMatching(`[ -\x7f]{0,8}`),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		r := dibs.Result{
			Input: text.Draw(t, "input"), Name: text.Draw(t, "name"), Available: rapid.Bool().Draw(t, "available"),
			Reason: dibs.Reason(text.Draw(t, "reason")), Message: text.Draw(t, "message"), Limit: rapid.IntRange(0, 40).Draw(t, "limit"),
			Rule: text.Draw(t, "rule"), Allowed: text.Draw(t, "allowed"),
			Character: text.Draw(t, "character"), Source: dibs.SourceFilter, Suggestions: rapid.SliceOfN(text, 0, 3).Draw(t, "suggestions"),
		}
		encoded, _ := json.Marshal(r)
		if got, want := string(AppendCheck(nil, &r)), string(encoded); got != want {
			t.Fatalf("AppendCheck = %s, want %s", got, want)
		}
	})
}

func TestErrorsSurviveTheWire(t *testing.T) {
	for _, err := range []error{
		dibs.ErrTaken, dibs.ErrNotFound, dibs.ErrNotOwner, dibs.ErrAttached, dibs.ErrUnavailable, dibs.ErrInvalid,
		dibs.ErrNoSpace, dibs.ErrNoTicket, dibs.ErrPending, dibs.ErrDamaged, dibs.ErrBusy,
	} {
		var received Problem
		sent, _ := json.Marshal(ProblemOf(err))
		if bad := json.Unmarshal(sent, &received); bad != nil || !errors.Is(err, received.Cause()) {
			t.Errorf("%v came back from %s as %v", err, sent, received.Cause())
		}
	}
}

// A Text keeps any bytes, and reads what the standard library reads without loss the same.
func FuzzText(f *testing.F) {
	for _, seed := range []string{`a\n\ud83d\ude00`, `\ufffd\\ud800`, `\udc00`, "\xff", "\\t\xff", "\"\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var got Text
		sent, err := json.Marshal(Text(s))
		if err := errors.Join(err, json.Unmarshal(sent, &got)); err != nil || string(got) != s {
			t.Errorf("%q came back as %q, %v", s, got, err)
		}

		var want string
		quoted := []byte(`"` + s + `"`)
		if json.Unmarshal(quoted, &want) != nil {
			return
		}
		if err := json.Unmarshal(quoted, &got); err != nil || utf8.ValidString(string(got)) && utf8.Valid(quoted) && string(got) != want {
			t.Errorf("text = %q, %v, want %q", got, err, want)
		}
		if !strings.Contains(s, "\xef") && !strings.Contains(strings.ToLower(s), `\ufffd`) && strings.Contains(string(got), "\ufffd") {
			t.Errorf("text = %q, with a U+FFFD that was not sent", got)
		}
	})
}
