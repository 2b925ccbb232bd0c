package mysql

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// Three things tell of other programs' work, at the cost of a few lookups by primary key.
//
// The view dibs_guard brackets a restore. It comes first among dibs's names, and for a view mysqldump first writes a
// stand-in, whose every column is 1, and writes the view itself after all tables.
//
// A marker row tells of a table that was emptied or replaced on its own. Its key is no stored key, and sorts after them,
// so that a dump has it last. The marker of dibs_names holds the token of the log's head.
//
// The canary tells that a restore has been. It is a FLOAT of eight digits, of which a dump keeps six.
//
// All are replicated as any data is, so neither a failover nor OPTIMIZE TABLE changes them.
const (
	marker = "x'ffffffff64696273'"
	canary = "16777215"
)

// Without a binary log, InnoDB shows a commit before it has flushed it, so a repeated claim could be confirmed from a
// row that a crash then loses. A writer therefore holds a named lock until its COMMIT has returned, and whoever finds its
// entry at the head waits for that lock.
const (
	flushLock  = "CONCAT('dibs entry ', IFNULL(h.token, 0))"
	awaitFlush = "IF(IS_FREE_LOCK(" + flushLock + "), 0, GET_LOCK(" + flushLock + ", 86400) - RELEASE_LOCK(" + flushLock + "))"
)

const (
	now = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000"

	// A state is one row, or none if dibs_meta is empty. A write keeps it in variables.
	stateColumns = `IFNULL(g.version, 1), IFNULL(g.stamp, 0), IFNULL(g.seal, 0), IFNULL(h.seq, 0), IFNULL(h.token, 0),
		IFNULL(h.epoch, 0), IFNULL(h.added, 0), IFNULL(h.removed, 0), IFNULL(h.pending, 0), IFNULL(h.log_bytes, 0),
		IFNULL(h.key_bytes, 0) + ` + awaitFlush + `, ` + now + `, IFNULL(n.seq, -1),
		(m.k IS NULL) + 2 * (s.name IS NULL) + 4 * IFNULL(g.canary <> ` + canary + `, 1), ` + watched
	stateVariables = `@version, @stamp, @seal, @seq, @token, @epoch, @added, @removed, @pending, @log_bytes,
		@key_bytes, @now, @marked, @unmarked, @settings`
	stateTables = ` FROM dibs_guard g LEFT JOIN dibs_log h ON h.seq = (SELECT MAX(seq) FROM dibs_log)
		LEFT JOIN dibs_names n ON n.k = ` + marker + `
		LEFT JOIN dibs_members m ON m.k = ` + marker + ` AND m.owner = '' AND m.tag = ''
		LEFT JOIN dibs_state s ON s.name = ` + marker + `
		LEFT JOIN dibs_state r ON r.name = '` + store.ReadersRecord + `'`

	// sealed is Meta.Sealed in terms of the variables.
	sealed = "@stamp = @seal AND @marked = @token AND @unmarked = 0"

	// The state is packed, so that it fits in a union with other rows, among which its first column tells it apart.
	stateKind       = -1
	selectState     = "SELECT -1, CONCAT_WS(' ', " + stateColumns + "), r.value"
	selectVariables = "SELECT -1, CONCAT_WS(' ', " + stateVariables + "), @readers"
	loadVariables   = "SELECT " + stateColumns + ", r.value INTO " + stateVariables + ", @readers" + stateTables
)

var errNoMeta = fmt.Errorf("%w: the table dibs_meta is empty: restore a backup, or run dibs init", store.ErrDamaged)

// meta unpacks a state.
func (c *conn) meta(v values) (store.Meta, error) {
	var (
		m                                   store.Meta
		version, keyBytes, marked, unmarked int64
	)
	rest := v.text(1)
	for _, field := range []*int64{
		&version, &m.Stamp, &m.Seal, &m.Head.Seq, &m.Head.Token, &m.Epoch, &m.Added, &m.Removed, &m.Pending, &m.LogBytes,
		&keyBytes, (*int64)(&m.Now), &marked, &unmarked,
	} {
		var (
			word string
			err  error
		)
		word, rest, _ = strings.Cut(rest, " ")
		if *field, err = strconv.ParseInt(word, 10, 64); err != nil || version == 0 {
			return store.Meta{}, errNoMeta
		}
	}
	switch {
	case rest != c.settings:
		return store.Meta{}, errChanged
	case version == 1: // MySQL never had that version
		return store.Meta{}, errRestoring
	case marked != m.Head.Token || unmarked != 0:
		sum := fnv.New64a()
		fmt.Fprint(sum, m.Stamp, m.Head.Token, marked, unmarked)
		m.Stamp = int64(sum.Sum64() >> 1)
	}
	m.Readers = bytes.Clone(v.bytes(2))
	return m, store.CheckVersion(int(version))
}

// markTables puts the markers back, for a head with this token.
func markTables(token int64) string {
	return bind(`REPLACE INTO dibs_names (k, owner, role, seq) VALUES (`+marker+`, '', 0, ?);
		REPLACE INTO dibs_members VALUES (`+marker+`, '', '', '', 0, 0);
		REPLACE INTO dibs_state VALUES (`+marker+`, '', 0)`, token)
}

func (v values) time(i int) ledger.Time { return ledger.Time(v.int(i)) }
