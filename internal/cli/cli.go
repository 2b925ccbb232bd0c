// Package cli has what all commands of dibs share: exit statuses, output and progress bars.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// ErrNo ends a command with exit status 1 and no message: the answer is a plain no.
var ErrNo = errors.New("no")

// Run executes one command line and returns its exit status: 0 for yes or done, 1 for no, 2 for an error.
func Run(ctx context.Context, root *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, ErrNo):
		return 1
	default:
		fmt.Fprintln(stderr, "dibs:", Inert(err.Error()))
		return 2
	}
}

// Operands is a command's check of its arguments, with an error that shows the usage.
func Operands(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return errors.New("usage: " + cmd.UseLine())
		}
		return nil
	}
}
