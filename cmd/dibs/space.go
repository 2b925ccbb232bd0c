package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/wire"
)

const publicUsage = "let anybody check its names over HTTP, without a token"

func newSpaceCommand() *cobra.Command {
	return newGroup("space", "Manage the spaces: sets of names with their own rules",
		newSpaceAddCommand(), newSpaceListCommand(), newSpaceSetCommand(), newSpaceDropCommand())
}

// oneSpace accepts one space's name. An empty one, as from an unset variable, must not be taken for "default".
var oneSpace = cli.Operands(cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error {
	if args[0] == "" {
		return errors.New("the name is empty")
	}
	return nil
}))

func newSpaceAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add NAME",
		Short:   "Add a space",
		Long:    "Add a space, while servers run. It may be repeated with the same settings.",
		Example: "  dibs space add emails --rules email\n  dibs space add handles --scoped --public",
		Args:    oneSpace,
	}
	db := locationFlag(cmd)
	var options dibs.SpaceOptions
	cmd.Flags().StringVar(&options.Rules, "rules", "", "the space's `rules`: "+rulesForms)
	cmd.Flags().BoolVar(&options.Scoped, "scoped", false, "give each tenant its own names")
	cmd.Flags().BoolVar(&options.Public, "public", false, publicUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			if err := r.AddSpace(cmd.Context(), args[0], options); err != nil {
				return uncertain(err)
			}
			return showSpace(cmd, r, args[0])
		})
	}
	return cmd
}

func showSpace(cmd *cobra.Command, r *dibs.Registry, name string) error {
	info, err := r.In(name, "").Info(cmd.Context())
	if err != nil {
		return err
	}
	return cli.PrintResult(cmd, info, describeSpace(info))
}

func describeSpace(s dibs.SpaceInfo) string {
	line := s.Name + "\tprivate"
	if s.Public {
		line = s.Name + "\tpublic"
	}
	if s.Scoped {
		line += "\tscoped"
	}
	return line
}

func newSpaceListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the spaces", Args: cli.Operands(cobra.NoArgs)}
	db := locationFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			spaces, err := r.Spaces(cmd.Context())
			if err != nil {
				return err
			}
			return printList(cmd, wire.Spaces{Spaces: spaces}, linesOf(spaces, describeSpace))
		})
	}
	return cmd
}

func newSpaceSetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "set NAME --public=true|false", Short: "Make a space public or private", Args: oneSpace}
	db := locationFlag(cmd)
	public := cmd.Flags().Bool("public", false, publicUsage)
	_ = cmd.MarkFlagRequired("public") // it fails only for a flag that does not exist
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			if err := r.SetPublic(cmd.Context(), args[0], *public); err != nil {
				return uncertain(err)
			}
			return showSpace(cmd, r, args[0])
		})
	}
	return cmd
}

func newSpaceDropCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "drop NAME", Short: "Remove a space, with all its names and their history", Args: oneSpace}
	db := locationFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			if err := r.DropSpace(cmd.Context(), args[0]); err != nil {
				return uncertain(err)
			}
			return cli.PrintResult(cmd, wire.OK, "dropped "+cli.Printable(args[0]))
		})
	}
	return cmd
}

func newEraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase --space SPACE --scope ID",
		Short: "Erase all the names of one scope",
		Long:  "Erase all the names of one tenant, with their history. They are free at once, and nothing cools.",
		Args:  cli.Operands(cobra.NoArgs),
	}
	db := locationFlag(cmd).placeFlags(cmd)
	_ = cmd.MarkFlagRequired("scope") // it fails only for a flag that does not exist
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return db.useSpace(cmd, func(space dibs.Space) error {
			n, err := space.Erase(cmd.Context())
			if err != nil {
				return uncertain(err)
			}
			return cli.PrintResult(cmd, wire.Erased{Erased: n}, fmt.Sprintf("%s is erased; names: %d", cli.Printable(db.scope), n))
		})
	}
	return cmd
}
