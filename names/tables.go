package names

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"
)

//go:embed tables/confusables.txt
var confusablesFile string

// lookalikeDigest identifies what lookalike gives for all characters. A test derives it.
const lookalikeDigest = "75ffcb6caf52"

var confusables = sync.OnceValue(func() map[rune]string {
	rows := readTable(confusablesFile)
	table := make(map[rune]string, len(rows))
	for _, row := range rows {
		table[row[0]] = string(row[1:])
	}
	return table
})

//go:embed tables/recommended.txt
var recommendedFile string

var recommended = sync.OnceValue(func() (s spans) {
	for _, row := range readTable(recommendedFile) {
		s = append(s, [2]rune(row))
	}
	return s
})

// readTable reads lines of code points in hexadecimal.
func readTable(file string) (rows [][]rune) {
	for line := range strings.Lines(file) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var row []rune
		for field := range strings.FieldsSeq(line) {
			c, err := strconv.ParseInt(field, 16, 32)
			if err != nil {
				panic("names: an embedded table is damaged: " + err.Error())
			}
			row = append(row, rune(c))
		}
		rows = append(rows, row)
	}
	return rows
}
