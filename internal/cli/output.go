package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// WantsJSON reports whether --json is given.
func WantsJSON(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("json") // the root command defines it
	return on
}

// PrintResult prints object under --json, and otherwise text.
func PrintResult(cmd *cobra.Command, object any, text string) error {
	if WantsJSON(cmd) {
		return json.NewEncoder(LineOutput(cmd)).Encode(object)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

// steers reports whether a terminal would obey c, rather than show it.
func steers(c rune) bool {
	return unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) || c == '\u2028' || c == '\u2029'
}

// Printable returns a name or an owner as it is if that shows all of it, and otherwise quoted as in Go.
func Printable(s string) string {
	plain := s != "" && s[0] != '"' && s == strings.TrimSpace(s) && utf8.ValidString(s) &&
		!strings.ContainsFunc(s, func(c rune) bool { return !strconv.IsPrint(c) })
	if plain {
		return s
	}
	return strconv.Quote(s)
}

// Inert escapes whatever in a message would steer a terminal, but for tabs and line feeds. It leaves JSON valid, and
// its meaning unchanged.
func Inert(s string) string {
	var b strings.Builder
	for _, c := range s {
		if steers(c) && c != '\n' && c != '\t' {
			fmt.Fprintf(&b, `\u%04x`, c)
		} else {
			b.WriteRune(c)
		}
	}
	return b.String()
}

// LineOutput is standard output for whole lines, which at a terminal are made inert. JSON needs that too: its own
// escapes leave out C1 and direction controls.
func LineOutput(cmd *cobra.Command) io.Writer {
	if IsTerminal(cmd.OutOrStdout()) {
		return &inertLines{out: cmd.OutOrStdout()}
	}
	return cmd.OutOrStdout()
}

// inertLines passes on whole lines, made inert. A write may end inside a character.
type inertLines struct {
	out     io.Writer
	pending string
}

func (w *inertLines) Write(p []byte) (int, error) {
	text := w.pending + string(p)
	end := strings.LastIndexByte(text, '\n') + 1
	w.pending = text[end:]
	_, err := io.WriteString(w.out, Inert(text[:end]))
	return len(p), err
}
