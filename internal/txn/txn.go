package txn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// entryOverhead is about what a log entry takes beside its keys.
const entryOverhead = 96

// Txn is one transaction. Rows and records are loaded, changed in memory, and written by Flush or at the end.
type Txn struct {
	Meta    store.Meta
	Catalog *catalog.Catalog

	ctx    context.Context
	db     *DB
	reader store.Reader // nil without the lock or a snapshot
	tx     store.Tx     // nil without the lock

	rows    map[string]*Change
	records map[string]*recordChange
	out     store.Changes
	entry   store.Append
	counts  Counts
	events  int64
}

// Change is a row as it is stored, and as it is to be. Either may not exist.
type Change struct {
	Old, New ledger.Row
	touched  bool
}

type recordChange struct {
	old     store.Record
	value   []byte
	changed bool
}

func (db *DB) newTxn(ctx context.Context) *Txn {
	return &Txn{
		Catalog: db.Catalog(), ctx: ctx, db: db,
		rows: map[string]*Change{}, records: map[string]*recordChange{}, counts: Counts{},
	}
}

// Reader gives the store's other reads, which do not see what was put since the last Flush. Within Try its error, once
// returned, has the callback run again under the lock.
func (t *Txn) Reader() (store.Reader, error) {
	if t.reader == nil {
		return nil, errNeedsLock
	}
	return t.reader, nil
}

// Prefetch reads rows and records together, so that later calls need no round trip.
func (t *Txn) Prefetch(keys, names []string) error {
	var newKeys, newNames []string
	for _, key := range keys {
		if t.rows[key] == nil {
			t.rows[key], newKeys = &Change{Old: ledger.Row{Key: key}, New: ledger.Row{Key: key}}, append(newKeys, key)
		}
	}
	for _, name := range names {
		if t.records[name] == nil {
			t.records[name], newNames = &recordChange{}, append(newNames, name)
		}
	}
	if len(newKeys)+len(newNames) == 0 {
		return nil
	}
	return t.fetch(newKeys, newNames)
}

func (t *Txn) fetch(keys, names []string) error {
	rows, records, err := t.read(keys, names)
	for _, row := range rows {
		*t.rows[row.Key] = Change{Old: row, New: row}
	}
	for _, r := range records {
		*t.records[r.Name] = recordChange{old: r, value: r.Value}
	}
	return err
}

func (t *Txn) read(keys, names []string) (rows []ledger.Row, records []store.Record, err error) {
	if t.reader == nil {
		t.Meta, rows, records, err = t.db.Read(t.ctx, keys, names)
		if err == nil && t.Meta.Epoch != t.Catalog.Epoch {
			err = errNeedsLock
		}
		return rows, records, err
	}
	for _, name := range names {
		found, err := t.reader.Records(store.Range{From: name, To: name + "\x00"}, 1)
		if err != nil {
			return nil, nil, err
		}
		records = append(records, found...)
	}
	if len(keys) > 0 {
		slices.Sort(keys)
		rows, err = t.reader.Get(keys)
	}
	return rows, records, err
}

// Row returns the row of a loaded key, as the transaction has left it so far.
func (t *Txn) Row(key string) ledger.Row { return t.rows[key].New }

// Put replaces the rows of loaded keys. They keep their tickets.
func (t *Txn) Put(rows ...ledger.Row) {
	for _, row := range rows {
		c := t.rows[row.Key]
		if !row.Exists() && c.New.Ticket != "" {
			row = ledger.Blank(row.Key)
		}
		row.Ticket = c.New.Ticket
		// Changes that undo each other still rest on the row, and leave events.
		c.touched = c.touched || c.Old.Exists() && !row.Equal(c.New)
		c.New = row
	}
}

// SetTicket keeps a loaded key for a ticket, or with the empty one lets it go.
func (t *Txn) SetTicket(key, ticket string) {
	c := t.rows[key]
	if !c.New.Exists() && ticket != "" {
		c.New = ledger.Blank(key)
	}
	c.New.Ticket = ticket
}

// Together makes a decision that rests on several loaded rows stand or fall with all of them: if any has changed, each
// is written, and so must still be as it was read. Only the lock can keep a row missing.
func (t *Txn) Together(keys []string) error {
	if !slices.ContainsFunc(keys, func(key string) bool { return !t.rows[key].Old.Equal(t.rows[key].New) }) {
		return nil
	}
	for _, key := range keys {
		c := t.rows[key]
		if t.reader == nil && !c.Old.Exists() && !c.New.Exists() {
			return errNeedsLock
		}
		c.touched = c.Old.Exists()
	}
	return nil
}

// Record returns a record's value, or nil.
func (t *Txn) Record(name string) ([]byte, error) {
	if err := t.Prefetch(nil, []string{name}); err != nil {
		return nil, err
	}
	return t.records[name].value, nil
}

