package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/write"
)

const databaseForms = "a SQLite file, or a postgres:// or mysql:// URL"

// A database is the flags that say which database a command uses, and which part of it.
type database struct {
	location, appDB string
	rules           string
	lease           time.Duration
	grant           []string
	space, scope    string
}

// locationFlag gives cmd --db and --app-db. Any command may meet a name that waits for the application's transaction.
func locationFlag(cmd *cobra.Command) *database {
	d := new(database)
	cmd.Flags().StringVar(&d.location, "db", "dibs.db", "the `database`: "+databaseForms)
	cmd.Flags().StringVar(&d.appDB, "app-db", "", "the application's `database`, if the table of tickets is not in --db")
	settings(cmd.Flags(), "db", "app-db")
	return d
}

// databaseFlags gives --rules too, to a command that needs the database to exist.
func databaseFlags(cmd *cobra.Command) *database {
	return locationFlag(cmd).rulesFlag(cmd, "fail unless the default space has these `rules`: ")
}

func (d *database) rulesFlag(cmd *cobra.Command, usage string) *database {
	cmd.Flags().StringVar(&d.rules, "rules", "", usage+rulesForms)
	settings(cmd.Flags(), "rules")
	return d
}

// creationFlags gives --rules and --lease too, to a command that may create the database.
func creationFlags(cmd *cobra.Command) *database {
	d := locationFlag(cmd).rulesFlag(cmd, "the `rules` of a new database's default space: ")
	cmd.Flags().DurationVar(&d.lease, "lease", 0, "how long a node may answer from memory after a poll, and a write waits for one that has died (default 40ms)")
	settings(cmd.Flags(), "lease")
	return d
}

// spaceFlag gives cmd --space.
func (d *database) spaceFlag(cmd *cobra.Command) *database {
	cmd.Flags().StringVar(&d.space, "space", "", "the `space` of the names, if it is not default")
	return d
}

// onlySpaceFlag gives --space to a command that otherwise covers all spaces.
func (d *database) onlySpaceFlag(cmd *cobra.Command) *database {
	cmd.Flags().StringVar(&d.space, "space", "", "cover only this `space`, not all")
	return d
}

// scopeFlag gives cmd --scope.
func (d *database) scopeFlag(cmd *cobra.Command) *database {
	cmd.Flags().StringVar(&d.scope, "scope", "", "the tenant's `ID`, in a scoped space")
	return d
}

// placeFlags gives cmd --space and --scope.
func (d *database) placeFlags(cmd *cobra.Command) *database { return d.spaceFlag(cmd).scopeFlag(cmd) }

// in returns the part of r that --space and --scope name.
func (d *database) in(r *dibs.Registry) dibs.Space { return r.In(d.space, d.scope) }

// config is for a command that ends soon, and so would gain nothing from a filter.
func (d *database) config(cmd *cobra.Command) dibs.Config {
	warnings := slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})
	return dibs.Config{
		DB: d.location, AppDB: d.appDB, Rules: d.rules, Lease: d.lease, Grant: d.grant,
		MustExist: true, NoFilter: true, Logger: slog.New(warnings),
	}
}

// creating returns c such that opening also does what dibs init does.
func creating(c dibs.Config) dibs.Config {
	c.MustExist, c.Create = false, true
	return c
}

// use runs work on the database, which must exist.
func (d *database) use(cmd *cobra.Command, work func(*dibs.Registry) error) error {
	return withRegistry(cmd, d.config(cmd), work)
}

// useSpace runs work on the part of the database that --space and --scope name.
func (d *database) useSpace(cmd *cobra.Command, work func(dibs.Space) error) error {
	return d.use(cmd, func(r *dibs.Registry) error { return work(d.in(r)) })
}

// create runs work on the database. If that is missing, it creates it and says so.
func (d *database) create(cmd *cobra.Command, work func(*dibs.Registry) error) error {
	// An existing database is only opened: this role may have no right to make tables.
	if err := d.use(cmd, work); !errors.Is(err, dibs.ErrNoDatabase) {
		return err
	}
	return withRegistry(cmd, creating(d.config(cmd)), func(r *dibs.Registry) error {
		if r.Created() {
			fmt.Fprintln(cmd.ErrOrStderr(), "created a new database:", cli.Printable(r.String()))
		}
		return work(r)
	})
}

// useScratch runs work on an empty database with the same rules, which it then removes.
func (d *database) useScratch(cmd *cobra.Command, work func(*dibs.Registry) error) error {
	dir, err := os.MkdirTemp("", "dibs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	config := creating(d.config(cmd))
	config.DB, config.AppDB = filepath.Join(dir, "scratch.db"), ""
	return withRegistry(cmd, config, work)
}

var errNoLocation = errors.New("--db is empty; give " + databaseForms)

func withRegistry(cmd *cobra.Command, config dibs.Config, work func(*dibs.Registry) error) error {
	if config.DB == "" {
		return errNoLocation
	}
	r, err := dibs.Open(cmd.Context(), config)
	if config.Create && errors.Is(err, dibs.ErrNoDatabase) {
		return err // the hint would be to do what has just failed
	}
	if err != nil {
		return hinted(err)
	}
	defer r.Close() // every write is durable before it returns
	return hinted(work(r))
}

// hints say what to do on the command line, of which the library knows nothing.
var hints = []struct {
	cause error
	text  string
}{
	{dibs.ErrNoDatabase, "name yours with --db, or create one with `dibs init`"},
	{dibs.ErrNoSpace, "`dibs space list` shows the spaces, and `dibs space add` makes one"},
	{catalog.ErrScope, "see --scope and --space"},
	{write.ErrNoTable, "the flag is --app-db"},
	{dibs.ErrDamaged, "restore a backup, or run `dibs verify` to see the damage"},
}

func hinted(err error) error {
	for _, hint := range hints {
		if errors.Is(err, hint.cause) {
			return fmt.Errorf("%w; %s", err, hint.text)
		}
	}
	return err
}
