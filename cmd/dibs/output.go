package main

import (
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/httpapi"
)

// refused turns an error that is a plain no, such as a taken name, into a result and exit status 1.
func refused(cmd *cobra.Command, err error) error {
	switch p := httpapi.ProblemOf(err); p.Status {
	case http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity:
		if err := cli.PrintResult(cmd, p, p.Reason+": "+cli.Inert(p.Detail)); err != nil {
			return err
		}
		return cli.ErrNo
	}
	return err
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// freeAgain says when a name that was given up is free for anybody.
func freeAgain(at time.Time) string {
	if at.IsZero() {
		return "never free for others"
	}
	return "free for others from " + timestamp(at)
}