// SetRecord replaces a record that was read. Nil deletes it.
func (t *Txn) SetRecord(name string, value []byte) {
	t.records[name].value, t.records[name].changed = value, true
}

// Replace stores a record, whatever it held.
func (t *Txn) Replace(name string, value []byte) error {
	_, err := t.Record(name)
	if err == nil {
		t.SetRecord(name, value)
	}
	return err
}

// Reset makes every node drop its memory.
func (t *Txn) Reset() { t.entry.Reset = true }

// DropRecords deletes records without reading them.
func (t *Txn) DropRecords(r ...store.Range) { t.out.DropRecords = append(t.out.DropRecords, r...) }

// JSON reads a record into v, and leaves v alone if there is none.
func (t *Txn) JSON(name string, v any) error {
	value, err := t.Record(name)
	if err != nil {
		return err
	}
	return Decode(name, value, v)
}

// SetJSON replaces a record that was read.
func (t *Txn) SetJSON(name string, v any) { t.SetRecord(name, Encode(v)) }

// Encode returns a record's value. The types that are stored cannot fail.
func Encode(v any) []byte {
	value, _ := json.Marshal(v)
	return value
}

// Decode is the inverse of Encode, and leaves v alone if there is no value.
func Decode(name string, value []byte, v any) error {
	if len(value) == 0 {
		return nil
	}
	if err := json.Unmarshal(value, v); err != nil {
		return fmt.Errorf("%w: its record %s: %w", store.ErrDamaged, name, err)
	}
	return nil
}

// SetCatalog stores a changed clone of the catalogue under a new epoch, which makes every node read it.
func (t *Txn) SetCatalog(c *catalog.Catalog) error {
	err := t.Replace(catalog.Record, c.Encode())
	t.Catalog, t.entry.NextEpoch = c.Clone(), store.NewToken()
	return err
}

// CountTickets changes the number of tickets whose writes wait.
func (t *Txn) CountTickets(delta int64) { t.entry.Delta.Pending += delta }

// Flush saves what was put, and forgets what was loaded.
func (t *Txn) Flush() error {
	for len(t.rows) > 0 { // saving may put rows of the next generation
		changes := make([]Change, 0, len(t.rows))
		for _, key := range slices.Sorted(maps.Keys(t.rows)) {
			changes = append(changes, *t.rows[key])
		}
		clear(t.rows)
		if err := t.Save(changes); err != nil {
			return err
		}
	}
	for name, r := range t.records {
		if r.changed && r.old.Value != nil {
			t.out.DeleteRecords = append(t.out.DeleteRecords, r.old)
		}
		if r.changed && r.value != nil {
			t.out.InsertRecords = append(t.out.InsertRecords, store.Record{Name: name, Value: r.value})
		}
	}
	clear(t.records)
	return t.send()
}

// Save queues changes to rows that are not loaded, for the next Flush. An Old that does not exist may be a guess: the
// unique constraint decides.
func (t *Txn) Save(changes []Change) error {
	t.out.Insert = slices.Grow(t.out.Insert, len(changes))
	var moving []Change
	for i := range changes {
		c := &changes[i]
		if !c.touched && c.Old.Equal(c.New) {
			continue
		}
		key := c.New.Key
		generation, _, _ := catalog.Split(key)
		t.entry.Keys = t.entry.Keys.Append(key)
		if c.Old.Exists() {
			t.out.Delete = append(t.out.Delete, c.Old)
		} else {
			t.entry.Delta.Added++
			t.counts[generation]++
		}
		if c.New.Exists() {
			t.out.Insert = append(t.out.Insert, c.New)
		} else {
			t.entry.Delta.Removed++
			t.counts[generation]--
		}
		t.saveMembers(c)
		if s := t.Catalog.SpaceOf(generation); s != nil && s.Next != nil {
			moving = append(moving, *c)
		}
	}
	return t.Carry(moving)
}

// Delete removes stored rows that are not loaded. One that a ticket keeps is only blanked.
func (t *Txn) Delete(rows []ledger.Row) error {
	changes := make([]Change, len(rows))
	for i, row := range rows {
		changes[i] = Change{Old: row, New: ledger.Row{Key: row.Key}}
		if row.Ticket != "" {
			changes[i].New = ledger.Blank(row.Key)
			changes[i].New.Ticket = row.Ticket
		}
	}
	return t.Save(changes)
}

// send hands the queued changes to the store, if the transaction has the lock.
func (t *Txn) send() error {
	if t.tx == nil {
		return nil
	}
	out := t.out
	t.out = store.Changes{}
	return t.tx.Apply(&out)
}

func (t *Txn) finish() *store.Append {
	e := &t.entry
	e.Token, e.Counts = store.NewToken(), t.counts.encode()
	e.Epoch, e.NextEpoch = t.Meta.Epoch, cmp.Or(e.NextEpoch, t.Meta.Epoch)
	e.Delta.LogBytes = int64(len(e.Keys)) + entryOverhead
	return e
}
