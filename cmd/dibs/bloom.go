package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func newBloomCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bloom",
		Short: "Size, build and query Bloom filter files",
		Long: `Size, build and query Bloom filter files.

Keys are read one a line, and "-" is standard input or output. A key is the line's
bytes without its LF or CRLF: spaces and case count, and an empty line is a key.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newBloomSizeCommand(), newBloomBuildCommand(), newBloomQueryCommand(),
		newBloomAddCommand(), newBloomRemoveCommand(), newBloomMergeCommand(), newBloomInfoCommand())
	return cmd
}

// A bloomCount is a flag that takes 1000000, 1_000_000 or 1e6.
type bloomCount uint64

func (c *bloomCount) String() string { return strconv.FormatUint(uint64(*c), 10) }
func (c *bloomCount) Type() string   { return "count" }

func (c *bloomCount) Set(text string) error {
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
	*c = bloomCount(n)
	return nil
}

// A bloomRate is a flag that takes 0.01 or 1%.
type bloomRate float64

const bloomDefaultRate = 0.01

func (r *bloomRate) String() string { return strconv.FormatFloat(float64(*r), 'g', -1, 64) }
func (r *bloomRate) Type() string   { return "rate" }

func (r *bloomRate) Set(text string) error {
	if number, ok := strings.CutSuffix(text, "%"); ok {
		text = number + "e-2"
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !(f > 0 && f < 1) {
		return errors.New("want a rate above 0 and below 1, such as 0.01 or 1%")
	}
	*r = bloomRate(f)
	return nil
}
