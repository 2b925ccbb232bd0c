package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/dibshttp"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/httpserver"
	"github.com/dibs/dibs/internal/web"
)

// A service is the settings of dibs serve.
type service struct {
	db                    *database
	create                bool
	listen, metricsListen string
	stateDir              string
	token, tokenFile      string
	origins, proxies      []string
	proxyHeader           string
	logLevel              slog.Level
	api                   dibshttp.Options
	server                httpserver.Options
}

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API, the sign-up page and the lesson",
		Long: `Serve the HTTP API, the sign-up page and the lesson, on a database that ` + "`dibs init`" + ` made.
While that cannot be reached or is being upgraded, the service is alive and not ready.
Writes need the token. Given none, dibs makes one, keeps it in the state folder and logs where.`,
		Example: "  dibs serve --demo\n  dibs serve --db postgres://localhost/app --token-file /etc/dibs/token",
		Args:    cli.Operands(cobra.NoArgs),
	}
	s := &service{db: creationFlags(cmd)}
	f := cmd.Flags()
	f.BoolVar(&s.create, "create", false, "create the database if it is missing, as dibs init does")
	f.StringVar(&s.listen, "listen", "127.0.0.1:8080", "the `address` to serve; port 0 picks a free one")
	f.StringVar(&s.metricsListen, "metrics-listen", "", "also serve /metrics on this `address`, without the token")
	f.StringVar(&s.stateDir, "state-dir", "", "the `folder` for a token that dibs makes (default: FILE.state beside a SQLite file, else ./dibs.state)")
	f.StringVar(&s.token, "token", "", "the `token` that writes need; other users can see a command line")
	f.StringVar(&s.tokenFile, "token-file", "", "a `file` of tokens, one a line, each with its name=, can= and spaces=; changes take effect within a second")
	f.StringSliceVar(&s.origins, "allow-origin", nil, "an `origin` whose pages may check names, or * for all; repeatable")
	f.StringSliceVar(&s.proxies, "trusted-proxy", nil, "the `address` or range of a proxy whose forwarding header counts; repeatable")
	f.StringVar(&s.proxyHeader, "proxy-header", dibshttp.DefaultProxyHeader, "the `header` in which a trusted proxy names the client")
	f.Float64Var(&s.api.CheckRate, "check-rate", dibshttp.DefaultCheckRate, "let a client without the token make `N` checks a second; 0 for no limit")
	f.IntVar(&s.api.CheckBurst, "check-burst", dibshttp.DefaultCheckBurst, "let such a client make `N` checks at once")
	f.DurationVar(&s.server.IdleTimeout, "idle-timeout", httpserver.DefaultIdleTimeout, "close a connection after this `time` without a request; keep it above your load balancer's")
	f.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	f.BoolVar(&s.api.Demo, "demo", false, "serve a throwaway database of a million names, whose page can claim without the token")
	settings(f, "create", "listen", "metrics-listen", "state-dir", "token", "token-file", "allow-origin", "trusted-proxy",
		"proxy-header", "check-rate", "check-burst", "idle-timeout", "log-level")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := s.configure(cmd); err != nil {
			return err
		}
		err := s.run(cmd)
		if cmd.Context().Err() != nil && errors.Is(err, context.Canceled) {
			return nil // told to stop while starting
		}
		return err
	}
	return cmd
}

// configure checks the settings, before anything is created.
func (s *service) configure(cmd *cobra.Command) (err error) {
	options := &slog.HandlerOptions{Level: s.logLevel}
	s.api.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	if cli.WantsJSON(cmd) {
		s.api.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	if s.api.Demo && (cmd.Flags().Changed("db") || os.Getenv("DIBS_DB") != "") {
		return errors.New("--demo lets anybody on this machine claim, so it uses a throwaway database; leave out --db and DIBS_DB")
	}
	if !(s.api.CheckRate >= 0) || s.api.CheckBurst < 1 {
		return errors.New("--check-rate must be 0 or more, and --check-burst 1 or more")
	}
	s.api.CheckRate = cmp.Or(s.api.CheckRate, math.Inf(1))
	if s.server.IdleTimeout <= 0 {
		return errors.New("--idle-timeout must be more than 0, like 11m")
	}
	if s.db.location == "" {
		return errNoLocation
	}
	s.server.Logger, s.api.Pages = s.api.Logger, web.Handler(web.Options{Demo: s.api.Demo})
	if s.api.Origins, err = dibshttp.ParseOrigins(s.origins); err != nil {
		return fmt.Errorf("--allow-origin: %w", err)
	}
	if s.api.Proxies, err = dibshttp.ParseProxies(s.proxies, s.proxyHeader); err != nil {
		return fmt.Errorf("--trusted-proxy: %w", err)
	}
	return s.readGivenToken(cmd)
}

// bind listens on address, which the named flag gave.
func (s *service) bind(flag, address string) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, fmt.Errorf("%s %q is not an address like 127.0.0.1:8080: %w", flag, address, cmp.Or(err, errors.New("it is empty")))
	}
	if s.api.Demo && !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("--demo lets its page claim without the token, so %s must be a loopback address, like 127.0.0.1:8080", flag)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}

func defaultStateDir(db string) string {
	if strings.Contains(db, "://") {
		return "dibs.state"
	}
	return db + ".state"
}
