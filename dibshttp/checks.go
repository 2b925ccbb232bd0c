package dibshttp

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
)

// defaultSuggestions is how many names GET /v1/suggest offers unless it is told.
const defaultSuggestions = 3

func (h *handler) check(c call) error {
	space, forbidden := h.in(&c, c.query.place())
	suggest, invalid := c.query.number(pSuggest, dibs.MaxSuggestions)
	if err := cmp.Or(forbidden, invalid); err != nil {
		return err
	}
	guest := c.token == nil
	if guest && c.query[pOwner] != "" {
		return wire.ErrUnauthorized.Because("A check on behalf of an owner needs the token.")
	}
	result, err := space.CheckWith(c.ctx, dibs.CheckRequest{
		Name: c.query[pName], Owner: c.query[pOwner], Suggest: suggest, PublicOnly: guest,
	})
	switch {
	case guest && errors.Is(err, dibs.ErrNoSpace):
		return wire.ErrUnauthorized // a guest does not learn which spaces exist
	case err != nil:
		return err
	}
	b := getBuffer()
	send(c.w, http.StatusOK, jsonType, append(wire.AppendCheck(b.AvailableBuffer(), &result), '\n'))
	putBuffer(b)
	return nil
}

// A slot of a batch knows whether the request filled it.
type slot struct {
	name   wire.Text
	filled bool
}

func (s *slot) UnmarshalJSON(raw []byte) error {
	s.filled = true
	return s.name.UnmarshalJSON(raw)
}

func (h *handler) checkBatch(c call) error {
	var body struct {
		wire.Place
		// An array drops what is past its end, where a slice would grow to many times the body's size.
		Names *[maxBatchNames + 1]slot `json:"names"`
	}
	space, err := h.read(&c, &body, &body.Place)
	if err != nil {
		return err
	}
	if body.Names == nil {
		return missing("names")
	}
	n := slices.Index(body.Names[:], slot{})
	if n < 0 {
		p := wire.ErrTooLarge.Because("A batch holds at most %d names.", maxBatchNames)
		p.Limit = maxBatchNames
		return p
	}
	names := make([]string, n)
	for i := range names {
		names[i] = string(body.Names[i].name)
	}
	results, err := space.CheckAll(c.ctx, names)
	if err != nil {
		return err
	}

	b := getBuffer()
	defer putBuffer(b)
	b.WriteString(`{"results":[`)
	for i := range results {
		if i > 0 {
			b.WriteByte(',')
		}
		b.Write(wire.AppendCheck(b.AvailableBuffer(), &results[i]))
	}
	b.WriteString("]}\n")
	send(c.w, http.StatusOK, jsonType, b.Bytes())
	return nil
}

func (h *handler) suggest(c call) error {
	space, forbidden := h.in(&c, c.query.place())
	n, invalid := c.query.number(pSuggest, dibs.MaxSuggestions)
	if err := cmp.Or(forbidden, invalid); err != nil {
		return err
	}
	if c.query[pSuggest] == "" {
		n = defaultSuggestions
	}
	free, err := space.Suggest(c.ctx, c.query[pName], n)
	return c.answer(wire.Suggestions{Suggestions: wire.List(free)}, err)
}
