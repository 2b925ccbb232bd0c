// Package bloomcmd is "dibs bloom": the commands on filter files.
package bloomcmd

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// New returns the command "bloom". Its parent defines --json.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bloom",
		Short: "Size, build and query Bloom filter files",
		Long: `Size, build and query Bloom filter files.

Keys are read one a line, and "-" is standard input or output. A key is the line's
bytes without its LF or CRLF: spaces and case count, and an empty line is a key.
--field and --delimiter take the key from one field of the line.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newSizeCommand(), newBuildCommand(), newQueryCommand(), newUniqCommand(),
		newAddCommand(), newRemoveCommand(), newMergeCommand(), newInfoCommand())
	return cmd
}

// A countFlag is a flag that takes 1000000, 1_000_000 or 1e6.
type countFlag uint64

func (c *countFlag) String() string { return strconv.FormatUint(uint64(*c), 10) }
func (c *countFlag) Type() string   { return "count" }

func (c *countFlag) Set(text string) error {
	text = strings.ReplaceAll(text, "_", "")
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		// "1.000" means a thousand to some, so a point needs an exponent.
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || !strings.ContainsAny(text, "eE") || f != math.Trunc(f) || f < 0 || f >= 0x1p64 {
			return errors.New("want a whole number below 2^64, such as 5000000 or 5e6")
		}
		n = uint64(f)
	}
	*c = countFlag(n)
	return nil
}

// A rateFlag is a flag that takes 0.01 or 1%.
type rateFlag float64

const defaultRate = 0.01

func (r *rateFlag) String() string { return strconv.FormatFloat(float64(*r), 'g', -1, 64) }
func (r *rateFlag) Type() string   { return "rate" }

func (r *rateFlag) Set(text string) error {
	if number, ok := strings.CutSuffix(text, "%"); ok {
		text = number + "e-2"
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !(f > 0 && f < 1) {
		return errors.New("want a rate above 0 and below 1, such as 0.01 or 1%")
	}
	*r = rateFlag(f)
	return nil
}
