package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/dburl"
)

// An importer is one run of dibs import.
type importer struct {
	cmd        *cobra.Command
	db         *database
	options    dibs.ImportOptions
	reportPath string
	source     string   // for messages
	file       *os.File // the input, if it is one
}

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import {FILE|- | --from URL --query SQL}",
		Short: "Add the names that you already have",
		Long: `Add existing names from a query, a list, CSV, TSV, JSON or an export, creating the database if it is missing.
Names that break today's rules are kept, and collisions are not an error. Importing twice changes nothing.`,
		Example: `  dibs import --from postgres://app@db/shop --query 'SELECT id, username FROM users' --dry-run
  dibs import users.csv --column login --owner-column id --report report.csv`,
	}
	im := &importer{cmd: cmd, db: creationFlags(cmd).placeFlags(cmd)}
	f := cmd.Flags()
	f.StringVar(&im.options.From, "from", "", "read from this `database`, not a file: a postgres:// or mysql:// URL, or a SQLite file")
	f.StringVar(&im.options.Query, "query", "", "the `SQL` that selects the names and owners, with --from")
	f.StringVar(&im.options.Column, "column", "", "the `column` of the names: its header, its dotted path in JSON, or its number if there is no header (default: found by its usual names)")
	f.StringVar(&im.options.OwnerColumn, "owner-column", "", "the `column` of the owners' ids, or none (default: found likewise)")
	f.StringVar(&im.options.ScopeColumn, "scope-column", "", "the `column` of the tenants' ids, in a scoped space")
	f.StringVar(&im.options.Format, "format", "", "the input's `format`: list, csv, tsv, escaped, json or jsonl (default: by its name and content)")
	f.StringVar(&im.options.Encoding, "encoding", "", "the input's `encoding`, such as windows-1252, if it is not UTF-8")
	f.StringVar(&im.options.Null, "null", "", "the `word` that the input has for null, such as NULL")
	f.BoolVar(&im.options.DryRun, "dry-run", false, "count and report, and write nothing")
	f.StringVar(&im.reportPath, "report", "", "write the collisions and skipped rows to this CSV `file`")
	cmd.Args = cli.Operands(func(cmd *cobra.Command, args []string) error {
		if o := im.options; o.From != "" && o.Query != "" {
			return cobra.NoArgs(cmd, args)
		} else if o.From != "" || o.Query != "" {
			return errors.New("--from and --query go together")
		}
		return cobra.ExactArgs(1)(cmd, args)
	})
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			im.source = dburl.Redact(im.options.From)
			return im.run(nil, &importProgress{})
		}
		return im.runFile(args[0])
	}
	return cmd
}

func (im *importer) runFile(path string) error {
	if kind, _ := dburl.KindOf(path); kind == dburl.Postgres || kind == dburl.MySQL {
		return errors.New("to import from a database, give its URL as --from, with --query")
	}
	file, err := cli.OpenInput(im.cmd, path)
	if err != nil {
		return err
	}
	defer file.Close()
	im.source = "standard input"
	if path != "-" {
		im.source, im.options.FileName = path, path
	}
	im.file, _ = file.Reader.(*os.File)
	reading := cli.NewProgressReader(im.cmd.ErrOrStderr(), "reading", file.Reader)
	if regular, _ := file.Seekable(); regular == nil {
		reading.In = interruptible(im.cmd.Context(), file.Reader)
	}
	return im.run(reading, &importProgress{reading: reading})
}

// run imports in, or if that is nil, the query.
func (im *importer) run(in io.Reader, progress *importProgress) (err error) {
	if im.reportPath != "" {
		if im.wouldOverwrite() {
			return fmt.Errorf("--report %s would overwrite the input or the database", im.reportPath)
		}
		report, openErr := os.OpenFile(im.reportPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if openErr != nil {
			return fmt.Errorf("--report: %w", openErr)
		}
		defer func() { err = errors.Join(err, report.Close()) }()
		im.options.Report = report
	}

	var result importResult
	progress.stderr, im.options.Progress = im.cmd.ErrOrStderr(), progress.show
	im.options.Understood = func(layout dibs.ImportLayout) error {
		result.ImportLayout = layout
		return nil
	}
	result.ImportSummary, err = im.load(in)
	progress.finish()
	if err != nil {
		return err
	}
	return cli.PrintResult(im.cmd, result, result.text(im.options.DryRun))
}

// interruptible returns a reader of in that gives up when ctx ends, even if in is a silent pipe.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}

func (im *importer) wouldOverwrite() bool {
	report, err := os.Stat(im.reportPath)
	if err != nil {
		return filepath.Clean(im.reportPath) == filepath.Clean(im.db.location)
	}
	db, _ := os.Stat(im.db.location)
	input, _ := os.Stat(im.options.From)
	if im.file != nil {
		input, _ = im.file.Stat()
	}
	return report.Mode().IsRegular() && (os.SameFile(report, db) || os.SameFile(report, input))
}

// load imports in. It creates a missing database only once that is sure to be of use.
func (im *importer) load(in io.Reader) (summary dibs.ImportSummary, err error) {
	opened := false
	work := func(r *dibs.Registry) (err error) {
		opened = true
		summary, err = im.into(r, in, im.options)
		return err
	}
	switch err = im.db.use(im.cmd, work); {
	case opened || !errors.Is(err, dibs.ErrNoDatabase):
	case im.options.DryRun:
		err = im.db.useScratch(im.cmd, work)
	default:
		if in, err = im.tryStart(in); err == nil {
			err = im.db.create(im.cmd, work)
		}
	}
	return summary, err
}

func (im *importer) into(r *dibs.Registry, in io.Reader, options dibs.ImportOptions) (dibs.ImportSummary, error) {
	summary, err := im.db.in(r).Import(im.cmd.Context(), in, options)
	if doubt, ok := errors.AsType[*dibs.ImportOptionError](err); ok {
		err = errors.New(strings.Replace(err.Error(), doubt.Error(), doubt.Text(flagOf), 1))
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", im.source, err)
	}
	return summary, err
}

var wordStart = regexp.MustCompile(`[A-Z]`)

// flagOf makes --owner-column of OwnerColumn.
func flagOf(option string) string {
	return "-" + strings.ToLower(wordStart.ReplaceAllString(option, "-$0"))
}

const rehearsalBytes = 1 << 20

// tryStart rehearses the import of the input's start, where a wrong query, format, column or encoding shows. To rehearse
// all of a large input would double the time. It returns the whole input again.
func (im *importer) tryStart(in io.Reader) (whole io.Reader, err error) {
	var rehearsal io.Reader
	options := im.options
	options.DryRun, options.Report, options.Progress = true, nil, nil
	if in == nil {
		options.Understood = func(dibs.ImportLayout) error { return errCutShort }
	} else {
		start, err := io.ReadAll(io.LimitReader(in, rehearsalBytes))
		if err != nil {
			return nil, err
		}
		rehearsal, whole = bytes.NewReader(start), bytes.NewReader(start)
		if len(start) == rehearsalBytes {
			rehearsal, whole = io.MultiReader(rehearsal, cutShort{}), io.MultiReader(whole, in)
		}
	}
	err = im.db.useScratch(im.cmd, func(r *dibs.Registry) error {
		_, err := im.into(r, rehearsal, options)
		return err
	})
	if errors.Is(err, errCutShort) {
		err = nil
	}
	return whole, err
}

var errCutShort = errors.New("the rehearsal ends here")

type cutShort struct{}

func (cutShort) Read([]byte) (int, error) { return 0, errCutShort }
