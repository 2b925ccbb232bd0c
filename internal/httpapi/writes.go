package httpapi

import (
	"net/http"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/names"
)

// A write is the body that claim, hold and release have in common.
type write struct {
	Name  *text `json:"name"`
	Owner text  `json:"owner"`
	Force bool  `json:"force"`
}

// read decodes the request into body, which is w or embeds it.
func (w *write) read(r *http.Request, body any) error {
	if err := decode(r, body); err != nil {
		return err
	}
	if w.Name == nil {
		return missing("name")
	}
	return nil
}

func (a *API) claim(w http.ResponseWriter, r *http.Request, hasToken bool) error {
	var body struct {
		write
		HeldBy text `json:"held_by"`
	}
	if err := body.read(r, &body); err != nil {
		return err
	}
	if !hasToken && (body.Force || body.HeldBy != "") {
		return errUnauthorized.because("“force” and “held_by” need the token.")
	}
	outcome, err := a.registry.Claim(r.Context(), dibs.ClaimRequest{
		Name: string(*body.Name), Owner: string(body.Owner), HeldBy: string(body.HeldBy), Force: body.Force,
	})
	if err != nil {
		return err
	}
	return replyAcquired(w, outcome)
}

func (a *API) hold(w http.ResponseWriter, r *http.Request, _ bool) error {
	var body struct {
		write
		Seconds *int64 `json:"seconds"`
	}
	if err := body.read(r, &body); err != nil {
		return err
	}
	request := dibs.HoldRequest{Name: string(*body.Name), Owner: string(body.Owner), Force: body.Force}
	if s := body.Seconds; s != nil {
		var err error
		if request.For, err = HoldPeriod(*s); err != nil {
			return err
		}
	}
	outcome, err := a.registry.Hold(r.Context(), request)
	if err != nil {
		return err
	}
	return replyAcquired(w, outcome)
}

// HoldPeriod converts the seconds that a caller gave. The registry cannot judge them: it takes 0 for its default, and
// a huge number would overflow into any period at all.
func HoldPeriod(seconds int64) (time.Duration, error) {
	const least, most = int64(names.MinHold / time.Second), int64(names.MaxHold / time.Second)
	if seconds < least || seconds > most {
		return 0, errInvalid.because("A hold lasts from %d to %d seconds.", least, most)
	}
	return time.Duration(seconds) * time.Second, nil
}

func replyAcquired(w http.ResponseWriter, outcome dibs.Outcome) error {
	status := http.StatusOK
	if outcome.Changed {
		status = http.StatusCreated
	}
	return reply(w, status, jsonType, Acquired(outcome))
}

func (a *API) release(w http.ResponseWriter, r *http.Request, _ bool) error {
	var body write
	if err := body.read(r, &body); err != nil {
		return err
	}
	outcome, err := a.registry.Release(r.Context(), dibs.ReleaseRequest{
		Name: string(*body.Name), Owner: string(body.Owner), Force: body.Force,
	})
	if err != nil {
		return err
	}
	return replyOK(w, Vacated(outcome))
}

func (a *API) rename(w http.ResponseWriter, r *http.Request, _ bool) error {
	var body struct {
		From  *text `json:"from"`
		To    *text `json:"to"`
		Owner text  `json:"owner"`
		Force bool  `json:"force"`
	}
	switch err := decode(r, &body); {
	case err != nil:
		return err
	case body.From == nil:
		return missing("from")
	case body.To == nil:
		return missing("to")
	}
	outcome, err := a.registry.Rename(r.Context(), dibs.RenameRequest{
		From: string(*body.From), To: string(*body.To), Owner: string(body.Owner), Force: body.Force,
	})
	if err != nil {
		return err
	}
	return replyOK(w, Vacated(outcome))
}

func (a *API) forget(w http.ResponseWriter, r *http.Request, _ bool) error {
	var body struct {
		Owner text `json:"owner"`
	}
	if err := decode(r, &body); err != nil {
		return err
	}
	released, err := a.registry.Forget(r.Context(), string(body.Owner))
	if err != nil {
		return err
	}
	return replyOK(w, Forgotten{released})
}
