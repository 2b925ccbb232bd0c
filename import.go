package dibs

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/namefile"
	"github.com/dibs/dibs/names"
)

// ImportOptions describe an input. The zero value works its layout out.
type ImportOptions struct {
	FileName    string // for its extension, such as .gz; empty for a pipe
	From        string // in place of a file: the path of a SQLite file, or a postgres:// or mysql:// URL
	Query       string // one SELECT, which From runs read-only
	Format      string // list, csv, tsv, escaped, json or jsonl
	Column      string // the header of the names, their dotted path in JSON, or their column's number if there is no header
	OwnerColumn string // likewise, or "none"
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
func (r *Registry) Import(ctx context.Context, input io.Reader, o ImportOptions) (ImportSummary, error) {
	v, err := r.index.Latest(ctx)
	if err != nil {
		return ImportSummary{}, unavailable(ctx, err)
	}
	im := &importer{
		ImportOptions: o, rules: v.Rules, began: v.Now(), job: bulk.Job{Store: r.store, Identity: v.Identity()},
		names: bulk.NewNames(o.TempDir), links: bulk.NewLinks(o.TempDir), report: namefile.NewReport(io.Discard),
	}
	defer im.names.Close()
	defer im.links.Close()
	if o.Report != nil {
		im.report = namefile.NewReport(o.Report)
	}
	if err := im.read(ctx, input); err != nil {
		return ImportSummary{}, fmt.Errorf("%w; nothing was stored", exposeOption(err))
	}

	if o.DryRun {
		err = im.rehearse(ctx)
	} else if err = im.store(ctx); err == nil && im.job.Last.Lease != 0 {
		err = r.index.Settle(ctx, im.job.Last)
	}
	if err = errors.Join(unavailable(ctx, err), im.report.Flush()); err != nil && !o.DryRun {
		err = fmt.Errorf("%w; %d names were stored, and the same import can be run again", err, im.sum.Added+im.sum.Collisions)
	}
	return im.sum, err
}

// importer is the state of one call of Import.
type importer struct {
	ImportOptions
	rules  *names.Rules
	began  ledger.Time
	job    bulk.Job
	names  *bulk.Names
	links  *bulk.Links
	linked int64
	report *namefile.Report

	sum      ImportSummary
	pending  ImportSummary // of the open transaction
	findings []finding     // likewise
}

// finding is a line of the report.
type finding struct {
	line         int64
	kind, detail string
	ledger.Member
}

// read gives each row its key, and hands it to the sorters.
func (im *importer) read(ctx context.Context, input io.Reader) error {
	rows, err := openImport(ctx, input, im.ImportOptions, im.rules)
	if err != nil {
		return err
	}
	defer rows.close()
	var key []byte
	for {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if im.sum.Read++; im.sum.Read%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if row.Skip != "" {
			im.sum.Skipped++
			err = im.report.Write(row.Line, "skipped", row.Name, row.Owner, row.Skip)
		} else if key, err = im.add(key[:0], row); err != nil {
			err = fmt.Errorf("%s: %w", rows.Place(row.Line), err)
		}
		if err != nil {
			return err
		}
	}
}

func (im *importer) add(key []byte, row namefile.Row) (_ []byte, err error) {
	entry := ledger.Entry{Member: ledger.Member{Name: row.Name, Owner: row.Owner, Role: ledger.Owner}}
	key, broken := im.rules.CheckKey(key, row.Name)
	if broken != nil && row.Name != "" {
		im.sum.BreakRules++
	}
	if row.Export != nil {
		if key, err = fromExport(&entry, key, row.Export, im.rules); err != nil {
			return nil, err
		}
	}
	// An attached table's ids have no limit, and what was exported must import.
	if row.Export == nil && len(row.Owner) > MaxOwnerBytes {
		return nil, checkOptionalOwner("the owner", row.Owner)
	}
	if row.Owner != "" && !im.DryRun {
		im.linked++
		if err := im.links.Add(row.Owner, key); err != nil {
			return nil, err
		}
	}
	return key, im.names.Add(key, entry, bulk.Origin{Line: row.Line})
}
