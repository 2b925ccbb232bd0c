package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dibs/dibs/internal/dburl"
)

const (
	maxConns       = 16
	connectTimeout = 5 * time.Second        // unless the URL has a timeout
	headStart      = 250 * time.Millisecond // of the last known primary over the other hosts
	quickTimeout   = 15 * time.Second       // a primary that is cut off never answers
	maxIdle        = 4 * time.Second        // a connection is closed within twice this, and so before usualPatience ends
	vetEvery       = 5 * time.Second        // for what no variable shows
)

// pool holds connections to whichever host is the primary.
type pool struct {
	db         *sql.DB
	hosts      []*mysql.Config
	acceptLoss bool

	mu      sync.Mutex
	primary int
	term    context.Context // ends when another host is found to be the primary
	endTerm context.CancelFunc
}

func newPool(address string) (*pool, error) {
	hosts, err := dburl.ParseMySQL(address)
	if err != nil {
		return nil, err
	}
	if hosts[0].DBName == "" {
		return nil, errors.New("the URL names no database, as mysql://user:password@host/name does")
	}
	p := &pool{hosts: hosts, acceptLoss: dburl.AcceptsLostCommits(address)}
	p.term, p.endTerm = context.WithCancel(context.Background())
	p.db = sql.OpenDB(p)
	p.db.SetMaxOpenConns(maxConns)
	p.db.SetMaxIdleConns(maxConns)
	p.db.SetConnMaxIdleTime(maxIdle)
	return p, nil
}

func (p *pool) close() error { return p.db.Close() }

// use lends a connection to fn.
func (p *pool) use(ctx context.Context, fn func(*conn) error) error {
	lent, err := p.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer lent.Close()
	return lent.Raw(func(raw any) error {
		c := raw.(*conn)
		err := fn(c)
		c.broken = c.broken || lost(err)
		return err
	})
}

// quick is use for short work that may be repeated, as it is when a connection turns out to be of no more use.
func (p *pool) quick(ctx context.Context, fn func(context.Context, *conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	for tries := 0; ; tries++ {
		connected := false
		err := p.use(ctx, func(c *conn) error {
			connected = true
			return fn(ctx, c)
		})
		if !connected || tries == maxConns || !lost(err) && number(err) != deadlock {
			return err
		}
	}
}

// Driver implements driver.Connector.
func (*pool) Driver() driver.Driver { return mysql.MySQLDriver{} }

// Connect implements driver.Connector. It asks the hosts side by side, since one that is cut off keeps silent.
func (p *pool) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(p.hosts[0].Timeout, connectTimeout))
	defer cancel()
	p.mu.Lock()
	first := p.primary
	p.mu.Unlock()

	var tries sync.WaitGroup
	conns, errs, firstFailed := make([]*conn, len(p.hosts)), make([]error, len(p.hosts)), make(chan struct{})
	for host := range p.hosts {
		tries.Go(func() {
			if host != first {
				select {
				case <-firstFailed:
				case <-time.After(headStart):
				case <-ctx.Done():
				}
			}
			conns[host], errs[host] = p.dial(ctx, host)
			switch {
			case errs[host] == nil:
				cancel()
			case host == first:
				close(firstFailed)
			}
		})
	}
	tries.Wait()

	var found *conn
	for host, c := range conns {
		switch {
		case c == nil && len(conns) > 1:
			errs[host] = fmt.Errorf("%s: %w", p.hosts[host].Addr, errs[host])
		case c != nil && found != nil:
			_ = c.Close()
		case c != nil:
			found = c
		}
	}
	if found == nil {
		return nil, errors.Join(errs...)
	}
	p.adopt(found)
	return found, nil
}

// adopt notes a connection's host as the primary. Calls that still wait for an earlier primary then fail at once.
func (p *pool) adopt(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.host != p.primary {
		p.endTerm()
		p.primary = c.host
		p.term, p.endTerm = context.WithCancel(context.Background())
	}
	c.forget = context.AfterFunc(p.term, func() { _ = c.socket.Close() })
}

func (p *pool) dial(ctx context.Context, host int) (*conn, error) {
	c := &conn{host: host, prepared: map[string]driver.StmtQueryContext{}}
	c.acceptLoss, c.several = p.acceptLoss, len(p.hosts) > 1
	config := p.hosts[host].Clone()
	config.MultiStatements, config.MaxAllowedPacket = true, 1<<30 // the server's own limit is kept to by the callers
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		c.socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return c.socket, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c.session = opened.(session)
	if err := c.start(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// ResetSession is called before a connection is lent again. A server that is no longer fit is found out here, and the
// new connection that is then made tells why.
func (c *conn) ResetSession(ctx context.Context) error {
	if err := c.session.ResetSession(ctx); err != nil || time.Since(c.vetted) < vetEvery {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if c.vet(ctx) != nil {
		return driver.ErrBadConn
	}
	return nil
}
