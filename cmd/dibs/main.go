// Command dibs checks and claims usernames, serves them over HTTP, and works with Bloom filter files.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/internal/bloomcmd"
	"github.com/dibs/dibs/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run executes one command line and returns its exit status: 0 for yes or done, 1 for no, 2 for an error.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return cli.Run(ctx, newRootCommand(), args, stdin, stdout, stderr)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "dibs",
		Short:             "Check and claim usernames",
		Version:           version(),
		PersistentPreRunE: readVariables,
	}
	root.PersistentFlags().Bool("json", false, "print results as JSON Lines")
	settings(root.PersistentFlags(), "json")
	root.AddCommand(
		newInitCommand(),
		newServeCommand(),
		newCheckCommand(),
		newClaimCommand(),
		newHoldCommand(),
		newReleaseCommand(),
		newRenameCommand(),
		newTransferCommand(),
		newLookupCommand(),
		newResolveCommand(),
		newNamesCommand(),
		newHistoryCommand(),
		newForgetCommand(),
		newEraseCommand(),
		newSpaceCommand(),
		newTicketsCommand(),
		newImportCommand(),
		newExportCommand(),
		newAttachCommand(),
		newDetachCommand(),
		newVerifyCommand(),
		newRulesCommand(),
		newStatsCommand(),
		bloomcmd.New(),
		newVersionCommand(),
	)
	return root
}

// newGroup returns a command that only holds others.
func newGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs, // with RunE, makes a mistyped subcommand an error
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}
