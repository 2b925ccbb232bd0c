package dibs

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/dibs/dibs/internal/job/importer"
)

// ExportOptions say what an export covers beside the names.
type ExportOptions struct {
	History bool
}

// Export writes one consistent state of all spaces as JSON Lines, and counts the lines. There is one for each owner of
// each name, with holds, cooldowns, redirects and pending writes, and one for each space that a new database would not
// have as it is. Import reads it back whole, on any kind of database. Writes go on meanwhile.
func (r *Registry) Export(ctx context.Context, w io.Writer) (lines int64, err error) {
	return r.ExportWith(ctx, w, ExportOptions{})
}

// ExportWith is Export with options.
func (r *Registry) ExportWith(ctx context.Context, w io.Writer, o ExportOptions) (lines int64, err error) {
	return r.export(ctx, w, importer.Selection{History: o.History})
}

// Export is [Registry.Export] for this space alone, or this scope.
func (s Space) Export(ctx context.Context, w io.Writer) (lines int64, err error) {
	return s.ExportWith(ctx, w, ExportOptions{})
}

// ExportWith is Export with options.
func (s Space) ExportWith(ctx context.Context, w io.Writer, o ExportOptions) (lines int64, err error) {
	return s.r.export(ctx, w, importer.Selection{Space: s.name, Scope: s.scope, History: o.History})
}

// fault says why a space, or with none any of them, may lack rows of an attached table.
func (r *Registry) fault(ctx context.Context, space string) (err error) {
	c := r.db.Catalog()
	if !c.Attached() {
		return nil
	}
	faults := r.mirror.CatchUp(ctx)
	for _, s := range c.Spaces {
		if space == "" || space == s.Name {
			err = cmp.Or(err, faults(s))
		}
	}
	return err
}

func (r *Registry) export(ctx context.Context, w io.Writer, what importer.Selection) (lines int64, err error) {
	out := bufio.NewWriterSize(w, 1<<16)
	err = r.scan(ctx, func() (err error) {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		if err := r.whenFed(ctx, func() error { return r.fault(ctx, what.Space) }); err != nil {
			return err
		}
		lines, err = importer.Export(ctx, r.db, out, what)
		return err
	})
	if failed := out.Flush(); failed != nil { // the writer's error, which is no outage
		return lines, failed
	}
	return lines, err
}
