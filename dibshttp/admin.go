package dibshttp

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
	"github.com/dibs/dibs/names"
)

func (h *handler) reserve(c call) error   { return h.amend(c, dibs.Space.Reserve) }
func (h *handler) unreserve(c call) error { return h.amend(c, dibs.Space.Unreserve) }

func (h *handler) amend(c call, change func(dibs.Space, context.Context, dibs.ReserveRequest) (dibs.Reservation, error)) error {
	var b wire.Reserve
	space, err := h.read(&c, &b, &b.Place)
	if err := cmp.Or(err, required("name", b.Name)); err != nil {
		return err
	}
	return c.answer(change(space, c.ctx, dibs.ReserveRequest{Name: string(*b.Name), Actor: c.token.actor(), Note: string(b.Note)}))
}

// jobTimeout is how long the reply may take where the work grows with the names.
const jobTimeout = time.Hour

func (c *call) allowTimeForJob() {
	// A writer that cannot move its deadline loses only the reply: the job goes on.
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(jobTimeout))
}

func (h *handler) erase(c call) error {
	var place wire.Place
	space, err := h.read(&c, &place, &place)
	if err != nil {
		return err
	}
	c.allowTimeForJob()
	n, err := space.Erase(c.ctx)
	return c.answer(wire.Erased{Erased: n}, err)
}

func (h *handler) spaces(c call) error {
	all, err := h.registry.Spaces(c.ctx)
	visible := slices.DeleteFunc(all, func(s dibs.SpaceInfo) bool { return !c.token.covers(s.Name) })
	return c.answer(wire.Spaces{Spaces: wire.List(visible)}, err)
}

// readSpace decodes the request into body, which must name a space of the token's: here none does not mean "default".
func (c *call) readSpace(body any, space *wire.Text) error {
	if err := decode(c.r, body); err != nil {
		return err
	}
	if *space == "" {
		return missing("space")
	}
	return c.token.needSpace(string(*space))
}

func (h *handler) addSpace(c call) error {
	var b wire.AddSpace
	if err := c.readSpace(&b, &b.Space); err != nil {
		return err
	}
	rules, err := parseRules(cmp.Or(string(b.Rules), "default"))
	if err != nil {
		return wire.ErrInvalid.Because("“rules” must be a preset's name or the text of a rules file: %v.", err)
	}
	err = h.registry.AddSpace(c.ctx, string(b.Space), dibs.SpaceOptions{RuleSet: rules, Scoped: b.Scoped, Public: b.Public})
	return c.answer(dibs.SpaceInfo{Name: string(b.Space), Scoped: b.Scoped, Public: b.Public}, err)
}

// parseRules never takes text for a path: no request may make the service read one of its files.
func parseRules(text string) (*names.Rules, error) {
	if slices.Contains([]string{"default", "gmail", "unicode", "email"}, text) {
		return names.Load(text)
	}
	return names.Parse([]byte(text))
}

func (h *handler) setSpace(c call) error {
	var b wire.SetSpace
	err := c.readSpace(&b, &b.Space)
	if err := cmp.Or(err, required("public", b.Public)); err != nil {
		return err
	}
	if err := h.registry.SetPublic(c.ctx, string(b.Space), *b.Public); err != nil {
		return err
	}
	return c.answer(h.registry.In(string(b.Space), "").Info(c.ctx))
}

func (h *handler) dropSpace(c call) error {
	var b wire.DropSpace
	if err := c.readSpace(&b, &b.Space); err != nil {
		return err
	}
	c.allowTimeForJob()
	return c.answer(wire.OK, h.registry.DropSpace(c.ctx, string(b.Space)))
}

func (h *handler) tickets(c call) error {
	pending, err := h.registry.Tickets(c.ctx)
	return c.answer(wire.Tickets{Tickets: wire.List(pending)}, err)
}

func (h *handler) decideTicket(c call) error {
	var b wire.DecideTicket
	err := decode(c.r, &b)
	if err := cmp.Or(err, required("commit", b.Commit)); err != nil {
		return err
	}
	return c.answer(wire.OK, h.registry.DecideTicket(c.ctx, string(b.Ticket), *b.Commit))
}
