package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/wire"
)

// checkBatch is how many names go to the database at a time.
const checkBatch = 1000

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check NAME...",
		Short: "Say whether names are available",
		Long: `Print one line a name: the name, "available" or the reason why not, a message and any suggestions, with tabs between.
The name - reads one name a line from standard input. The exit status is 1 if any name is not available.`,
		Example: "  dibs check alice bob --suggest 3\n  dibs check - --json < names.txt",
		Args:    cli.Operands(cobra.MinimumNArgs(1)),
	}
	db := databaseFlags(cmd).placeFlags(cmd)
	var request dibs.CheckRequest
	cmd.Flags().StringVar(&request.Owner, "owner", "", "count what this `ID` could claim as available")
	cmd.Flags().IntVar(&request.Suggest, "suggest", 0, fmt.Sprintf("suggest `N` names, up to %d, for each taken one", dibs.MaxSuggestions))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 && slices.Contains(args, "-") {
			return errors.New("give names, or - for standard input, but not both")
		}
		return db.useSpace(cmd, func(space dibs.Space) (err error) {
			c := checker{space: space, request: request, out: cmd.OutOrStdout(), format: appendVerdict}
			if cli.WantsJSON(cmd) {
				c.out, c.format = cli.LineOutput(cmd), wire.AppendCheck
			}
			if args[0] == "-" {
				err = c.checkInput(cmd)
			} else {
				err = c.check(cmd.Context(), args)
			}
			if err == nil && c.sawUnavailable {
				return cli.ErrNo
			}
			return err
		})
	}
	return cmd
}

type checker struct {
	space          dibs.Space
	request        dibs.CheckRequest // without its name
	out            io.Writer
	format         func([]byte, *dibs.Result) []byte
	sawUnavailable bool
}

// checkInput answers each line as soon as it has arrived. An empty line holds no name.
func (c *checker) checkInput(cmd *cobra.Command) error {
	lines, err := cli.OpenInput(cmd, "-")
	if err != nil {
		return err
	}
	if cli.IsTerminal(cmd.OutOrStdout()) {
		lines.Progress = io.Discard // the results show the progress
	}
	return lines.EachBatch(cmd.Context(), "checking", func(lines [][]byte) error {
		names := make([]string, 0, len(lines))
		for _, line := range lines {
			if len(line) > 0 {
				names = append(names, string(line))
			}
		}
		return c.check(cmd.Context(), names)
	})
}

func (c *checker) check(ctx context.Context, names []string) error {
	var text []byte
	for batch := range slices.Chunk(names, checkBatch) {
		results, err := c.results(ctx, batch)
		if err != nil {
			return err
		}
		text = text[:0]
		for i := range results {
			c.sawUnavailable = c.sawUnavailable || !results[i].Available
			text = append(c.format(text, &results[i]), '\n')
		}
		if _, err := c.out.Write(text); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) results(ctx context.Context, names []string) (results []dibs.Result, err error) {
	if c.request == (dibs.CheckRequest{}) {
		return c.space.CheckAll(ctx, names)
	}
	results = make([]dibs.Result, len(names))
	for i, name := range names {
		request := c.request
		request.Name = name
		if results[i], err = c.space.CheckWith(ctx, request); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func appendVerdict(b []byte, r *dibs.Result) []byte {
	b = append(b, cli.Printable(r.Input)...)
	if r.Available {
		return append(b, "\tavailable"...)
	}
	b = fmt.Appendf(b, "\t%s\t%s", r.Reason, cli.Inert(r.Message))
	if len(r.Suggestions) > 0 {
		b = fmt.Appendf(b, "\t%s", cli.Inert(strings.Join(r.Suggestions, " ")))
	}
	return b
}
