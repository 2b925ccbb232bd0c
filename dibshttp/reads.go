package dibshttp

import (
	"cmp"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
)

func (h *handler) lookup(c call) error {
	space, err := h.in(&c, c.query.place())
	if err != nil {
		return err
	}
	record, err := space.Lookup(c.ctx, c.query[pName])
	return c.answer(wire.Found(record), err)
}

func (h *handler) resolve(c call) error {
	space, err := h.in(&c, c.query.place())
	if err != nil {
		return err
	}
	return c.answer(space.Resolve(c.ctx, c.query[pName]))
}

func (h *handler) history(c call) error {
	space, forbidden := h.in(&c, c.query.place())
	limit, invalid := c.query.number(pLimit, dibs.MaxPage)
	if err := cmp.Or(forbidden, invalid); err != nil {
		return err
	}
	page, err := space.History(c.ctx, dibs.HistoryRequest{Name: c.query[pName], After: c.query[pAfter], Limit: limit})
	page.Events = wire.List(page.Events)
	return c.answer(page, err)
}

func (h *handler) names(c call) error {
	space, forbidden := h.in(&c, c.query.place())
	limit, invalid := c.query.number(pLimit, dibs.MaxPage)
	if err := cmp.Or(forbidden, invalid); err != nil {
		return err
	}
	page, err := space.Names(c.ctx, dibs.NamesRequest{Owner: c.query[pOwner], After: c.query[pAfter], Limit: limit})
	page.Names = wire.List(page.Names)
	return c.answer(page, err)
}

func (h *handler) rules(c call) error {
	space, err := h.in(&c, c.query.place())
	if err != nil {
		return err
	}
	rules, err := space.Rules(c.ctx)
	if err != nil {
		return err
	}
	return c.answer(wire.Rules{TOML: string(rules.TOML())}, nil)
}

func (h *handler) spaceInfo(c call) error {
	space, err := h.in(&c, c.query.place())
	if err != nil {
		return err
	}
	return c.answer(space.Info(c.ctx))
}

func (h *handler) stats(c call) error { return c.answer(h.registry.Stats(c.ctx)) }

func (h *handler) ready(c call) error {
	if h.registry == nil {
		return errStarting
	}
	return c.answer(wire.OK, h.registry.Ready(c.ctx))
}
