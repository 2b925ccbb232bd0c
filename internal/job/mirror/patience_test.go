package mirror_test

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strings"

	"github.com/dibs/dibs"
)

// timeouts are the failures that a stalled machine can cause in any call. The server ends the session of a writer that
// is silent for two seconds.
var timeouts = regexp.MustCompile(`did not answer|deadline exceeded|timeout|being read anew|catching up|broken pipe|connection reset|conn closed`)

func timedOut(err error) bool {
	return errors.Is(err, dibs.ErrUnavailable) && timeouts.MatchString(err.Error())
}

// inTime repeats a call while it times out.
func inTime[T any](r *rig, call func() (T, error)) (result T, err error) {
	r.Helper()
	tries := 0
	r.eventually("an answer in time", func() bool {
		tries++
		result, err = call()
		return !timedOut(err)
	})
	r.repeated = tries > 1
	return result, err
}

func (r *rig) doneInTime(call func() error) error {
	r.Helper()
	_, err := inTime(r, func() (any, error) { return nil, call() })
	return err
}

func (r *rig) openAs(c dibs.Config) *dibs.Registry {
	r.Helper()
	c.Logger = slog.New(slog.DiscardHandler)
	node, err := inTime(r, func() (*dibs.Registry, error) { return dibs.Open(r.Context(), c) })
	r.must(err)
	r.Cleanup(func() { _ = node.Close() })
	return node
}

// These stand in for the Registry's methods.

func (r *rig) Ready(ctx context.Context) error {
	return r.doneInTime(func() error { return r.Registry.Ready(ctx) })
}

func (r *rig) AddSpace(ctx context.Context, name string, o dibs.SpaceOptions) error {
	return r.doneInTime(func() error { return r.Registry.AddSpace(ctx, name, o) })
}

func (r *rig) DropSpace(ctx context.Context, name string) error {
	tried := false
	return r.doneInTime(func() error {
		err := r.Registry.DropSpace(ctx, name)
		if errors.Is(err, dibs.ErrNoSpace) && tried {
			return nil
		}
		tried = true
		return err
	})
}

func (r *rig) ApplyRules(ctx context.Context, rules string, o dibs.ApplyOptions) error {
	return r.doneInTime(func() error { _, err := r.Registry.ApplyRules(ctx, rules, o); return err })
}

func (r *rig) Forget(ctx context.Context, owner string) error {
	return r.doneInTime(func() error { _, err := r.Registry.Forget(ctx, owner); return err })
}

func (r *rig) importText(text string) {
	r.Helper()
	r.must(r.doneInTime(func() error {
		_, err := r.Import(r.Context(), strings.NewReader(text), dibs.ImportOptions{})
		return err
	}))
}

func (r *rig) Attach(ctx context.Context, o dibs.AttachOptions) (dibs.AttachSummary, error) {
	return inTime(r, func() (dibs.AttachSummary, error) { return r.Registry.Attach(ctx, o) })
}

func (r *rig) Detach(ctx context.Context, o dibs.DetachOptions) (dibs.DetachSummary, error) {
	return inTime(r, func() (dibs.DetachSummary, error) { return r.Registry.Detach(ctx, o) })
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
