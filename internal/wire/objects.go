// Package wire has the JSON objects of the HTTP API. The handler and the client exchange them, and the command line
// prints them.
package wire

import (
	"time"

	"github.com/dibs/dibs"
)

// A Name is the state of one name, after a write or at a lookup.
type Name struct {
	Name       string        `json:"name"`
	Owner      string        `json:"owner"`
	State      dibs.State    `json:"state"`
	Changed    *bool         `json:"changed,omitempty"`
	Pending    bool          `json:"pending,omitempty"`
	Until      time.Time     `json:"until,omitzero"`
	FreeAt     *moment       `json:"free_at,omitempty"`
	Others     []dibs.Member `json:"others,omitempty"`
	MoreOthers bool          `json:"more_others,omitempty"`
}

// A moment is a time, or null for never.
type moment struct{ time.Time }

func (m moment) MarshalJSON() ([]byte, error) {
	if m.IsZero() {
		return []byte("null"), nil
	}
	return m.UTC().MarshalJSON()
}

func (m *moment) orZero() time.Time {
	if m == nil {
		return time.Time{}
	}
	return m.Time
}

// Acquired describes the outcome of a claim, a hold or a transfer.
func Acquired(o dibs.Outcome) Name {
	return Name{Name: o.Name, Owner: o.Owner, State: o.State, Changed: new(o.Changed), Pending: o.Pending, Until: o.Until.UTC()}
}

// Vacated describes the outcome of a release or a rename, with the time when the name given up is free.
func Vacated(o dibs.Outcome) Name {
	n := Acquired(o)
	n.FreeAt = &moment{o.FreeAt}
	return n
}

// Outcome undoes Acquired and Vacated.
func (n Name) Outcome() dibs.Outcome {
	return dibs.Outcome{
		Name: n.Name, Owner: n.Owner, State: n.State, Changed: n.Changed != nil && *n.Changed, Pending: n.Pending,
		Until: n.Until, FreeAt: n.FreeAt.orZero(),
	}
}

// Found describes the outcome of a lookup.
func Found(r dibs.Record) Name {
	n := Name{
		Name: r.Name, Owner: r.Owner, State: r.State, Pending: r.Pending, Until: r.Until.UTC(),
		Others: r.Others, MoreOthers: r.MoreOthers,
	}
	if r.State != dibs.Claimed {
		n.FreeAt = &moment{r.FreeAt}
	}
	return n
}

// Record undoes Found.
func (n Name) Record() dibs.Record {
	return dibs.Record{
		Name: n.Name, Owner: n.Owner, State: n.State, Pending: n.Pending, Until: n.Until, FreeAt: n.FreeAt.orZero(),
		Others: n.Others, MoreOthers: n.MoreOthers,
	}
}

// The objects that wrap one value.
type (
	// Checks answers a batch.
	Checks struct {
		Results []dibs.Result `json:"results"`
	}
	// Suggestions are free names.
	Suggestions struct {
		Suggestions []string `json:"suggestions"`
	}
	// Rules are a space's rules.
	Rules struct {
		TOML string `json:"toml"`
	}
	// Erased counts the names of an erased scope.
	Erased struct {
		Erased int64 `json:"erased"`
	}
	// Spaces lists spaces.
	Spaces struct {
		Spaces []dibs.SpaceInfo `json:"spaces"`
	}
	// Tickets lists pending tickets.
	Tickets struct {
		Tickets []dibs.PendingTicket `json:"tickets"`
	}
	// Status is a reply with nothing to tell.
	Status struct {
		Status string `json:"status"`
	}
)

// OK is the only Status.
var OK = Status{"ok"}

// List returns s such that JSON shows it as an array, never as null.
func List[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}
