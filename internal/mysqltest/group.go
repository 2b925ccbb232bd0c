package mysqltest

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Group is three MySQL servers in Group Replication, with the default settings but for a shorter wait before a silent
// member is expelled. It needs Linux's many loopback addresses.
//
// Each server listens on 127.0.0.2, behind a relay on the same port of 127.0.0.1. Members talk to each other through
// the relays, each as a user of its own, so their traffic can be dropped while the clients' passes.
type Group struct {
	Members []*Server

	relays []net.Listener
	cutOff atomic.Pointer[Server]
}

// NewGroup starts a group. Close removes it.
func NewGroup() (_ *Group, err error) {
	g := &Group{Members: make([]*Server, 3)}
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	var starts errgroup.Group
	for i := range g.Members {
		starts.Go(func() (err error) {
			g.Members[i], err = New("--bind-address=127.0.0.2", "--report-host=127.0.0.1", fmt.Sprint("--server-id=", i+1),
				"--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--plugin-load-add=group_replication.so",
				"--loose-group-replication-start-on-boot=OFF", "--loose-group-replication-communication-stack=MYSQL",
				"--loose-group-replication-group-name=0d1b5000-0000-4000-8000-000000000000",
				"--loose-group-replication-ssl-mode=DISABLED", "--loose-group-replication-recovery-use-ssl=OFF", // the relays read the login
				"--loose-group-replication-recovery-get-public-key=ON", "--loose-group-replication-member-expel-timeout=0")
			return err
		})
	}
	if err := starts.Wait(); err != nil {
		return nil, err
	}
	if g.Members[0].MariaDB {
		return nil, errors.New("a group needs MySQL, not MariaDB: set DIBS_TEST_MYSQLBIN to the folder of its mysqld")
	}
	var users strings.Builder
	for _, s := range g.Members {
		fmt.Fprintf(&users, `CREATE USER %s IDENTIFIED BY '%s';
			GRANT REPLICATION SLAVE, CONNECTION_ADMIN, BACKUP_ADMIN, GROUP_REPLICATION_STREAM ON *.* TO %[1]s;`, memberUser(s), Password)
		relay, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", s.Port))
		if err != nil {
			return nil, err
		}
		g.relays = append(g.relays, relay)
		go g.serve(relay, s)
	}
	for _, s := range g.Members {
		if err := s.Admin(users.String() + "RESET BINARY LOGS AND GTIDS"); err != nil {
			return nil, err
		}
	}
	for i, s := range g.Members {
		if err := g.join(s, i == 0); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func memberUser(s *Server) string { return fmt.Sprintf("member_%d_", s.Port) }

func (g *Group) hosts() string {
	var hosts []string
	for _, s := range g.Members {
		hosts = append(hosts, fmt.Sprint("127.0.0.1:", s.Port))
	}
	return strings.Join(hosts, ",")
}

// Rejoin brings a running server back into the group, and returns when it is online.
func (g *Group) Rejoin(s *Server) error {
	return retry(func() error { return g.join(s, false) })
}

func (g *Group) join(s *Server, first bool) error {
	err := s.Admin(fmt.Sprintf(`STOP GROUP_REPLICATION;
		SET GLOBAL group_replication_local_address = '127.0.0.1:%d', GLOBAL group_replication_group_seeds = '%s',
			GLOBAL group_replication_bootstrap_group = %t;
		CHANGE REPLICATION SOURCE TO SOURCE_USER = '%s', SOURCE_PASSWORD = '%s' FOR CHANNEL 'group_replication_recovery';
		START GROUP_REPLICATION; SET GLOBAL group_replication_bootstrap_group = OFF`, s.Port, g.hosts(), first, memberUser(s), Password))
	if err != nil {
		return err
	}
	return retry(func() error { return s.member("TRUE") })
}

// member fails unless a server takes itself for an online member that meets a condition.
func (s *Server) member(condition string) error {
	db, err := Open(s.RootURL(""))
	if err != nil {
		return err
	}
	defer db.Close()
	return db.QueryRow(`SELECT 1 FROM performance_schema.replication_group_members
		WHERE member_id = @@server_uuid AND member_state = 'ONLINE' AND ` + condition).Scan(new(int))
}

// IsPrimary reports whether a server takes itself for its group's writable primary.
func (s *Server) IsPrimary() bool {
	return s.member("member_role = 'PRIMARY' AND NOT @@read_only") == nil
}

// Primary waits for a writable primary that is not cut off.
func (g *Group) Primary() (primary *Server, err error) {
	err = retry(func() error {
		for _, primary = range g.Members {
			if primary != g.cutOff.Load() && primary.IsPrimary() {
				return nil
			}
		}
		return errors.New("the group has no primary")
	})
	return primary, err
}

func retry(try func() error) error {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// URL is the address of a database, for User. It lists every member.
func (g *Group) URL(database string) string {
	return fmt.Sprintf("mysql://%s:%s@%s/%s", User, Password, g.hosts(), database)
}

// NewDatabase makes an empty database for User, and returns its URL.
func (g *Group) NewDatabase() (string, error) {
	primary, err := g.Primary()
	if err != nil {
		return "", err
	}
	url, err := primary.NewDatabase()
	return g.URL(path.Base(url)), err
}

// CutOff drops all that one member and the others send each other, in silence. Nil ends that.
func (g *Group) CutOff(s *Server) { g.cutOff.Store(s) }

// Close ends the servers and removes their files.
func (g *Group) Close() {
	for _, relay := range g.relays {
		_ = relay.Close()
	}
	for _, s := range g.Members {
		if s != nil {
			s.Close()
		}
	}
}

func (g *Group) serve(relay net.Listener, to *Server) {
	for {
		client, err := relay.Accept()
		if err != nil {
			return
		}
		go g.relay(client, to)
	}
}

func (g *Group) relay(client net.Conn, to *Server) {
	defer client.Close()
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.2:", to.Port))
	if err != nil {
		return
	}
	defer server.Close()
	var from atomic.Pointer[Server] // nil for a client that is no member
	pass := func(dst, src net.Conn) {
		defer dst.Close()
		buffer, dropped := make([]byte, 32<<10), false
		for first := src == client; ; first = false {
			n, err := src.Read(buffer)
			for _, s := range g.Members {
				if first && bytes.Contains(buffer[:n], []byte(memberUser(s))) { // the login
					from.Store(s)
				}
			}
			cutOff, member := g.cutOff.Load(), from.Load()
			cut := member != nil && (member == cutOff) != (to == cutOff)
			if err != nil || dropped && !cut { // a stream with a hole cannot go on
				return
			}
			dropped = cut
			if !cut {
				_, _ = dst.Write(buffer[:n]) // the other direction sees a failure
			}
		}
	}
	go pass(client, server)
	pass(server, client)
}
