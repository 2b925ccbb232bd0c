package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

// importResult is what dibs import prints.
type importResult struct {
	dibs.ImportSummary
	dibs.ImportLayout
}

func (r importResult) text(dryRun bool) string {
	text := fmt.Sprintf("read %d: added %d, already present %d, collisions %d, skipped %d",
		r.Read, r.Added, r.AlreadyPresent, r.Collisions, r.Skipped)
	if r.Displaced > 0 {
		text += fmt.Sprintf("; holds and cooldowns displaced: %d", r.Displaced)
	}
	text += dryRunNote(dryRun) + "\nformat " + r.Format
	if r.Column != "" {
		text += ", names from column " + cli.Printable(r.Column)
	}
	if r.OwnerColumn != "" {
		text += ", owners from column " + cli.Printable(r.OwnerColumn)
	} else {
		text += ", no owners"
	}
	var first []string
	for _, m := range r.First {
		name := cli.Printable(m.Name)
		if m.Owner != "" {
			name += " (owner " + cli.Printable(m.Owner) + ")"
		}
		first = append(first, name)
	}
	if first != nil {
		text += "\nfirst names: " + strings.Join(first, ", ")
	}
	if r.BreakRules > 0 {
		text += fmt.Sprintf("\nnames that break today's rules, and are kept: %d", r.BreakRules)
	}
	return text
}

// importProgress draws a bar for the reading, then one for each stage of the storing.
type importProgress struct {
	reading *cli.ProgressReader // nil for a query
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
	if p.reading != nil {
		p.reading.Finish()
	}
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
