package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/internal/cli"
)

// release is set by the linker in a release build. Other builds report the version that Go gave the module.
var release string

func version() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(release, module, "(devel)")
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cli.Operands(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return cli.PrintResult(cmd, map[string]string{"version": version(), "go": runtime.Version(), "platform": platform},
				fmt.Sprintf("dibs %s (%s, %s)", version(), runtime.Version(), platform))
		},
	}
}
