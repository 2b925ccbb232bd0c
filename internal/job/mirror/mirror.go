// Package mirror keeps names in step with tables that the application writes itself.
package mirror

import (
	"context"
	"errors"
	"log/slog"

	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/txn"
)

// Mirror follows the attached tables.
type Mirror struct{}

// New returns a mirror.
func New(*txn.DB, *slog.Logger) *Mirror { return &Mirror{} }

// CatchUp refuses, since attached tables cannot be followed on these tables yet.
func (*Mirror) CatchUp(context.Context) error { return errors.ErrUnsupported }

// Verify has no table to compare.
func (*Mirror) Verify(context.Context, job.Options) (tables []string, rows int64, err error) {
	return nil, 0, nil
}

// Close ends the background work.
func (*Mirror) Close() {}
