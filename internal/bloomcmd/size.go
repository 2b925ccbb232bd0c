package bloomcmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

type sizeRow struct {
	Kind       string  `json:"kind"`
	Bits       uint64  `json:"bits,omitempty"`
	Bytes      uint64  `json:"bytes,omitempty"`
	BitsPerKey float64 `json:"bits_per_key,omitempty"`
	Probes     int     `json:"probes,omitempty"`
	Rate       float64 `json:"rate,omitempty"`
	Error      string  `json:"error,omitempty"`
}

func newSizeCommand() *cobra.Command {
	var capacity countFlag
	rate := rateFlag(defaultRate)
	cmd := &cobra.Command{
		Use:   "size -n N [-p P]",
		Short: "Show the memory and probes that each kind of filter needs",
		Long: `Show the memory and probes that each kind of filter needs, and its false-positive
rate when full. The row "textbook" is the usual formula, for comparison. For
static and cuckoo, "probes" is the bits of a fingerprint.`,
		Example: "  dibs bloom size -n 300e6 -p 0.01",
		Args:    cli.Operands(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("capacity") {
				return errors.New("give the number of keys with -n")
			}
			rows, err := sizes(uint64(capacity), float64(rate))
			if err != nil {
				return err
			}
			return printSizes(cmd, rows)
		},
	}
	cmd.Flags().VarP(&capacity, "capacity", "n", "number of keys")
	cmd.Flags().VarP(&rate, "rate", "p", "false-positive rate")
	return cmd
}

// sizes fails only if no Bloom filter can be made. Otherwise each row has its own error.
func sizes(n uint64, p float64) (rows []sizeRow, err error) {
	if _, err := bloom.PlanClassic(n, p); err != nil { // the smallest Bloom filter
		return nil, err
	}
	row := func(kind string) func(bloom.Plan, error) {
		return func(plan bloom.Plan, err error) {
			r := sizeRow{kind, plan.Bits, (plan.Bits + 7) / 8, float64(plan.Bits) / float64(n), plan.Probes, plan.Rate, ""}
			if err != nil {
				r.Error = err.Error()
			}
			rows = append(rows, r)
		}
	}
	row("blocked")(bloom.PlanBlocked(n, p))
	row("concurrent")(bloom.PlanBlocked(n, p))
	row("scalable")(bloom.PlanScalable(n, p, n))
	row("classic")(bloom.PlanClassic(n, p))
	row("counting")(bloom.PlanCounting(n, p))
	row("static")(bloom.PlanStatic(n, p))
	row("cuckoo")(bloom.PlanCuckoo(n, p))
	row("window")(bloom.PlanWindow(n, p))
	m, k, err := bloom.Optimal(n, p)
	row("textbook")(bloom.Plan{Bits: m, Probes: k, Rate: bloom.ExactRate(m, k, n)}, err)
	return rows, nil
}

func printSizes(cmd *cobra.Command, rows []sizeRow) error {
	if cli.WantsJSON(cmd) {
		for _, row := range rows {
			if err := json.NewEncoder(cmd.OutOrStdout()).Encode(row); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "kind\tmemory\tbits\tbits a key\tprobes\trate when full")
	for _, r := range rows {
		if r.Error != "" {
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\t%s\n", r.Kind, r.Error)
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%.1f\t%d\t%.3g\n", r.Kind, filterSizeText(r.Bits), r.Bits, r.BitsPerKey, r.Probes, r.Rate)
	}
	return table.Flush()
}
