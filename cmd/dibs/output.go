package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/internal/httpapi"
)

func wantsJSON(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("json") // the root command defines it
	return on
}

// printResult prints object under --json, and otherwise text.
func printResult(cmd *cobra.Command, object any, text string) error {
	if wantsJSON(cmd) {
		return json.NewEncoder(jsonOutput(cmd)).Encode(object)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

// refused turns an error that is a plain no, such as a taken name, into a result and exit status 1.
func refused(cmd *cobra.Command, err error) error {
	switch p := httpapi.ProblemOf(err); p.Status {
	case http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity:
		if err := printResult(cmd, p, p.Reason+": "+inert(p.Detail)); err != nil {
			return err
		}
		return errNo
	}
	return err
}

// steers reports whether a terminal would obey c, rather than show it.
func steers(c rune) bool {
	return unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) || c == '\u2028' || c == '\u2029'
}

// printable returns a name or an owner as it is if that shows all of it, and otherwise quoted as in Go.
func printable(s string) string {
	plain := s != "" && s[0] != '"' && s == strings.TrimSpace(s) && utf8.ValidString(s) &&
		!strings.ContainsFunc(s, func(c rune) bool { return !strconv.IsPrint(c) })
	if plain {
		return s
	}
	return strconv.Quote(s)
}

// inert escapes whatever in a message would steer a terminal, but for tabs and line feeds. It leaves JSON valid, and
// its meaning unchanged.
func inert(s string) string {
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

// jsonOutput is standard output, for JSON Lines. JSON's own escapes leave out C1 and direction controls.
func jsonOutput(cmd *cobra.Command) io.Writer {
	if isTerminal(cmd.OutOrStdout()) {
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
	_, err := io.WriteString(w.out, inert(text[:end]))
	return len(p), err
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// freeAgain says when a name that was given up is free for anybody.
func freeAgain(at time.Time) string {
	if at.IsZero() {
		return "never free for others"
	}
	return "free for others from " + timestamp(at)
}

// operands is a command's check of its arguments, with an error that shows the usage.
func operands(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return errors.New("usage: " + cmd.UseLine())
		}
		return nil
	}
}
