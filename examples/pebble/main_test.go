package main

import (
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
)

func TestFiltersSaveBlockReads(t *testing.T) {
	var out strings.Builder
	got, err := run(&out, t.TempDir(), workload{keys: 50_000, flushes: 4, lookups: 1000})
	if err != nil {
		t.Fatal(err)
	}
	none, theirs, ours := got[0], got[1], got[2]
	if ours.blocksRead > none.blocksRead/5 || none.filterBytes != 0 || ours.filterBytes == 0 || ours.filterBytes > theirs.filterBytes*8/10 {
		t.Errorf("\n%s", &out)
	}
}

func TestEveryStoredKeyIsFoundAfterReopening(t *testing.T) {
	dir, w := t.TempDir(), workload{keys: 20_000, flushes: 3}
	db, err := open(dir, policy(0.01))
	if err != nil {
		t.Fatal(err)
	}
	if err := w.fill(db); err != nil {
		t.Fatal(err)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	if db, err = open(dir, policy(0.001)); err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for i := range w.keys {
		_, closer, err := db.Get(key(2 * i))
		if err != nil {
			t.Fatalf("%s: %v", key(2*i), err)
		}
		closer.Close()
	}
	if db.Metrics().Filter.Hits == 0 {
		t.Error("no filter ever skipped a table")
	}
}

func TestWriterStartsAfreshAndUnknownBlocksSayMaybe(t *testing.T) {
	p := policy(1e-6)
	w := p.NewWriter(pebble.TableFilter)
	w.AddKey([]byte("first"))
	first := w.Finish(nil)
	w.AddKey([]byte("second"))
	second := w.Finish(nil)
	for _, c := range []struct {
		block []byte
		key   string
		want  bool
	}{
		{first, "first", true}, {first, "second", false},
		{second, "first", false}, {second, "second", true},
		{nil, "any", true}, {[]byte("not a filter"), "any", true},
	} {
		if got := p.MayContain(pebble.TableFilter, c.block, []byte(c.key)); got != c.want {
			t.Errorf("%s in a block of %d bytes: %v", c.key, len(c.block), got)
		}
	}
}
