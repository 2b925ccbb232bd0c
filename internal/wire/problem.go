package wire

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dibs/dibs"
)

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

// A Problem is an error as RFC 9457 writes it. Programs go by Reason, which is stable; Detail is for people.
type Problem struct {
	Type      string `json:"type"`
	Title     string `json:"title"`
	Status    int    `json:"status"`
	Reason    string `json:"reason"`
	Detail    string `json:"detail"`
	Rule      string `json:"rule,omitempty"`
	Limit     int    `json:"limit,omitempty"`
	Character string `json:"character,omitempty"`
	Allowed   string `json:"allowed,omitempty"`
	Damaged   bool   `json:"damaged,omitempty"` // unavailable until an operator acts
}

func (p *Problem) Error() string { return p.Detail }

// Because returns a copy of p with another detail.
func (p *Problem) Because(format string, args ...any) *Problem {
	return problem(p.Status, p.Reason, fmt.Sprintf(format, args...))
}

func problem(status int, reason, detail string) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Reason: reason, Detail: detail}
}

// The problems that the handler raises itself.
var (
	ErrInvalid      = problem(http.StatusBadRequest, "invalid_request", "The request is not valid.")
	ErrUnauthorized = problem(http.StatusUnauthorized, "unauthorized", "Send the token, as “Authorization: Bearer TOKEN”.")
	ErrForbidden    = problem(http.StatusForbidden, "forbidden", "The token may not do that.")
	ErrNoEndpoint   = problem(http.StatusNotFound, "no_endpoint", "There is no such endpoint.")
	ErrMethod       = problem(http.StatusMethodNotAllowed, "method_not_allowed", "This endpoint takes another method.")
	ErrSlow         = problem(http.StatusRequestTimeout, "too_slow", "The request did not arrive in time.")
	ErrTooLarge     = problem(http.StatusRequestEntityTooLarge, "too_large", "The request is too large.")
	ErrRateLimited  = problem(http.StatusTooManyRequests, "rate_limited", "Too many checks. Wait a moment, or send the token.")
	ErrOverloaded   = problem(http.StatusServiceUnavailable, "overloaded", "The service is too busy. Nothing was changed.")
	ErrUnavailable  = problem(http.StatusServiceUnavailable, "unavailable",
		"The answer cannot be known right now; the service's log has the cause. A write may have happened: repeat it.")
)

var (
	errInternal = problem(http.StatusInternalServerError, "internal", "The service failed. Its log has the cause.")
	errDamaged  = func() *Problem {
		p := ErrUnavailable.Because("The database is damaged, and needs an operator. The service's log has the cause.")
		p.Damaged = true
		return p
	}()
)

// causes pairs errors with problems. In either direction, the first match counts.
var causes = []struct {
	err     error
	problem *Problem
}{
	{dibs.ErrDamaged, errDamaged},
	{dibs.ErrUnavailable, ErrUnavailable},
	{dibs.ErrUnavailable, ErrOverloaded},
	{dibs.ErrUnavailable, ErrRateLimited},
	{dibs.ErrUnavailable, ErrSlow},
	{dibs.ErrClosed, ErrUnavailable}, // to a client, only this node is closed
	{context.Canceled, ErrUnavailable},
	{context.DeadlineExceeded, ErrUnavailable},
	{dibs.ErrNoSpace, problem(http.StatusNotFound, "no_space", "There is no such space.")},
	{dibs.ErrNoTicket, problem(http.StatusConflict, "no_ticket", "That ticket is in no open or committed transaction.")},
	{dibs.ErrAttached, problem(http.StatusConflict, "attached", "That name comes from an attached table. Change it there.")},
	{dibs.ErrTaken, problem(http.StatusConflict, string(dibs.Taken), "That name is taken.")},
	{dibs.ErrPending, problem(http.StatusConflict, "pending", "That name waits for another transaction to end.")},
	{dibs.ErrBusy, problem(http.StatusConflict, "busy", "Another long job is running. Try again when it has ended.")},
	{dibs.ErrNotOwner, problem(http.StatusConflict, "not_owner", "That name is somebody else's.")},
	{dibs.ErrNotFound, problem(http.StatusNotFound, "not_found", "Nobody has that name.")},
	{dibs.ErrInvalid, ErrInvalid},
	{dibs.ErrInvalid, ErrTooLarge},
}

// ProblemOf returns what the API replies for an error of a [dibs.Registry]. The caller must not change it.
func ProblemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	for _, known := range causes {
		switch {
		case !errors.Is(err, known.err):
		case known.problem == ErrInvalid: // its text names the cause
			return ErrInvalid.Because("%v", err)
		default:
			return known.problem
		}
	}
	if rule, ok := errors.AsType[*dibs.RuleError](err); ok {
		p := problem(http.StatusUnprocessableEntity, string(rule.Reason), rule.Message)
		p.Rule, p.Limit, p.Character, p.Allowed = rule.Rule, rule.Limit, rule.Character, rule.Allowed
		return p
	}
	return errInternal
}

// Cause undoes ProblemOf. It returns nil for a problem that no Registry has.
func (p *Problem) Cause() error {
	if p.Status == http.StatusUnprocessableEntity {
		return &dibs.RuleError{
			Reason: dibs.Reason(p.Reason), Message: p.Detail, Rule: p.Rule, Limit: p.Limit, Character: p.Character, Allowed: p.Allowed,
		}
	}
	for _, known := range causes {
		if known.problem.Reason == p.Reason && known.problem.Damaged == p.Damaged {
			return known.err
		}
	}
	return nil
}
