package dibshttp

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
	"github.com/dibs/dibs/names"
)

// A Space is a [Client]'s counterpart of a [dibs.Space].
type Space struct {
	client *Client
	place  wire.Place
}

// query returns the space's parameters, with further keys and values. Of the empty ones, only a name is sent.
func (s Space) query(pairs ...string) url.Values {
	q := url.Values{}
	for pair := range slices.Chunk(append(pairs, "space", string(s.place.Space), "scope", string(s.place.Scope)), 2) {
		if pair[1] != "" || pair[0] == "name" {
			q.Set(pair[0], pair[1])
		}
	}
	return q
}

// Check is [dibs.Space.Check].
func (s Space) Check(ctx context.Context, name string) (dibs.Result, error) {
	return s.CheckWith(ctx, dibs.CheckRequest{Name: name})
}

// CheckWith is [dibs.Space.CheckWith]. PublicOnly costs a further request, and needs the right to read.
func (s Space) CheckWith(ctx context.Context, r dibs.CheckRequest) (dibs.Result, error) {
	if r.PublicOnly && s.client.token != "" {
		info, err := s.Info(ctx)
		if err == nil && !info.Public {
			err = dibs.ErrNoSpace
		}
		if err != nil {
			return dibs.Result{}, err
		}
	}
	result, err := get[dibs.Result](ctx, s.client, "/v1/check", s.query("name", r.Name, "owner", r.Owner, "suggest", strconv.Itoa(r.Suggest)))
	if err == nil {
		result.Input = r.Name // JSON cannot give back bytes that are not UTF-8
	}
	return result, err
}

// CheckAll is [dibs.Space.CheckAll].
func (s Space) CheckAll(ctx context.Context, names []string) ([]dibs.Result, error) {
	results := make([]dibs.Result, 0, len(names))
	for batch := range slices.Chunk(names, maxBatchNames) {
		body := struct {
			wire.Place
			Names []wire.Text `json:"names"`
		}{Place: s.place}
		for _, name := range batch {
			body.Names = append(body.Names, wire.Text(name))
		}
		var reply wire.Checks
		if err := s.client.attempt(ctx, request{path: "/v1/check", body: body}, &reply); err != nil {
			return nil, err
		}
		if len(reply.Results) != len(batch) {
			return nil, fmt.Errorf("the reply has %d results for %d names", len(reply.Results), len(batch))
		}
		results = append(results, reply.Results...)
	}
	for i, name := range names {
		results[i].Input = name
	}
	return results, nil
}

// Suggest is [dibs.Space.Suggest].
func (s Space) Suggest(ctx context.Context, name string, n int) ([]string, error) {
	reply, err := get[wire.Suggestions](ctx, s.client, "/v1/suggest", s.query("name", name, "suggest", strconv.Itoa(n)))
	return reply.Suggestions, err
}

// Lookup is [dibs.Space.Lookup].
func (s Space) Lookup(ctx context.Context, name string) (dibs.Record, error) {
	reply, err := get[wire.Name](ctx, s.client, "/v1/lookup", s.query("name", name))
	return reply.Record(), err
}

// Resolve is [dibs.Space.Resolve].
func (s Space) Resolve(ctx context.Context, name string) (dibs.Resolution, error) {
	return get[dibs.Resolution](ctx, s.client, "/v1/resolve", s.query("name", name))
}

// Names is [dibs.Space.Names].
func (s Space) Names(ctx context.Context, r dibs.NamesRequest) (dibs.NamesPage, error) {
	return get[dibs.NamesPage](ctx, s.client, "/v1/names", s.query("owner", r.Owner, "after", r.After, "limit", strconv.Itoa(r.Limit)))
}

// History is [dibs.Space.History].
func (s Space) History(ctx context.Context, r dibs.HistoryRequest) (dibs.HistoryPage, error) {
	return get[dibs.HistoryPage](ctx, s.client, "/v1/history", s.query("name", r.Name, "after", r.After, "limit", strconv.Itoa(r.Limit)))
}

// Rules is [dibs.Space.Rules].
func (s Space) Rules(ctx context.Context) (*names.Rules, error) {
	reply, err := get[wire.Rules](ctx, s.client, "/v1/rules", url.Values{"space": {string(s.place.Space)}})
	if err != nil {
		return nil, err
	}
	return names.Parse([]byte(reply.TOML))
}

// Info is [dibs.Space.Info].
func (s Space) Info(ctx context.Context) (dibs.SpaceInfo, error) {
	return get[dibs.SpaceInfo](ctx, s.client, "/v1/space", url.Values{"space": {string(s.place.Space)}})
}

func (s Space) change(ctx context.Context, path string, body any) (dibs.Outcome, error) {
	reply, err := write[wire.Name](ctx, s.client, request{path: path, body: body})
	return reply.Outcome(), err
}

