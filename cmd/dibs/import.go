package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

// An importer is one run of dibs import.
type importer struct {
	cmd        *cobra.Command
	db         *database
	options    dibs.ImportOptions
	reportPath string
}

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE|-",
		Short: "Add the names that you already have",
		Long: `Add existing names from a list, CSV, TSV, JSON Lines or an export, creating the database if it is missing.
Names that break today's rules are kept, and collisions are not an error. Importing twice changes nothing.`,
		Example: "  dibs import users.csv --column login --owner-column id --report report.csv\n  dibs import names.txt.gz --dry-run",
		Args:    cli.Operands(cobra.ExactArgs(1)),
	}
	im := &importer{cmd: cmd, db: creationFlags(cmd)}
	f := cmd.Flags()
	f.StringVar(&im.options.Column, "column", "", "the `column` of the names: its header, or its number if there is none (default: found by its usual names)")
	f.StringVar(&im.options.OwnerColumn, "owner-column", "", "the `column` of the owners' ids, or none (default: found likewise)")
	f.StringVar(&im.options.Format, "format", "", "the input's `format`: list, csv, tsv or jsonl (default: by its name and content)")
	f.StringVar(&im.options.Encoding, "encoding", "", "the input's `encoding`, such as windows-1252, if it is not UTF-8")
	f.BoolVar(&im.options.DryRun, "dry-run", false, "count and report, and write nothing")
	f.StringVar(&im.reportPath, "report", "", "write the collisions and skipped rows to this CSV `file`")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return im.run(args[0]) }
	return cmd
}

func (im *importer) run(path string) (err error) {
	file, err := cli.OpenInput(im.cmd, path)
	if err != nil {
		return err
	}
	defer file.Close()
	if path != "-" {
		im.options.FileName = path
	}
	if im.reportPath != "" {
		if im.wouldOverwrite(file.Reader) {
			return fmt.Errorf("--report %s would overwrite the input or the database", im.reportPath)
		}
		report, openErr := os.OpenFile(im.reportPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if openErr != nil {
			return fmt.Errorf("--report: %w", openErr)
		}
		defer func() { err = errors.Join(err, report.Close()) }()
		im.options.Report = report
	}

	stderr := im.cmd.ErrOrStderr()
	progress := &importProgress{reading: cli.NewProgressReader(stderr, "reading", file.Reader), stderr: stderr}
	if regular, _ := file.Seekable(); regular == nil {
		progress.reading.In = interruptible(im.cmd.Context(), file.Reader)
	}
	im.options.Progress = progress.show
	summary, err := im.load(progress.reading)
	progress.finish()
	if err != nil {
		return err
	}
	text := fmt.Sprintf("read %d: added %d, already present %d, collisions %d, skipped %d",
		summary.Read, summary.Added, summary.AlreadyPresent, summary.Collisions, summary.Skipped)
	if summary.Displaced > 0 {
		text += fmt.Sprintf("; holds and cooldowns displaced: %d", summary.Displaced)
	}
	return cli.PrintResult(im.cmd, summary, text+dryRunNote(im.options.DryRun))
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

func (im *importer) wouldOverwrite(in io.Reader) bool {
	report, err := os.Stat(im.reportPath)
	if err != nil {
		return filepath.Clean(im.reportPath) == filepath.Clean(im.db.location)
	}
	db, _ := os.Stat(im.db.location)
	var input os.FileInfo
	if f, ok := in.(*os.File); ok {
		input, _ = f.Stat()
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
	summary, err := r.Import(im.cmd.Context(), in, options)
	if err != nil {
		err = fmt.Errorf("%s: %w", cmp.Or(options.FileName, "standard input"), err)
	}
	return summary, err
}

const rehearsalBytes = 1 << 20

// tryStart rehearses the import of the input's start, where a wrong format, column or encoding shows. To rehearse all
// of a large file would double the time. It returns the whole input again.
func (im *importer) tryStart(in io.Reader) (io.Reader, error) {
	start, err := io.ReadAll(io.LimitReader(in, rehearsalBytes))
	if err != nil {
		return nil, err
	}
	var rehearsal, whole io.Reader = bytes.NewReader(start), bytes.NewReader(start)
	if len(start) == rehearsalBytes {
		rehearsal, whole = io.MultiReader(rehearsal, cutShort{}), io.MultiReader(whole, in)
	}
	options := im.options
	options.DryRun, options.Report, options.Progress = true, nil, nil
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

// importProgress draws a bar for the reading, then one for each stage of the storing.
type importProgress struct {
	reading *cli.ProgressReader
	stderr  io.Writer
	stage   string
	due     time.Time
	bar     *progressbar.ProgressBar
}

func (p *importProgress) show(stage string, done, total int64) {
	if stage != p.stage {
		p.finish()
		p.stage, p.due = stage, time.Now().Add(cli.ProgressDelay)
	}
	if p.bar == nil && time.Now().After(p.due) && cli.IsTerminal(p.stderr) {
		p.bar = progressbar.NewOptions64(cmp.Or(total, -1), // which counts without an end
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionSetWriter(p.stderr), progressbar.OptionSetDescription(stage), progressbar.OptionSetWidth(20),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	if p.bar != nil {
		_ = p.bar.Set64(done) // a bar that cannot be drawn is no reason to stop
	}
}

func (p *importProgress) finish() {
	p.reading.Finish()
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
