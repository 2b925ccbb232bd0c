package names

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/secure/precis"
)

const benchNames = 4096

// sampleNames vary in length, so that the branch predictor cannot learn them.
func sampleNames(words string) []string {
	random := rand.New(rand.NewPCG(3, 4))
	parts := strings.Fields(words)
	list := make([]string, benchNames)
	for i := range list {
		list[i] = parts[random.IntN(len(parts))] + []string{"", "."}[random.IntN(2)] + parts[random.IntN(len(parts))]
		if random.IntN(2) == 0 {
			list[i] += strconv.Itoa(random.IntN(2000))
		}
	}
	return list
}

func BenchmarkCheck(b *testing.B) {
	for _, c := range []struct {
		kind, words string
		presets     []string
	}{
		{"lower", "sam jane maria robin chen okafor williams alexander", presetList},
		{"mixed", "Sam Jane Maria Robin Chen Okafor Williams Alexander", presetList},
		{"latin", "zoë müller josé nguyễn søren çağrı", []string{"unicode"}},
		{"cyrillic", "иван мария олег петренко", []string{"unicode"}},
		{"hindi", "राहुल प्रिया लक्ष्मी देव", []string{"unicode"}},
		{"korean", "김 민준 서연 이지우", []string{"unicode"}},
	} {
		list := sampleNames(c.words)
		dst := make([]byte, 0, 256)
		for _, preset := range c.presets {
			r := load(b, preset)
			b.Run(c.kind+"/"+preset, func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if _, _, v := r.Check(dst, list[i%benchNames]); v != nil {
						b.Fatal(v)
					}
				}
			})
		}
		r := load(b, c.presets[0])
		b.Run(c.kind+"/key-only", func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, v := r.CheckKey(dst, list[i%benchNames]); v != nil {
					b.Fatal(v)
				}
			}
		})
		b.Run(c.kind+"/precis", func(b *testing.B) {
			b.ReportAllocs()
			src := make([]byte, 0, 256)
			for i := 0; b.Loop(); i++ {
				// precis lowers ASCII in place, so each call needs its own copy.
				if _, err := precis.UsernameCaseMapped.AppendCompareKey(dst, append(src, list[i%benchNames]...)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkCandidates(b *testing.B) {
	r := load(b, "default")
	const each = 20
	for b.Loop() {
		n := 0
		for range r.Candidates("maria") {
			if n++; n == each {
				break
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*each), "ns/candidate")
}
