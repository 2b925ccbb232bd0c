package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/dibshttp"
	"github.com/dibs/dibs/internal/dburl"
	"github.com/dibs/dibs/internal/httpserver"
)

const (
	// startGrace is how long the first connections wait for the database to open, before they are told 503.
	startGrace = 2 * time.Second
	// The pause between attempts to reach the database doubles from the first to the second.
	firstOpenPause, lastOpenPause = 100 * time.Millisecond, time.Second
)

// A node is a running service.
type node struct {
	*service
	listener, metricsListener net.Listener // the second may be nil
	handler, metrics          swappable
	registry                  *dibs.Registry // nil until it is open
}

// A swappable is a handler that can be replaced while it serves.
type swappable struct{ atomic.Pointer[http.Handler] }

func (s *swappable) ServeHTTP(w http.ResponseWriter, r *http.Request) { (*s.Load()).ServeHTTP(w, r) }

func (s *service) run(cmd *cobra.Command) (err error) {
	reload := hangups(cmd) // from the start and without a token file too, or a reload would end the service

	// A port that is in use must not leave a new database behind.
	n := &node{service: s}
	if n.listener, err = s.bind("--listen", s.listen); err != nil {
		return err
	}
	defer n.listener.Close()
	if s.metricsListen != "" {
		if n.metricsListener, err = s.bind("--metrics-listen", s.metricsListen); err != nil {
			return err
		}
		defer n.metricsListener.Close()
		s.api.Logger.Info("serving metrics", "address", n.metricsListener.Addr().String())
	}

	if s.api.Demo {
		dir, err := os.MkdirTemp("", "dibs-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		s.db.location, s.db.appDB = filepath.Join(dir, "demo.db"), ""
		s.api.Logger.Info("generating the demo's names", "names", demoSize)
		if err := fillDemo(cmd, s.db); err != nil {
			return err
		}
	}
	s.stateDir = cmp.Or(s.stateDir, defaultStateDir(s.db.location))
	return n.serve(cmd.Context(), reload)
}

// serve answers until ctx ends: as alive and not ready at first, and in full once the database is open.
func (n *node) serve(ctx context.Context, reload <-chan os.Signal) error {
	log, url := n.api.Logger, "http://"+n.listener.Addr().String()
	group, ctx := errgroup.WithContext(ctx)
	accept := make(chan struct{})
	announce := sync.OnceFunc(func() {
		log.Info("listening", "url", url, "db", dburl.Redact(n.db.location), "state_dir", n.stateDir, "version", version())
		close(accept)
	})

	n.use(nil)
	group.Go(func() error {
		if err := n.open(ctx, announce); err != nil {
			return hinted(err)
		}
		announce()
		if n.tokenFile != "" {
			n.followTokenFile(ctx, reload)
		}
		<-ctx.Done()
		log.Info("stopping")
		return nil
	})
	select {
	case <-accept:
	case <-ctx.Done():
	case <-time.After(startGrace):
		log.Info("not ready yet: the database is being opened or upgraded", "url", url)
	}
	if n.metricsListener != nil {
		group.Go(func() error { return httpserver.Serve(ctx, n.metricsListener, &n.metrics, n.server) })
	}
	group.Go(func() error { return httpserver.Serve(ctx, n.listener, &n.handler, n.server) })

	err := group.Wait()
	if n.registry != nil {
		err = errors.Join(err, n.registry.Close())
	}
	return err
}

// open puts the database to use. While that cannot be reached, it calls waiting and tries again.
func (n *node) open(ctx context.Context, waiting func()) (err error) {
	log := n.api.Logger
	config := dibs.Config{
		DB: n.db.location, AppDB: n.db.appDB, Rules: n.db.rules, Lease: n.db.lease, StateDir: n.stateDir, MustExist: true, Logger: log,
	}
	if n.create {
		config = creating(config)
	}
	warning := rate.Sometimes{Interval: 30 * time.Second}
	for pause := firstOpenPause; ; pause = min(2*pause, lastOpenPause) {
		if n.registry, err = dibs.Open(ctx, config); !errors.Is(err, dibs.ErrUnavailable) {
			break
		}
		waiting()
		warning.Do(func() { log.Warn("not ready: waiting for the database", "error", err) })
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	if err != nil {
		return err
	}
	if n.registry.Created() {
		log.Info("created a new database", "db", n.registry.String())
	}
	if err := n.ensureToken(); err != nil {
		return err
	}
	n.use(n.registry)
	log.Info("the database is open")
	return nil
}

// use has requests answered from r, which may be nil.
func (n *node) use(r *dibs.Registry) {
	options := n.api
	options.Collector = dibshttp.NewCollector(r)
	metrics := http.NewServeMux()
	metrics.Handle("GET /metrics", options.Collector.Handler())
	n.metrics.Store(new(http.Handler(metrics)))
	n.handler.Store(new(dibshttp.New(r, options)))
}
