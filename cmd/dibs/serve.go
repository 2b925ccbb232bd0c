package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/httpapi"
)

// A service is the settings of dibs serve.
type service struct {
	db                    *database
	listen, metricsListen string
	stateDir              string
	token, tokenFile      string
	origins, proxies      []string
	proxyHeader           string
	logLevel              slog.Level
	api                   httpapi.Options
}

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API, the sign-up page and the lesson",
		Long: `Serve the HTTP API, the sign-up page and the lesson, creating the database if it is missing.
Writes need the token. Given none, dibs makes one, keeps it in the state folder and logs where.`,
		Example: "  dibs serve --demo\n  dibs serve --db postgres://localhost/app --token-file /etc/dibs/token",
		Args:    cli.Operands(cobra.NoArgs),
	}
	s := &service{db: creationFlags(cmd)}
	f := cmd.Flags()
	f.StringVar(&s.listen, "listen", "127.0.0.1:8080", "the `address` to serve; port 0 picks a free one")
	f.StringVar(&s.metricsListen, "metrics-listen", "", "also serve /metrics on this `address`, without the token")
	f.StringVar(&s.stateDir, "state-dir", "", "the `folder` for the filter's snapshot (default: FILE.state beside SQLite, ./dibs.state for PostgreSQL)")
	f.StringVar(&s.token, "token", "", "the `token` that writes need; other users can see a command line")
	f.StringVar(&s.tokenFile, "token-file", "", "a `file` of tokens, one a line; changes take effect within a second")
	f.StringSliceVar(&s.origins, "allow-origin", nil, "an `origin` whose pages may check names, or * for all; repeatable")
	f.StringSliceVar(&s.proxies, "trusted-proxy", nil, "the `address` or range of a proxy whose forwarding header counts; repeatable")
	f.StringVar(&s.proxyHeader, "proxy-header", httpapi.DefaultProxyHeader, "the `header` in which a trusted proxy names the client")
	f.Float64Var(&s.api.CheckRate, "check-rate", 10, "let a client without the token make `N` checks a second; 0 for no limit")
	f.IntVar(&s.api.CheckBurst, "check-burst", 60, "let such a client make `N` checks at once")
	f.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	f.BoolVar(&s.api.Demo, "demo", false, "serve a throwaway database of a million names, whose page can claim without the token")
	settings(f, "listen", "metrics-listen", "state-dir", "token", "token-file", "allow-origin", "trusted-proxy",
		"proxy-header", "check-rate", "check-burst", "log-level")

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
	if s.api.Origins, err = httpapi.ParseOrigins(s.origins); err != nil {
		return fmt.Errorf("--allow-origin: %w", err)
	}
	if s.api.Proxies, err = httpapi.ParseProxies(s.proxies, s.proxyHeader); err != nil {
		return fmt.Errorf("--trusted-proxy: %w", err)
	}
	return s.readGivenToken(cmd)
}

func (s *service) run(cmd *cobra.Command) error {
	reload := hangups(cmd) // from the start and without a token file too, or a reload would end the service

	// A port that is in use must not leave a new database behind.
	listener, err := s.bind("--listen", s.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	var metricsListener net.Listener
	if s.metricsListen != "" {
		if metricsListener, err = s.bind("--metrics-listen", s.metricsListen); err != nil {
			return err
		}
		defer metricsListener.Close()
	}

	log := s.api.Logger
	if s.api.Demo {
		dir, err := os.MkdirTemp("", "dibs-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		s.db.location = filepath.Join(dir, "demo.db")
		log.Info("generating the demo's names", "names", demoSize)
		config := s.db.config(cmd)
		config.MustExist = false
		if err := withRegistry(cmd, config, func(r *dibs.Registry) error { return fillDemo(cmd.Context(), r) }); err != nil {
			return err
		}
	}
	s.stateDir = cmp.Or(s.stateDir, defaultStateDir(s.db.location))

	config := dibs.Config{DB: s.db.location, Rules: s.db.rules, Lease: s.db.lease, StateDir: s.stateDir, Logger: log}
	return withRegistry(cmd, config, func(r *dibs.Registry) error {
		if r.Created() {
			log.Info("created a new database", "db", r.String())
		}
		if err := s.ensureToken(); err != nil {
			return err
		}
		api := httpapi.New(r, s.api)
		group, ctx := errgroup.WithContext(cmd.Context())
		if s.tokenFile != "" {
			group.Go(func() error { s.followTokenFile(ctx, reload); return nil })
		}
		if metricsListener != nil {
			log.Info("serving metrics", "address", metricsListener.Addr().String())
			group.Go(func() error { return httpapi.Serve(ctx, metricsListener, api.Metrics(), log) })
		}
		log.Info("listening", "url", "http://"+listener.Addr().String(), "db", r.String(), "state_dir", s.stateDir, "version", version())
		group.Go(func() error { return httpapi.Serve(ctx, listener, api, log) })
		<-ctx.Done()
		log.Info("stopping")
		return group.Wait()
	})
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
