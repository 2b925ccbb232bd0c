package bloom

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// SMHasher's verification value covers every length below 256, each with its own
// seed. It lists this one for wyhash 4.2 and 4.3.
func TestHashIsWyhash(t *testing.T) {
	var key, hashes []byte
	for i := range 256 {
		hashes = binary.LittleEndian.AppendUint64(hashes, hashKey(newHasher(uint64(256-i)), key))
		key = append(key, byte(i))
	}
	if got := uint32(hashKey(newHasher(0), hashes)); got != 0x9dae7dd3 {
		t.Errorf("verification value = %#x, want 0x9dae7dd3", got)
	}
}

func TestIntegerHashesAsItsBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		h, key := newHasher(r.Uint64()), r.Uint64()
		want := hashKey(h, binary.LittleEndian.AppendUint64(nil, key))
		if hashKey(h, key) != want || h.sumInteger(key) != want {
			t.Fatalf("%#x and its bytes hash differently", key)
		}
	}
}

func TestTheFormatPageHasTheRightVectors(t *testing.T) {
	page := string(made(os.ReadFile("../docs/bloom-format.md")))
	rows := regexp.MustCompile("(?m)^\\| (?:empty|`(.+)`(?: (\\d+) times)?) \\| `([0-9a-f]{16})` \\| `([0-9a-f]{16})` \\|").FindAllStringSubmatch(page, -1)
	if len(rows) < 10 {
		t.Fatalf("found %d vectors", len(rows))
	}
	for _, row := range rows {
		key := strings.Repeat(row[1], made(strconv.Atoi(cmp.Or(row[2], "1"))))
		if got := fmt.Sprintf("%016x %016x", hashKey(newHasher(0), key), hashKey(newHasher(42), key)); got != row[3]+" "+row[4] {
			t.Errorf("%q hashes to %s", key, got)
		}
	}
}
