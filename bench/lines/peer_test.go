package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/bloom"
)

// This checks the inputs and the peer, and with them our copy of its scheme and format on more keys than a fixture holds.
func TestPeerWritesWhatOurSchemeWrites(t *testing.T) {
	const n = 50_000
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	names := rig.Names{"a", "fifteen_letters", "Jürgen", strings.Repeat("long", 15), "robin"}
	present, err := writeInputs(names, n, at("keys"), at("asked"))
	check(err)
	if present < n*48/100 || present > n*52/100 {
		t.Errorf("%d of %d asked lines are present", present, n)
	}
	check(peerBuild(n, at("peer"), at("keys")))
	theirs, err := os.ReadFile(at("peer"))
	check(err)

	keys, err := os.ReadFile(at("keys"))
	check(err)
	filter, err := bloom.NewClassic[[]byte](n, 0.01, bloom.WithScheme(bloom.SchemeBitsAndBlooms))
	check(err)
	filter.AddAll(bytes.Fields(keys))
	var ours bytes.Buffer
	_, err = filter.WriteBitsAndBlooms(&ours)
	check(err)
	if !bytes.Equal(ours.Bytes(), theirs) {
		t.Error("the files differ")
	}
}
