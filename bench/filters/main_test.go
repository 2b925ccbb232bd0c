package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Every contender must find the keys that it holds, or run panics. Set
// BOOST_INCLUDE to the directory of Boost's headers to try its driver too.
func TestEveryRowIsPrinted(t *testing.T) {
	var words strings.Builder
	for i := range 26 * 26 * 26 {
		words.Write([]byte{'a' + byte(i%26), 'a' + byte(i/26%26), 'a' + byte(i/26/26), '\n'})
	}
	path, include := filepath.Join(t.TempDir(), "words"), os.Getenv("BOOST_INCLUDE")
	if err := os.WriteFile(path, []byte(words.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	// Neither size is just below a power of two, where the cuckoo peer is so full that it loses keys by chance.
	var out strings.Builder
	if err := run([]string{"-words", path, "-boost", include, "-sizes", "3e3,5e3", "-keys", "2000", "-rounds", "1"}, &out); err != nil {
		t.Fatal(err)
	}
	rows := []string{oursOne, oursBatch + ", against " + parquetGo, classicOne, "`Counting`: batch", "Rate 1e-6: " + oursBatch,
		staticBatch + ", against " + binaryFuse, cuckooOne + ", against " + cuckooPeer, "`Window`: one key"}
	if include != "" {
		rows = append(rows, boostBulk, floor)
	}
	for _, row := range rows {
		if !regexp.MustCompile(`\| ` + regexp.QuoteMeta(row) + ` \| [\d.]+ / [\d.]+ \| [\d.]+ / [\d.]+ \|`).MatchString(out.String()) {
			t.Errorf("no row %s in\n%s", row, &out)
		}
	}
}
