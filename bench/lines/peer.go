package main

import (
	"bufio"
	"errors"
	"os"

	"github.com/bits-and-blooms/bloom/v3"
)

// These are the programs that one would write without dibs. They are told the number of lines, buffer their output,
// allocate nothing for a line, and do not sync the filter to disk as dibs does.

func peerBuild(n uint, filterPath, keyPath string) error {
	filter := bloom.NewWithEstimates(n, 0.01)
	keys, err := os.Open(keyPath)
	if err != nil {
		return err
	}
	defer keys.Close()
	lines := bufio.NewScanner(keys)
	for lines.Scan() {
		filter.Add(lines.Bytes())
	}

	file, err := os.Create(filterPath)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	_, err = filter.WriteTo(w)
	return errors.Join(lines.Err(), err, w.Flush(), file.Close())
}

func peerQuery(filterPath, keyPath string) error {
	file, err := os.Open(filterPath)
	if err != nil {
		return err
	}
	defer file.Close()
	var filter bloom.BloomFilter
	if _, err := filter.ReadFrom(bufio.NewReader(file)); err != nil {
		return err
	}

	keys, err := os.Open(keyPath)
	if err != nil {
		return err
	}
	defer keys.Close()
	lines, w := bufio.NewScanner(keys), bufio.NewWriter(os.Stdout)
	for lines.Scan() {
		if filter.Test(lines.Bytes()) {
			_, _ = w.Write(lines.Bytes()) // Flush reports any error
			_ = w.WriteByte('\n')
		}
	}
	return errors.Join(lines.Err(), w.Flush())
}
