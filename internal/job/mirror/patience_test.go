package mirror_test

import (
	"context"
	"errors"
	"regexp"

	"github.com/dibs/dibs"
)

// timeouts are the failures that a stalled machine can cause in any call.
var timeouts = regexp.MustCompile(`did not answer|deadline exceeded|timeout|being read anew|catching up`)

func timedOut(err error) bool {
	return errors.Is(err, dibs.ErrUnavailable) && timeouts.MatchString(err.Error())
}

// inTime repeats a call while it times out.
func inTime[T any](r *rig, call func() (T, error)) (result T, err error) {
	r.Helper()
	r.eventually("an answer in time", func() bool {
		result, err = call()
		return !timedOut(err)
	})
	return result, err
}

// These stand in for the Registry's methods.

func (r *rig) Ready(ctx context.Context) error {
	_, err := inTime(r, func() (any, error) { return nil, r.Registry.Ready(ctx) })
	return err
}

func (r *rig) Lookup(ctx context.Context, name string) (dibs.Record, error) {
	return inTime(r, func() (dibs.Record, error) { return r.Registry.Lookup(ctx, name) })
}

func (r *rig) Resolve(ctx context.Context, name string) (dibs.Resolution, error) {
	return inTime(r, func() (dibs.Resolution, error) { return r.Registry.Resolve(ctx, name) })
}

func (r *rig) History(ctx context.Context, req dibs.HistoryRequest) (dibs.HistoryPage, error) {
	return inTime(r, func() (dibs.HistoryPage, error) { return r.Registry.History(ctx, req) })
}

func (r *rig) Claim(ctx context.Context, req dibs.ClaimRequest) (dibs.Outcome, error) {
	return inTime(r, func() (dibs.Outcome, error) { return r.Registry.Claim(ctx, req) })
}

func (r *rig) Hold(ctx context.Context, req dibs.HoldRequest) (dibs.Outcome, error) {
	return inTime(r, func() (dibs.Outcome, error) { return r.Registry.Hold(ctx, req) })
}

func (r *rig) Release(ctx context.Context, req dibs.ReleaseRequest) (dibs.Outcome, error) {
	return inTime(r, func() (dibs.Outcome, error) { return r.Registry.Release(ctx, req) })
}