// Claim is [dibs.Space.Claim].
func (s Space) Claim(ctx context.Context, r dibs.ClaimRequest) (dibs.Outcome, error) {
	return s.change(ctx, "/v1/claim", wire.Claim{
		Place: s.place, Name: new(wire.Text(r.Name)), Owner: wire.Text(r.Owner), HeldBy: wire.Text(r.HeldBy), Force: r.Force,
		Ticket: wire.Text(r.Ticket), Note: wire.Text(r.Note),
	})
}

// Hold is [dibs.Space.Hold]. The period is rounded up to whole seconds.
func (s Space) Hold(ctx context.Context, r dibs.HoldRequest) (dibs.Outcome, error) {
	body := wire.Hold{Place: s.place, Name: new(wire.Text(r.Name)), Owner: wire.Text(r.Owner), Force: r.Force, Note: wire.Text(r.Note)}
	if r.For != 0 {
		body.Seconds = new(int64(r.For / time.Second))
		if r.For > names.MinHold && r.For%time.Second != 0 {
			*body.Seconds++
		}
	}
	return s.change(ctx, "/v1/hold", body)
}

// Release is [dibs.Space.Release]. If a reply was lost and the repeat finds the name free, that is a success.
func (s Space) Release(ctx context.Context, r dibs.ReleaseRequest) (dibs.Outcome, error) {
	reply, err := write[wire.Name](ctx, s.client, request{path: "/v1/release", gone: dibs.ErrNotFound, body: wire.Release{
		Place: s.place, Name: new(wire.Text(r.Name)), Owner: wire.Text(r.Owner), Force: r.Force,
		Ticket: wire.Text(r.Ticket), Note: wire.Text(r.Note),
	}})
	if err == nil && reply.Changed == nil {
		return dibs.Outcome{Name: r.Name, Owner: r.Owner, State: dibs.Free}, nil
	}
	return reply.Outcome(), err
}

// Rename is [dibs.Space.Rename].
func (s Space) Rename(ctx context.Context, r dibs.RenameRequest) (dibs.Outcome, error) {
	return s.change(ctx, "/v1/rename", wire.Rename{
		Place: s.place, From: new(wire.Text(r.From)), To: new(wire.Text(r.To)), Owner: wire.Text(r.Owner), Force: r.Force,
		Ticket: wire.Text(r.Ticket), Note: wire.Text(r.Note),
	})
}

// Transfer is [dibs.Space.Transfer].
func (s Space) Transfer(ctx context.Context, r dibs.TransferRequest) (dibs.Outcome, error) {
	return s.change(ctx, "/v1/transfer", wire.Transfer{
		Place: s.place, Name: new(wire.Text(r.Name)), Owner: wire.Text(r.Owner), ToOwner: wire.Text(r.ToOwner),
		Ticket: wire.Text(r.Ticket), Note: wire.Text(r.Note),
	})
}

// Forget is [dibs.Space.Forget].
func (s Space) Forget(ctx context.Context, owner string) (released int, err error) {
	forgotten, err := s.ForgetWith(ctx, dibs.ForgetRequest{Owner: owner})
	return forgotten.Released, err
}

// ForgetWith is [dibs.Space.ForgetWith].
func (s Space) ForgetWith(ctx context.Context, r dibs.ForgetRequest) (dibs.Forgotten, error) {
	return write[dibs.Forgotten](ctx, s.client, request{path: "/v1/forget", body: wire.Forget{
		Place: s.place, Owner: wire.Text(r.Owner), Ticket: wire.Text(r.Ticket), Note: wire.Text(r.Note),
	}})
}

// Reserve is [dibs.Space.Reserve].
func (s Space) Reserve(ctx context.Context, r dibs.ReserveRequest) (dibs.Reservation, error) {
	return s.amend(ctx, "/v1/reserve", r)
}

// Unreserve is [dibs.Space.Unreserve].
func (s Space) Unreserve(ctx context.Context, r dibs.ReserveRequest) (dibs.Reservation, error) {
	return s.amend(ctx, "/v1/unreserve", r)
}

func (s Space) amend(ctx context.Context, path string, r dibs.ReserveRequest) (dibs.Reservation, error) {
	body := wire.Reserve{Place: s.place, Name: new(wire.Text(r.Name)), Note: wire.Text(r.Note)}
	return write[dibs.Reservation](ctx, s.client, request{path: path, body: body})
}

// Erase is [dibs.Space.Erase].
func (s Space) Erase(ctx context.Context) (erased int64, err error) {
	reply, err := write[wire.Erased](ctx, s.client, request{path: "/v1/erase", body: s.place, job: true})
	return reply.Erased, err
}
