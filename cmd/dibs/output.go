package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/wire"
)

// refused turns an error that is a plain no, such as a taken name, into a result and exit status 1.
func refused(cmd *cobra.Command, err error) error {
	if errors.Is(err, dibs.ErrNoSpace) || errors.Is(err, dibs.ErrBusy) {
		return err // they say nothing of the name
	}
	switch p := wire.ProblemOf(err); p.Status {
	case http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity:
		if err := cli.PrintResult(cmd, p, p.Reason+": "+cli.Inert(p.Detail)); err != nil {
			return err
		}
		return cli.ErrNo
	}
	return err
}

func pendingNote(pending bool) string {
	if pending {
		return " (pending: it waits for the application's transaction)"
	}
	return ""
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// freeAgain says when a name that was given up is free for anybody.
func freeAgain(at time.Time) string {
	if at.IsZero() {
		return "never free for others"
	}
	return "free for others from " + timestamp(at)
}
