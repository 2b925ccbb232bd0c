package dibs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/job/importer"
	"github.com/dibs/dibs/internal/namefile"
)

// ImportOptions describe an input. The zero value works its layout out.
type ImportOptions struct {
	FileName    string // for its extension, such as .gz; empty for a pipe
	From        string // in place of a file: the path of a SQLite file, or a postgres:// or mysql:// URL
	Query       string // one SELECT, which From runs read-only
	Format      string // list, csv, tsv, escaped, json or jsonl
	Column      string // the header of the names, their dotted path in JSON, or their column's number if there is no header
	OwnerColumn string // likewise, or "none"
	ScopeColumn string // likewise, for a scoped space; never guessed
	Encoding    string // such as windows-1252, if it is not UTF-8
	Null        string // the word for null, such as NULL
	DryRun      bool   // count and report, and write nothing
	TempDir     string // takes a large input while it is sorted; empty means the system's

	// Understood is called once the first rows are read. An error from it ends the import, with nothing stored.
	Understood func(ImportLayout) error
	// Report gets a CSV table of the collisions, displaced holds and cooldowns, and skipped rows.
	Report io.Writer
	// Progress is called now and then once the input is read.
	Progress func(stage string, done, total int64)
}

// ImportSummary counts the rows of an input: Read = Added + AlreadyPresent + Collisions + Skipped.
type ImportSummary struct {
	Read           int64 `json:"read"`
	Added          int64 `json:"added"`
	AlreadyPresent int64 `json:"already_present"`
	Collisions     int64 `json:"collisions"` // stored too, beside another owner of the same key
	Skipped        int64 `json:"skipped"`
	Displaced      int64 `json:"displaced"`   // those of Added that ended somebody's hold or cooldown
	BreakRules     int64 `json:"break_rules"` // those of Read that could not be claimed today, and are kept all the same
}

// Import stores names that exist already, or an export. They keep their spelling and their owners, even where they
// break the rules for new names or share a key. Claims go on meanwhile, and importing twice changes nothing.
//
// The whole input is read before anything is stored, so a malformed one stores nothing. Nor does one whose format or
// column had to be guessed, if most of its first names have characters that the rules refuse: that is an
// *ImportOptionError. With o.From, input must be nil.
//
// An export's lines go to the spaces that they name, which are added if need be, and the others to this one.
func (s Space) Import(ctx context.Context, input io.Reader, o ImportOptions) (ImportSummary, error) {
	report := namefile.NewReport(cmp.Or(o.Report, io.Discard))
	options := importer.Options{
		Space: s.name, Scope: s.scope, DryRun: o.DryRun, MaxOwner: MaxOwnerBytes,
		KeepRules: s.r.config.Rules != "" || s.r.config.RuleSet != nil,
		Options:   job.Options{TempDir: o.TempDir, Progress: o.Progress},
	}
	if o.Report != nil {
		options.Report = func(f job.Finding) {
			_ = report.Write(f.Line, f.Kind, f.Members[0].Name, f.Members[0].Owner, f.Detail) // Flush has the first error
		}
	}
	var im *importer.Importer
	err := s.r.run(ctx, func() (err error) {
		if err := s.r.catchUp(ctx); err != nil {
			return err
		}
		im, err = importer.New(ctx, s.r.db, options)
		return err
	})
	if err != nil {
		return ImportSummary{}, err
	}
	defer im.Close()

	rows, err := openImport(ctx, input, o, im.Rules())
	if err == nil {
		err = im.Read(ctx, rows.Reader)
		rows.close()
	}
	if err != nil {
		return ImportSummary{}, fmt.Errorf("%w; nothing was stored", cmp.Or(known(err), exposeOption(err)))
	}
	if err = im.Store(ctx); err == nil && !o.DryRun {
		err = s.r.settle(ctx)
	}
	sum := ImportSummary(im.Summary)
	if err = errors.Join(public(ctx, err), report.Flush()); err != nil && !o.DryRun {
		err = fmt.Errorf("%w; %d names were stored, and the same import can be run again", err, sum.Added+sum.Collisions)
	}
	return sum, err
}
