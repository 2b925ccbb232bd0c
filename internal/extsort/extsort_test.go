package extsort

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type record struct{ key, payload string }

func fill(t *testing.T, s *Sorter, records []record) {
	t.Helper()
	t.Cleanup(func() { s.Close() })
	for _, r := range records {
		if err := s.Add([]byte(r.key), []byte(r.payload)); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Sort(); err != nil {
		t.Fatal(err)
	}
}

func drain(s *Sorter) (records []record, err error) {
	for {
		key, payload, err := s.Next()
		if err != nil {
			return records, err
		}
		records = append(records, record{string(key), string(payload)})
	}
}

func checkSorts(t *testing.T, records []record, maxRecords int) {
	t.Helper()
	s := New(t.TempDir())
	s.maxRecords = maxRecords
	fill(t, s, records)
	got, err := drain(s)
	if _, _, again := s.Next(); !errors.Is(err, io.EOF) || !errors.Is(again, io.EOF) {
		t.Fatal(err, again)
	}
	want := slices.Clone(records)
	slices.SortStableFunc(want, func(a, b record) int { return strings.Compare(a.key, b.key) })
	if !slices.Equal(got, want) {
		t.Errorf("%d records in batches of %d come back as %d, or in the wrong order", len(want), maxRecords, len(got))
	}
}

func randomRecords(n int, prefix, alphabet string, maxLen int) []record {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	records := make([]record, n)
	for i := range records {
		key := []byte(prefix)
		for range random.IntN(maxLen + 1) {
			key = append(key, alphabet[random.IntN(len(alphabet))])
		}
		records[i] = record{string(key), strconv.Itoa(i)}
	}
	return records
}

func TestMatchesStableSort(t *testing.T) {
	for _, n := range []int{0, 1, 2, 33, 700, 701, 20_000} {
		for _, maxRecords := range []int{700, 9000, batchRecords} {
			checkSorts(t, randomRecords(n, "", "abcdefghijklmnopqrstuvwxyz0123456789", 12), maxRecords)
			checkSorts(t, randomRecords(n, "", "\x00\xff", 18), maxRecords)
			checkSorts(t, randomRecords(n, "", "\x00", 30), maxRecords)
			checkSorts(t, randomRecords(n, strings.Repeat("prefix", 9), "\x00\x01\x08a\x80", 6), maxRecords)
		}
	}
}

func TestLargestRecords(t *testing.T) {
	records := randomRecords(300, strings.Repeat("k", MaxLen-3), "ab", 3)
	for i := range records {
		records[i].payload += strings.Repeat("p", MaxLen-3)
	}
	checkSorts(t, append(records, record{}), batchRecords) // these fill a batch by their bytes
	if err := New("").Add(make([]byte, MaxLen+1), nil); err == nil {
		t.Error("a key past the limit was taken")
	}
}

func TestFileHasNoName(t *testing.T) {
	dir := t.TempDir()
	s := New(dir)
	s.maxRecords = 10
	fill(t, s, randomRecords(100, "", "ab", 5))
	if runtime.GOOS == "windows" {
		s.Close()
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the directory holds %v (%v)", left, err)
	}
}

func TestFailuresAreNotTheEnd(t *testing.T) {
	s := New(filepath.Join(t.TempDir(), "missing"))
	s.maxRecords = 1
	if first, second := s.Add(nil, nil), s.Add(nil, nil); first != nil || !errors.Is(second, os.ErrNotExist) || s.Sort() == nil {
		t.Errorf("without its directory: %v, then %v", first, second)
	}

	s = New(t.TempDir())
	s.maxRecords = 1
	if err := errors.Join(s.Add(nil, nil), s.Add(nil, nil), s.file.Close()); err != nil {
		t.Fatal(err)
	}
	if err := s.Sort(); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a failed write gives %v", err)
	}

	s = New(t.TempDir())
	s.maxRecords = 20_000
	fill(t, s, randomRecords(40_000, "", "ab", 20))
	if err := s.file.Truncate(10); err != nil {
		t.Fatal(err)
	}
	if _, err := drain(s); !errors.Is(err, errShortRun) {
		t.Errorf("a truncated file gives %v", err)
	}
}

func TestCallsOutOfOrder(t *testing.T) {
	s := New("")
	if _, _, err := s.Next(); !errors.Is(err, errUnsorted) {
		t.Error(err)
	}
	fill(t, s, nil)
	if err := s.Add(nil, nil); !errors.Is(err, errSorted) {
		t.Error(err)
	}
	s.Close()
	if _, _, err := s.Next(); !errors.Is(err, errClosed) {
		t.Error(err)
	}
}

// BenchmarkSort takes name-like keys of about 13 bytes after the prefix, with payloads of 20.
func BenchmarkSort(b *testing.B) {
	words := randomRecords(4096, "", "aaeeiioulnrstmdkbcghjpvy", 7)
	for _, c := range []struct {
		n      int
		prefix string
	}{{100_000, ""}, {2_000_000, ""}, {20_000_000, ""}, {20_000_000, "customer-account-number-"}} {
		b.Run(fmt.Sprintf("n=%d/prefix=%d", c.n, len(c.prefix)), func(b *testing.B) {
			key, payload := append(make([]byte, 0, 64), c.prefix...), make([]byte, 20)
			for b.Loop() {
				s, random := New(b.TempDir()), rand.NewPCG(1, 2)
				for range c.n {
					x := random.Uint64()
					key = append(append(append(key[:len(c.prefix)], words[x&4095].key...), 'a', '.'), words[x>>12&4095].key...)
					if err := s.Add(strconv.AppendUint(key, x>>24&8191, 10), payload); err != nil {
						b.Fatal(err)
					}
				}
				err := s.Sort()
				for err == nil {
					_, _, err = s.Next()
				}
				if s.Close(); !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.n), "ns/record")
		})
	}
}
