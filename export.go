package dibs

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/namefile"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

// Export writes one consistent state of the database as JSON Lines, one for each owner of each name, holds and
// cooldowns included, and counts them. Import reads it back whole, on either kind of database. Writes go on meanwhile.
func (r *Registry) Export(ctx context.Context, w io.Writer) (lines int64, err error) {
	if err := r.scans.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer r.scans.Release(1)
	out := bufio.NewWriterSize(w, 1<<16)
	_, behind := r.index.Latest(ctx)
	err = r.store.View(ctx, func(v store.View) error {
		// Rows of an attached table could be missing. Other faults that stop checks are no reason to withhold the names.
		if v.Meta().Attached && behind != nil {
			return behind
		}
		rules, err := v.Rules()
		if err != nil {
			return err
		}
		now := v.Meta().Now
		var key []byte
		return v.Rows(func(row ledger.Row) error {
			key = append(key[:0], row.Key...)
			for _, e := range row.Entries(now) {
				line := namefile.Export{
					Key: key, State: string(row.State(now)),
					HeldUntil: e.HeldUntil.Std(), CoolingUntil: e.CoolingUntil.Std(), Forever: e.CoolingUntil == ledger.Never,
				}
				if e.Name == "" {
					line.KeyVersion = rules.KeyVersion
				}
				if _, err := out.Write(namefile.AppendExport(out.AvailableBuffer(), e.Name, e.Owner, line)); err != nil {
					return err
				}
				lines++
			}
			return nil
		})
	})
	if failed := out.Flush(); failed != nil { // the writer's error, which is no outage
		return lines, failed
	}
	return lines, unavailable(ctx, err)
}

var errOtherRules = errors.New("the export was made under rules that give other keys: " +
	"import it into a new database, with --rules set to a file from the old one's `dibs rules show`")

// fromExport completes an entry from its line of an export, and returns its key. It takes the key of the spelling.
func fromExport(e *ledger.Entry, key []byte, line *namefile.Export, rules *names.Rules) ([]byte, error) {
	if e.Name == "" && line.KeyVersion == rules.KeyVersion() {
		key = append(key[:0], line.Key...)
	}
	if len(key) == 0 || string(key) != string(line.Key) {
		return nil, errOtherRules
	}
	if line.State != namefile.Claimed {
		e.Role, e.HeldUntil, e.CoolingUntil = ledger.Waiting, ledger.At(line.HeldUntil), ledger.At(line.CoolingUntil)
		if line.Forever {
			e.CoolingUntil = ledger.Never
		}
	}
	return key, nil
}
