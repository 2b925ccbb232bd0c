package bloomcmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

type query struct {
	absent, explain, asJSON bool
	set                     filterSet
}

func newQueryCommand() *cobra.Command {
	var q query
	var format filterFormat
	cmd := &cobra.Command{
		Use:   "query FILTER FILE|-",
		Short: "Print the lines that a filter may contain",
		Long: `Print the lines that a filter may contain, or with --absent those that it surely does
not, in the order of the input. The exit status is 1 if no line is printed.`,
		Example: `  dibs bloom query words.bloom candidates.txt
  echo mango | dibs bloom query --absent --explain words.bloom -`,
		Args: cli.Operands(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, err := openKeysFor(cmd, args[0], args[1])
			if err != nil {
				return err
			}
			defer keys.Close()
			if q.set, err = format.load(cmd, args[0]); err != nil {
				return err
			}
			q.asJSON = cli.WantsJSON(cmd)
			return q.run(cmd, keys)
		},
	}
	cmd.Flags().BoolVar(&q.absent, "absent", false, "print the lines that are surely absent")
	cmd.Flags().BoolVar(&q.explain, "explain", false, "show each printed line's positions, and which of them are clear")
	format.addFlag(cmd)
	return cmd
}

func (q *query) run(cmd *cobra.Command, keys *cli.Input) error {
	out := cli.LineOutput(cmd)
	if cli.IsTerminal(cmd.OutOrStdout()) {
		keys.Progress = io.Discard // a bar would be drawn among the results
	}
	var (
		maybe  []bool
		text   []byte
		result = cli.ErrNo
	)
	err := keys.EachBatch(cmd.Context(), "querying", func(batch [][]byte) error {
		maybe = slices.Grow(maybe[:0], len(batch))[:len(batch)]
		q.set.MayContainAll(batch, maybe)
		chosen := keysWhere(batch, maybe, !q.absent)
		if len(chosen) == 0 {
			return nil
		}
		result, text = nil, q.appendLines(text[:0], chosen)
		_, err := out.Write(text)
		return err
	})
	if err != nil {
		return err
	}
	return result
}

// keysWhere moves the keys whose answer is want to the front. Answers cannot be predicted, so it does not branch on them.
func keysWhere(keys [][]byte, answers []bool, want bool) [][]byte {
	n := 0
	for i, key := range keys {
		keys[n] = key
		step := 0
		if answers[i] == want {
			step = 1
		}
		n += step
	}
	return keys[:n]
}

type answer struct {
	Key        string   `json:"key"`
	MayContain bool     `json:"may_contain"`
	Positions  []uint64 `json:"positions,omitempty"`
	Clear      []uint64 `json:"clear,omitempty"`
}

func (q *query) appendLines(text []byte, keys [][]byte) []byte {
	if !q.explain && !q.asJSON {
		for _, key := range keys {
			text = append(append(text, key...), '\n')
		}
		return text
	}
	buf := bytes.NewBuffer(text)
	encoder := json.NewEncoder(buf)
	encoder.SetEscapeHTML(false)
	for _, key := range keys {
		a := answer{Key: string(key), MayContain: !q.absent}
		if q.explain {
			a.Positions = q.set.Positions(key)
			a.Clear = slices.DeleteFunc(slices.Clone(a.Positions), q.isSet)
		}
		switch {
		case q.asJSON:
			_ = encoder.Encode(a) // neither this type nor a buffer can fail
		case a.MayContain:
			fmt.Fprintf(buf, "%s\tmaybe\tpositions %v\n", key, a.Positions)
		default:
			fmt.Fprintf(buf, "%s\tabsent\tpositions %v\tclear %v\n", key, a.Positions, a.Clear)
		}
	}
	return buf.Bytes()
}

func (q *query) isSet(position uint64) bool {
	if counting, ok := q.set.(*bloom.Counting[[]byte]); ok {
		return counting.Counter(position) > 0
	}
	return q.set.(interface{ Bit(uint64) bool }).Bit(position)
}
