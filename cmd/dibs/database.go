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
	"github.com/dibs/dibs/internal/cli"
)

// A database is the flags that say which database a command uses.
type database struct {
	location string
	rules    string
	lease    time.Duration
}

// databaseFlags gives cmd --db and --rules.
func databaseFlags(cmd *cobra.Command) *database {
	d := locationFlag(cmd)
	cmd.Flags().StringVar(&d.rules, "rules", "", "a new database's `rules`: default, gmail, unicode or a TOML file")
	settings(cmd.Flags(), "rules")
	return d
}

// creationFlags gives --db, --rules and --lease to a command that may create the database.
func creationFlags(cmd *cobra.Command) *database {
	d := databaseFlags(cmd)
	cmd.Flags().DurationVar(&d.lease, "lease", 0, "a new database's lease, which each write waits out: several round trips to it (default 40ms)")
	settings(cmd.Flags(), "lease")
	return d
}

// locationFlag gives cmd --db alone.
func locationFlag(cmd *cobra.Command) *database {
	d := new(database)
	cmd.Flags().StringVar(&d.location, "db", "dibs.db", "the `database`: a SQLite file or a postgres:// URL")
	settings(cmd.Flags(), "db")
	return d
}

// config is for a command that ends soon, and so would gain nothing from a filter.
func (d *database) config(cmd *cobra.Command) dibs.Config {
	warnings := slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})
	return dibs.Config{DB: d.location, Rules: d.rules, Lease: d.lease, MustExist: true, NoFilter: true, Logger: slog.New(warnings)}
}

// use runs work on the database, which must exist.
func (d *database) use(cmd *cobra.Command, work func(*dibs.Registry) error) error {
	err := withRegistry(cmd, d.config(cmd), work)
	if errors.Is(err, dibs.ErrNoDatabase) {
		return fmt.Errorf("%w; name yours with --db, or create one with `dibs serve` or `dibs import`", err)
	}
	return err
}

// create runs work on the database. If that is missing, it creates it and says so.
func (d *database) create(cmd *cobra.Command, work func(*dibs.Registry) error) error {
	config := d.config(cmd)
	config.MustExist = false
	return withRegistry(cmd, config, func(r *dibs.Registry) error {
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
	config := d.config(cmd)
	config.DB, config.MustExist = filepath.Join(dir, "scratch.db"), false
	return withRegistry(cmd, config, work)
}

func withRegistry(cmd *cobra.Command, config dibs.Config, work func(*dibs.Registry) error) error {
	if config.DB == "" {
		return errors.New("--db is empty; give a SQLite file or a postgres:// URL")
	}
	r, err := dibs.Open(cmd.Context(), config)
	if err != nil {
		return err
	}
	defer r.Close() // every write is durable before it returns, and the registry logs a snapshot that it cannot save
	return work(r)
}
