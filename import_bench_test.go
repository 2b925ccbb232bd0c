package dibs

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkImport is for profiles; bench/load has the comparison with the databases' own loaders.
func BenchmarkImport(b *testing.B) {
	const rows = 2_000_000
	var list, table strings.Builder
	table.WriteString("username,id\n")
	for i := range rows {
		name := fmt.Sprintf("%c%xname%d", 'a'+i%26, uint16(i*40503), i%9973)
		fmt.Fprintf(&list, "%s\n", name)
		fmt.Fprintf(&table, "%s,%d\n", name, i)
	}
	for kind, address := range stores {
		for shape, input := range map[string]string{"list": list.String(), "owners": table.String()} {
			b.Run(kind+"/"+shape, func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					n := openNode(b, Config{DB: address(b), NoFilter: true})
					b.StartTimer()
					n.load(input, ImportOptions{})
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/name")
			})
		}
	}
}
