package txn

import (
	"slices"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/store"
)

// Detail is what an event says beside its owners.
type Detail struct {
	Op     string `json:"op"`
	Name   string `json:"name,omitempty"`
	From   string `json:"from,omitempty"` // of a rename, under the new name
	To     string `json:"to,omitempty"`   // of a rename, under the old name
	Actor  string `json:"actor,omitempty"`
	Note   string `json:"note,omitempty"`
	Forced bool   `json:"forced,omitempty"`
}

// DetailOf reads an event's.
func DetailOf(e store.Event) (d Detail, err error) {
	err = Decode("of history", []byte(e.Detail), &d)
	return d, err
}

// Happened adds an event to the history of a key, if its space keeps one.
func (t *Txn) Happened(key, owner, former string, d Detail) {
	generation, _, _ := catalog.Split(key)
	if s := t.Catalog.SpaceOf(generation); s == nil || s.Rules.History() == 0 {
		return
	}
	// A key's next transaction reads a later head, so its events have higher numbers.
	t.events++
	t.AddEvents(store.Event{
		Key: key, At: t.Meta.Now, ID: t.Meta.Head.Seq<<20 + t.events, Generation: generation,
		Owner: owner, Former: former, Detail: string(Encode(d)),
	})
}

// AddEvents stores events as they are.
func (t *Txn) AddEvents(events ...store.Event) {
	t.out.InsertEvents = append(t.out.InsertEvents, events...)
}

// DeleteEvents removes stored events.
func (t *Txn) DeleteEvents(events ...store.Event) {
	t.out.DeleteEvents = append(t.out.DeleteEvents, events...)
}

// EraseOwner takes an owner, with the spellings and notes, out of up to limit events in r, but for those to spare. It
// reports whether there may be more.
func (t *Txn) EraseOwner(owner string, r store.Range, limit int, spare func(store.Event) bool) (more bool, err error) {
	reader, err := t.Reader()
	if err != nil {
		return false, err
	}
	if err := t.send(); err != nil {
		return false, err
	}
	events, err := reader.EventsOf(owner, r, limit)
	if err != nil {
		return false, err
	}
	more, events = len(events) == limit, slices.DeleteFunc(events, spare)
	t.DeleteEvents(events...)
	for _, e := range events {
		d, err := DetailOf(e)
		if err != nil {
			return false, err
		}
		if e.Former == owner {
			e.Former = ""
		}
		if e.Owner == owner {
			e.Owner, d.Name, d.From, d.To = "", "", "", ""
		}
		d.Note = ""
		e.Detail = string(Encode(d))
		t.AddEvents(e)
	}
	return more, nil
}
