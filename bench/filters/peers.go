package main

import (
	"context"
	"fmt"
	"log"
	"slices"
)

// The rows that ratios refer to.
const (
	oursOne       = "`Filter`, one key"
	oursBatch     = "`Filter`, batch"
	classicOne    = "`Classic`, one key"
	bitsAndBlooms = "bits-and-blooms"
	parquetGo     = "parquet-go"
	boostBulk     = "Boost, bulk"
	boostHuge     = "Boost on huge pages, bulk"
	boostXXH3     = "Boost with XXH3, bulk"
	floor         = "floor: touch a ready hash's line"
)

var ratios = [][2]string{
	{oursOne, bitsAndBlooms},
	{oursOne, parquetGo},
	{oursBatch, parquetGo},
	{oursBatch, boostBulk},
	{oursBatch, boostHuge},
	{oursBatch, boostXXH3},
	{classicOne, bitsAndBlooms},
}

// printPeers prints the times of Filter and its peers, and then their ratios.
func (b *benchmark) printPeers() {
	var columns [][]result
	for _, size := range b.sizes {
		columns = append(columns, b.measurePeers(newWorkload(b.words.appendKey, size, maxHeld, b.timed)))
	}
	b.printComparison("add / lookup", b.sizes, columns, ratios)
}

// printComparison prints a column of times for each size, and then the ratios of some pairs of rows.
func (b *benchmark) printComparison(calls string, sizes []int, columns [][]result, ratios [][2]string) {
	b.header("ns a key, "+calls, sizes, "Bits a key", "Measured rate")
	for i, first := range columns[0] {
		cells := []string{first.name}
		for _, column := range columns {
			cells = append(cells, pair(column[i].add, column[i].has))
		}
		if first.name == floor {
			b.row(append(cells, "", "")...)
		} else {
			b.row(append(cells, fmt.Sprintf("%.1f", first.bitsPerKey), fmt.Sprintf("%.2f%%", 100*first.rate))...)
		}
	}

	b.header("Times faster, "+calls, sizes)
	for _, names := range ratios {
		ours := slices.IndexFunc(columns[0], func(r result) bool { return r.name == names[0] })
		peer := slices.IndexFunc(columns[0], func(r result) bool { return r.name == names[1] })
		if peer < 0 {
			continue
		}
		cells := []string{names[0] + ", against " + names[1]}
		for _, column := range columns {
			cells = append(cells, pair(column[peer].add/column[ours].add, column[peer].has/column[ours].has))
		}
		b.row(cells...)
	}
}

func (b *benchmark) measurePeers(w workload[string]) []result {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	contenders := slices.Concat(filterPair(w), classicPair(w), []contender{newBitsAndBlooms(w), newParquet(w)})
	for _, v := range b.variants {
		more, err := v.start(ctx, b.driver, w)
		if err != nil && v.variant == "xxh3" {
			log.Printf("leaving out %s: %v", v.bulk, err)
			continue
		}
		contenders = append(contenders, must(more, err)...)
	}
	return measure(w, b.rounds, contenders...)
}
