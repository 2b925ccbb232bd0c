package bloomcmd

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/internal/cli"
)

// lineOutput is where a command prints lines of its input.
func lineOutput(cmd *cobra.Command, source *keySource) io.Writer {
	if cli.IsTerminal(cmd.OutOrStdout()) {
		source.Progress = io.Discard // a bar would be drawn among the results
	}
	return cli.LineOutput(cmd)
}

// linesWhere moves the lines whose answer is want to the front. Answers cannot be predicted, so it does not branch on them.
func linesWhere(lines [][]byte, answers []bool, want bool) [][]byte {
	n := 0
	for i, line := range lines {
		lines[n] = line
		step := 0
		if answers[i] == want {
			step = 1
		}
		n += step
	}
	return lines[:n]
}

func appendLines(text []byte, lines [][]byte) []byte {
	for _, line := range lines {
		text = append(append(text, line...), '\n')
	}
	return text
}

// appendJSON takes only objects of strings, numbers and booleans, which cannot fail.
func appendJSON(text []byte, object any) []byte {
	buf := bytes.NewBuffer(text)
	encoder := json.NewEncoder(buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(object)
	return buf.Bytes()
}
