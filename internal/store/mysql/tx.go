package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dibs/dibs/internal/store"
)

// begin takes the write lock, and then reads the state that the last writer left. If there is none, @version says so.
const begin = "BEGIN; SET @version = (SELECT 0 FROM dibs_meta WHERE id = 1 FOR UPDATE); EXECUTE load_variables"

// maxSend bounds the statements that wait to be sent, in bytes.
const maxSend = 16 << 20

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, fn func(store.Tx) error) (meta store.Meta, err error) {
	for tries := 0; ; tries++ {
		again := false
		err = s.pool.use(ctx, func(c *conn) (err error) {
			t := newTx(ctx, c)
			if meta, err = t.run(fn); err == nil {
				return nil
			}
			// After these, it is certain that nothing was committed.
			again = number(t.err) == deadlock || errors.Is(t.err, errChanged) || lost(t.err) && !t.committing
			return err
		})
		if !again || tries == maxConns {
			return meta, err
		}
	}
}

// tx gathers statements, and sends them when something is read, when a packet is full, and at the end.
type tx struct {
	reader
	ctx  context.Context
	conn *conn

	unsent     []byte
	sent       bool
	hasMeta    bool
	appended   *store.Append
	records    bool // some were changed
	committing bool
	err        error // the first failure, which dooms the transaction
}

func newTx(ctx context.Context, c *conn) *tx {
	t := &tx{ctx: ctx, conn: c, unsent: make([]byte, 0, 2048)}
	t.query = t.read
	if !c.hasWritten {
		t.add(bind("SET @text = ?; PREPARE load_variables FROM @text", loadVariables))
	}
	t.add(begin)
	return t
}

func (t *tx) run(fn func(store.Tx) error) (meta store.Meta, err error) {
	if err = fn(t); err == nil {
		meta, err = t.commit()
	}
	if err != nil && t.sent {
		t.rollback()
		if errors.Is(err, store.ErrConflict) && t.err != nil {
			err = t.err
		}
	}
	return meta, err
}

// usable is the condition under which conn.meta gives no error.
func (t *tx) usable() string {
	return bind("@version = ? AND @settings = ?", store.SchemaVersion, t.conn.settings)
}

func (t *tx) commit() (store.Meta, error) {
	if t.appended == nil {
		t.add(require(t.usable()))
	}
	if t.records {
		t.add(bind("SELECT (SELECT value FROM dibs_state WHERE name = ?) INTO @readers", store.ReadersRecord))
	}
	if t.appended == nil || t.conn.binaryLog {
		t.add(selectVariables + ";COMMIT")
	} else {
		t.add(bind(selectVariables+", GET_LOCK('dibs entry ?', 0); COMMIT; DO RELEASE_ALL_LOCKS()", t.appended.Token))
	}
	if t.err != nil {
		return store.Meta{}, t.err
	}
	t.committing = true
	meta, err := t.conn.withMeta(t.ctx, t.take(), nil)
	if err != nil {
		return store.Meta{}, t.fail(err)
	}
	t.conn.hasWritten = true
	if a := t.appended; a != nil {
		meta.Head, meta.Epoch = store.Cursor{Seq: meta.Head.Seq + 1, Token: a.Token}, a.NextEpoch
		meta.Added += a.Delta.Added
		meta.Removed += a.Delta.Removed
		meta.Pending += a.Delta.Pending
		meta.LogBytes += a.Delta.LogBytes
	}
	return meta, nil
}

// rollback also finds out whether a condition failed for more than a lost race.
func (t *tx) rollback() {
	if !unmet(t.err) {
		t.conn.tidy(t.ctx, "ROLLBACK; DO RELEASE_ALL_LOCKS()")
		return
	}
	if _, err := t.conn.withMeta(t.ctx, "ROLLBACK;"+selectVariables, nil); err != nil {
		t.conn.broken, t.err = true, err
	}
}

// fail notes the first error, in the contract's terms, and returns it.
func (t *tx) fail(err error) error {
	if err == nil || t.err != nil {
		return t.err
	}
	switch {
	case number(err) == duplicateKey, unmet(err):
		t.err = &refusal{store.ErrConflict, err}
	case number(err) == lockTimeout:
		t.err = &refusal{store.ErrLocked, err}
	default:
		t.err = err
	}
	return t.err
}

// refusal is one of the contract's errors. The server's text, which may quote a key, stays out of its own.
type refusal struct{ kind, cause error }

func (r *refusal) Error() string   { return r.kind.Error() }
func (r *refusal) Unwrap() []error { return []error{r.kind, r.cause} }

// take hands over the statements that wait.
func (t *tx) take() string {
	statements := string(t.unsent)
	t.unsent, t.sent = t.unsent[:0], true
	return statements
}

// add queues statements, which must fit in a packet.
func (t *tx) add(statements string) {
	if t.err == nil && len(t.unsent)+len(statements) > min(t.conn.packet, maxSend)-16 {
		_ = t.fail(t.conn.exec(t.ctx, t.take()))
	}
	if t.err != nil {
		return
	}
	if len(t.unsent) > 0 {
		t.unsent = append(t.unsent, ';')
	}
	t.unsent = append(t.unsent, statements...)
}

// pieceSize is the most of a value that one statement carries.
const pieceSize = minPacket / 3

// fits reports whether the server can hold a value of this size, and send it back in a row.
func (t *tx) fits(size int) bool { return size <= t.conn.packet-1024 }

// value returns an expression for bytes of any size, which may use the variable until the next statement has run.
func (t *tx) value(variable code, value []byte) code {
	if !t.fits(len(value)) {
		_ = t.fail(fmt.Errorf("a value of %d bytes needs a max_allowed_packet above the server's %d", len(value), t.conn.packet))
	}
	if len(value) <= pieceSize/2 {
		return code(appendText(nil, string(value)))
	}
	before := code("''")
	for piece := range slices.Chunk(value, pieceSize) {
		t.add(bind("SET ? = CONCAT(?, ?)", variable, before, string(piece)))
		before = variable
	}
	return variable
}

// read sends a query behind the statements that wait. The first also fetches the Meta.
func (t *tx) read(query string, fn func(values) error) error {
	if !t.hasMeta {
		t.add(selectVariables)
	}
	t.add(query)
	if t.err != nil {
		return t.err
	}
	var fnErr error
	err := t.conn.query(t.ctx, t.take(), func(v values) (err error) {
		if !t.hasMeta {
			t.hasMeta = true
			t.meta, err = t.conn.meta(v)
			return err
		}
		fnErr = fn(v)
		return fnErr
	})
	if fnErr != nil {
		return fnErr
	}
	return t.fail(err)
}

func (t *tx) Meta() (store.Meta, error) {
	if !t.hasMeta {
		_ = t.read("DO 0", nil) // which leaves its error in t.err
	}
	return t.meta, t.err
}
