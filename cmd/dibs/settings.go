package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const variableAnnotation = "variable"

// settings lets the named flags come from DIBS_ variables too. What describes one action, such as --owner, --force or
// --dry-run, is no setting: a variable left over in a shell must not change what a command does to a name.
func settings(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		f := flags.Lookup(name)
		variable := "DIBS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		f.Annotations = map[string][]string{variableAnnotation: {variable}}
		f.Usage += " [$" + variable + "]"
	}
}

// readVariables fills each setting that the command line left out. The flag's Changed stays false.
func readVariables(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		for _, variable := range f.Annotations[variableAnnotation] {
			if value := os.Getenv(variable); value != "" && !f.Changed && f.Value.Set(value) != nil {
				err = fmt.Errorf("%s=%q is not a valid %s", variable, value, f.Value.Type())
			}
		}
	})
	return err
}
