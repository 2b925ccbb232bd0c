package names

import (
	"maps"
	"math/rand/v2"
	"slices"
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
		{"capitals", "Иван Мария Олег Петренко", []string{"unicode"}},
		{"greek", "Νίκος Σοφία ελένη γιώργος", []string{"unicode"}},
		{"arabic", "محمد علي فاطمة حسن", []string{"unicode"}},
		{"tamil", "முருகன் பாரதி லதா கார்த்திக்", []string{"unicode"}},
		{"thai", "สมชาย มาลี สุดา วิชัย", []string{"unicode"}},
		{"japanese", "山田 たろう ユーザー 佐藤", []string{"unicode"}},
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

// The words are strings of syllables, which share their first letters with the names as real words do.
func BenchmarkDeniedWords(b *testing.B) {
	random := rand.New(rand.NewPCG(5, 6))
	syllables := strings.Fields("sa ja ma ro che o wi al ne ri bin ka for li am ex an der ing st ly ter un pro")
	list := sampleNames("sam jane maria robin chen okafor williams alexander")
	words := map[string]bool{}
	for len(words) < 10_000 {
		var word strings.Builder
		for range 2 + random.IntN(3) {
			word.WriteString(syllables[random.IntN(len(syllables))])
		}
		words[strconv.Quote(word.String())] = true
	}
	r := parse(b, "deny_words = ["+strings.Join(slices.Collect(maps.Keys(words)), ",")+"]")
	list = slices.DeleteFunc(list, r.Reserves)
	dst := make([]byte, 0, 256)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i == len(list) {
			i = 0
		}
		if _, _, v := r.Check(dst, list[i]); v != nil {
			b.Fatal(v)
		}
	}
}

func BenchmarkEmail(b *testing.B) {
	r, list := load(b, "email"), sampleNames("sam jane maria robin chen okafor williams alexander")
	for i := range list {
		list[i] += []string{"@example.com", "@mail.example.org"}[i%2]
	}
	dst := make([]byte, 0, 256)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, _, v := r.Check(dst, list[i%benchNames]); v != nil {
			b.Fatal(v)
		}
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
