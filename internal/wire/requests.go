package wire

import (
	"time"

	"github.com/dibs/dibs/names"
)

// A Place is the space and scope of a request.
type Place struct {
	Space Text `json:"space,omitempty"`
	Scope Text `json:"scope,omitempty"`
}

// The bodies of requests. A pointer tells a missing field from an empty one.
type (
	// Claim is the body of POST /v1/claim.
	Claim struct {
		Place
		Name   *Text `json:"name"`
		Owner  Text  `json:"owner"`
		HeldBy Text  `json:"held_by,omitempty"`
		Force  bool  `json:"force,omitempty"`
		Ticket Text  `json:"ticket,omitempty"`
		Note   Text  `json:"note,omitempty"`
	}
	// Hold is the body of POST /v1/hold.
	Hold struct {
		Place
		Name    *Text  `json:"name"`
		Owner   Text   `json:"owner"`
		Seconds *int64 `json:"seconds,omitempty"`
		Force   bool   `json:"force,omitempty"`
		Note    Text   `json:"note,omitempty"`
	}
	// Release is the body of POST /v1/release.
	Release struct {
		Place
		Name   *Text `json:"name"`
		Owner  Text  `json:"owner"`
		Force  bool  `json:"force,omitempty"`
		Ticket Text  `json:"ticket,omitempty"`
		Note   Text  `json:"note,omitempty"`
	}
	// Rename is the body of POST /v1/rename.
	Rename struct {
		Place
		From   *Text `json:"from"`
		To     *Text `json:"to"`
		Owner  Text  `json:"owner"`
		Force  bool  `json:"force,omitempty"`
		Ticket Text  `json:"ticket,omitempty"`
		Note   Text  `json:"note,omitempty"`
	}
	// Transfer is the body of POST /v1/transfer.
	Transfer struct {
		Place
		Name    *Text `json:"name"`
		Owner   Text  `json:"owner"`
		ToOwner Text  `json:"to_owner"`
		Ticket  Text  `json:"ticket,omitempty"`
		Note    Text  `json:"note,omitempty"`
	}
	// Forget is the body of POST /v1/forget.
	Forget struct {
		Place
		Owner  Text `json:"owner"`
		Ticket Text `json:"ticket,omitempty"`
		Note   Text `json:"note,omitempty"`
	}
	// Reserve is the body of POST /v1/reserve and /v1/unreserve.
	Reserve struct {
		Place
		Name *Text `json:"name"`
		Note Text  `json:"note,omitempty"`
	}
	// AddSpace is the body of POST /v1/spaces/add.
	AddSpace struct {
		Space  Text `json:"space"`
		Rules  Text `json:"rules,omitempty"` // a preset's name, or TOML
		Scoped bool `json:"scoped,omitempty"`
		Public bool `json:"public,omitempty"`
	}
	// SetSpace is the body of POST /v1/spaces/set.
	SetSpace struct {
		Space  Text  `json:"space"`
		Public *bool `json:"public"`
	}
	// DropSpace is the body of POST /v1/spaces/drop.
	DropSpace struct {
		Space Text `json:"space"`
	}
	// DecideTicket is the body of POST /v1/tickets/decide.
	DecideTicket struct {
		Ticket Text  `json:"ticket"`
		Commit *bool `json:"commit"`
	}
)

// HoldPeriod converts the seconds that a caller gave. The registry cannot judge them: it takes 0 for its default, and
// a huge number would overflow into any period at all.
func HoldPeriod(seconds int64) (time.Duration, error) {
	const least, most = int64(names.MinHold / time.Second), int64(names.MaxHold / time.Second)
	if seconds < least || seconds > most {
		return 0, ErrInvalid.Because("A hold lasts from %d to %d seconds.", least, most)
	}
	return time.Duration(seconds) * time.Second, nil
}
