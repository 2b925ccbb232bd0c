package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dibs/dibs"
)

// A Problem is an error as RFC 9457 writes it. Programs go by Reason, which is stable; Detail is for people.
type Problem struct {
	Type      string `json:"type"`
	Title     string `json:"title"`
	Status    int    `json:"status"`
	Reason    string `json:"reason"`
	Detail    string `json:"detail"`
	Limit     int    `json:"limit,omitempty"`
	Character string `json:"character,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// because returns a copy of p with another detail.
func (p *Problem) because(format string, args ...any) *Problem {
	return problem(p.Status, p.Reason, fmt.Sprintf(format, args...))
}

func problem(status int, reason, detail string) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Reason: reason, Detail: detail}
}

// Every problem but a broken rule, which is a 422 with the rule's own reason.
var (
	errInvalid      = problem(http.StatusBadRequest, "invalid_request", "The request is not valid.")
	errUnauthorized = problem(http.StatusUnauthorized, "unauthorized", "Send the token, as “Authorization: Bearer TOKEN”.")
	errNotFound     = problem(http.StatusNotFound, "not_found", "Nobody has that name.")
	errNoEndpoint   = problem(http.StatusNotFound, "no_endpoint", "There is no such endpoint. /openapi.json lists them.")
	errMethod       = problem(http.StatusMethodNotAllowed, "method_not_allowed", "This endpoint takes another method.")
	errSlow         = problem(http.StatusRequestTimeout, "too_slow", "The request did not arrive in time.")
	errTaken        = problem(http.StatusConflict, string(dibs.Taken), "That name is taken.")
	errNotOwner     = problem(http.StatusConflict, "not_owner", "That name is somebody else's.")
	errAttached     = problem(http.StatusConflict, "attached", "That name comes from the attached table. Change it there.")
	errTooLarge     = problem(http.StatusRequestEntityTooLarge, "too_large", "The request is too large.")
	errRateLimited  = problem(http.StatusTooManyRequests, "rate_limited", "Too many checks. Wait a moment, or send the token.")
	errInternal     = problem(http.StatusInternalServerError, "internal", "The service failed. Its log has the cause.")
	errOverloaded   = problem(http.StatusServiceUnavailable, "overloaded", "The service is too busy. Nothing was changed.")
	errUnavailable  = problem(http.StatusServiceUnavailable, "unavailable",
		"The answer cannot be known right now; the service's log has the cause. A write may have happened: repeat it.")
)

var registryProblems = []struct {
	cause   error
	problem *Problem
}{
	{dibs.ErrUnavailable, errUnavailable},
	{context.Canceled, errUnavailable},
	{context.DeadlineExceeded, errUnavailable},
	{dibs.ErrAttached, errAttached},
	{dibs.ErrTaken, errTaken},
	{dibs.ErrNotOwner, errNotOwner},
	{dibs.ErrNotFound, errNotFound},
}

// ProblemOf returns what the API replies for an error of a [dibs.Registry]. The caller must not change it.
func ProblemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	for _, known := range registryProblems {
		if errors.Is(err, known.cause) {
			return known.problem
		}
	}
	if rule, ok := errors.AsType[*dibs.RuleError](err); ok {
		p := problem(http.StatusUnprocessableEntity, string(rule.Reason), rule.Message)
		p.Limit, p.Character = rule.Limit, rule.Character
		return p
	}
	if errors.Is(err, dibs.ErrInvalid) { // its text names the cause
		return errInvalid.because("%v", err)
	}
	return errInternal
}

// fail replies with the problem for err. The cause of a failure on our side goes to the log alone: it may describe the
// database.
func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := ProblemOf(err)
	a.metrics.problems.WithLabelValues(p.Reason).Inc()
	if p.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		a.failureLog.Do(func() { a.log.Error("requests are failing", "path", r.URL.Path, "reason", p.Reason, "error", err) })
	}
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	_ = reply(w, p.Status, problemType, p) // a Problem always encodes
}
