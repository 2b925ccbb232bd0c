package dibshttp

import (
	"cmp"
	"net/http"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
)

// read decodes the request into body, and returns the space of the body's place.
func (h *handler) read(c *call, body any, place *wire.Place) (dibs.Space, error) {
	if err := decode(c.r, body); err != nil {
		return dibs.Space{}, err
	}
	return h.in(c, *place)
}

func required[T any](field string, value *T) error {
	if value == nil {
		return missing(field)
	}
	return nil
}

// allowWrite checks the right for a write that may be forced.
func (c *call) allowWrite(force bool) error {
	switch {
	case c.token == nil && force:
		return wire.ErrUnauthorized
	case c.token == nil: // the demo's page
		return nil
	case force:
		return c.token.need(canAdmin)
	}
	return c.token.need(canWrite)
}

func (c *call) acquired(outcome dibs.Outcome, err error) error {
	if err == nil && outcome.Changed {
		return reply(c.w, http.StatusCreated, jsonType, wire.Acquired(outcome))
	}
	return c.answer(wire.Acquired(outcome), err)
}

func (h *handler) claim(c call) error {
	var b wire.Claim
	space, err := h.read(&c, &b, &b.Place)
	if err := cmp.Or(err, c.allowWrite(b.Force), required("name", b.Name)); err != nil {
		return err
	}
	if c.token == nil && b != (wire.Claim{Name: b.Name, Owner: b.Owner}) {
		return wire.ErrUnauthorized.Because("Any field but “name” and “owner” needs the token.")
	}
	return c.acquired(space.Claim(c.ctx, dibs.ClaimRequest{
		Name: string(*b.Name), Owner: string(b.Owner), HeldBy: string(b.HeldBy), Force: b.Force,
		Ticket: string(b.Ticket), Actor: c.token.actor(), Note: string(b.Note),
	}))
}

func (h *handler) hold(c call) error {
	var b wire.Hold
	space, err := h.read(&c, &b, &b.Place)
	if err := cmp.Or(err, c.allowWrite(b.Force), required("name", b.Name)); err != nil {
		return err
	}
	request := dibs.HoldRequest{
		Name: string(*b.Name), Owner: string(b.Owner), Force: b.Force, Actor: c.token.actor(), Note: string(b.Note),
	}
	if b.Seconds != nil {
		if request.For, err = wire.HoldPeriod(*b.Seconds); err != nil {
			return err
		}
	}
	return c.acquired(space.Hold(c.ctx, request))
}

func (h *handler) release(c call) error {
	var b wire.Release
	space, err := h.read(&c, &b, &b.Place)
	if err := cmp.Or(err, c.allowWrite(b.Force), required("name", b.Name)); err != nil {
		return err
	}
	outcome, err := space.Release(c.ctx, dibs.ReleaseRequest{
		Name: string(*b.Name), Owner: string(b.Owner), Force: b.Force,
		Ticket: string(b.Ticket), Actor: c.token.actor(), Note: string(b.Note),
	})
	return c.answer(wire.Vacated(outcome), err)
}

func (h *handler) rename(c call) error {
	var b wire.Rename
	space, err := h.read(&c, &b, &b.Place)
	if err := cmp.Or(err, c.allowWrite(b.Force), required("from", b.From), required("to", b.To)); err != nil {
		return err
	}
	outcome, err := space.Rename(c.ctx, dibs.RenameRequest{
		From: string(*b.From), To: string(*b.To), Owner: string(b.Owner), Force: b.Force,
		Ticket: string(b.Ticket), Actor: c.token.actor(), Note: string(b.Note),
	})
	return c.answer(wire.Vacated(outcome), err)
}

func (h *handler) transfer(c call) error {
	var b wire.Transfer
	space, err := h.read(&c, &b, &b.Place)
	if err := cmp.Or(err, required("name", b.Name)); err != nil {
		return err
	}
	outcome, err := space.Transfer(c.ctx, dibs.TransferRequest{
		Name: string(*b.Name), Owner: string(b.Owner), ToOwner: string(b.ToOwner),
		Ticket: string(b.Ticket), Actor: c.token.actor(), Note: string(b.Note),
	})
	return c.answer(wire.Acquired(outcome), err)
}

func (h *handler) forget(c call) error {
	var b wire.Forget
	space, err := h.read(&c, &b, &b.Place)
	if err != nil {
		return err
	}
	return c.answer(space.ForgetWith(c.ctx, dibs.ForgetRequest{
		Owner: string(b.Owner), Ticket: string(b.Ticket), Actor: c.token.actor(), Note: string(b.Note),
	}))
}
