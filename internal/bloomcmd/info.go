package bloomcmd

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

func newInfoCommand() *cobra.Command {
	var format filterFormat
	cmd := &cobra.Command{
		Use:   "info FILTER|-",
		Short: "Verify and describe a filter",
		Args:  cli.Operands(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := format.load(cmd, args[0])
			if err != nil {
				return err
			}
			return describeFilter(args[0], set).print(cmd)
		},
	}
	format.addFlag(cmd)
	return cmd
}

type filterDescription struct {
	File          string  `json:"file"`
	Kind          string  `json:"kind"`
	Scheme        string  `json:"scheme,omitempty"`
	Bits          uint64  `json:"bits"`
	Cells         uint64  `json:"cells,omitempty"`
	Probes        int     `json:"probes"`
	Stages        int     `json:"stages,omitempty"`
	Window        string  `json:"window,omitempty"`
	Seed          uint64  `json:"seed,omitempty,string"` // a JSON number would lose digits in many readers
	Capacity      uint64  `json:"capacity,omitempty"`
	Rate          float64 `json:"rate,omitempty"`
	EstimatedKeys uint64  `json:"estimated_keys"`
	EstimatedRate float64 `json:"estimated_rate"`
}

func describeFilter(path string, set filterSet) filterDescription {
	info := set.Info()
	d := filterDescription{
		File: path, Kind: info.Kind.String(), Bits: info.Bits, Probes: info.Probes, Stages: info.Stages, Seed: info.Seed,
		Capacity: info.Capacity, Rate: info.Rate, EstimatedKeys: set.EstimatedKeys(), EstimatedRate: set.EstimatedRate(),
	}
	if cells, ok := set.(interface{ Cells() uint64 }); ok {
		d.Cells, d.Scheme = cells.Cells(), info.Scheme.String()
	}
	if info.Span > 0 {
		d.Window = info.Span.String()
	}
	return d
}

func (d filterDescription) print(cmd *cobra.Command) error {
	if cli.WantsJSON(cmd) {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(d)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	row := func(applies bool, label string, value any) {
		if applies {
			fmt.Fprintf(table, "%s\t%v\n", label, value)
		}
	}
	about := "about"
	if d.EstimatedRate == 1 {
		about = "too many to tell, likely over"
	}
	row(true, "kind", d.Kind)
	row(d.Scheme != "", "scheme", d.Scheme)
	row(true, "memory", fmt.Sprintf("%s (%d bits)", filterSizeText(d.Bits), d.Bits))
	row(d.Kind == bloom.KindCounting.String(), "counters", d.Cells)
	prints := d.Kind == bloom.KindStatic.String() || d.Kind == bloom.KindCuckoo.String()
	row(prints, "fingerprint", fmt.Sprint(d.Probes, " bits"))
	row(!prints, "probes", d.Probes)
	row(d.Window != "", "window", d.Window)
	row(d.Stages > 0, "stages", d.Stages)
	row(d.Seed != 0, "seed", d.Seed)
	row(d.Capacity > 0, "made for", fmt.Sprintf("%d keys at rate %s", d.Capacity, filterRateText(d.Rate)))
	row(true, "keys now", fmt.Sprint(about, " ", d.EstimatedKeys))
	row(true, "rate now", filterRateText(d.EstimatedRate))
	return table.Flush()
}

func filterSizeText(bits uint64) string {
	bytes := (bits + 7) / 8
	if bytes < 1024 {
		return fmt.Sprint(bytes, " B")
	}
	return humanize.IBytesN(bytes, 3)
}

func filterRateText(rate float64) string {
	if rate < 1e-4 {
		return fmt.Sprintf("%.3g", rate)
	}
	return fmt.Sprintf("%.3g (%.3g%%)", rate, 100*rate)
}
