package dburl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// ParseMySQL reads mysql://user:password@host:3306,host2/name?parameters, and returns a configuration for each host, in
// order. Their loggers are silent. These parameters are read here, and the others by the driver:
//
//	socket             the path of a Unix socket, in place of hosts
//	tls                true, skip-verify, preferred or false. The default is preferred: true with a CA, false on a socket.
//	ssl-mode           the same in MySQL's words: VERIFY_IDENTITY (or VERIFY_CA), REQUIRED, PREFERRED or DISABLED
//	ssl-ca             a PEM file of the authorities to trust, in place of the system's
//	ssl-cert, ssl-key  PEM files of the client's certificate and key
//
// AcceptLostCommits is left out.
func ParseMySQL(address string) ([]*mysql.Config, error) {
	u, err := split(address)
	if err != nil {
		return nil, err
	}
	user, password, _ := strings.Cut(u.user, ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	name, nameErr := url.PathUnescape(strings.TrimPrefix(u.path, "/"))
	query, queryErr := url.ParseQuery(u.query)
	if cmp.Or(userErr, passwordErr, nameErr, queryErr) != nil {
		return nil, errMalformed
	}
	for key := range query {
		// The driver sends a parameter that it does not know as SET, and SET password changes the password.
		if strings.EqualFold(key, "password") || strings.EqualFold(key, "user") {
			return nil, errors.New("the user and the password go before the host, as in mysql://user:password@host/name")
		}
	}
	if accept := take(query, AcceptLostCommits); accept != "" && accept != "true" && accept != "false" {
		return nil, fmt.Errorf("the database URL's %s must be true or false", AcceptLostCommits)
	}
	socket := take(query, "socket")
	secure, optional, err := takeTLS(query, socket != "")
	if err != nil {
		return nil, err
	}
	// The driver does not unescape its lists.
	base, err := mysql.ParseDSN("/?" + strings.ReplaceAll(query.Encode(), "%2C", ","))
	if err != nil {
		return nil, fmt.Errorf("the database URL's parameters: %w", err)
	}
	base.User, base.Passwd, base.DBName, base.Logger = user, password, name, &mysql.NopLogger{}
	base.TLS, base.AllowFallbackToPlaintext = secure, optional

	var configs []*mysql.Config
	for hostPort := range strings.SplitSeq(u.hosts, ",") {
		c, h := base.Clone(), url.URL{Host: hostPort}
		host := cmp.Or(h.Hostname(), "localhost")
		c.Addr = net.JoinHostPort(host, cmp.Or(h.Port(), "3306"))
		if c.TLS != nil {
			c.TLS.ServerName = host
		}
		if socket != "" {
			c.Net, c.Addr = "unix", socket
			return []*mysql.Config{c}, nil
		}
		configs = append(configs, c)
	}
	return configs, nil
}

// AcceptLostCommits is the parameter that lets dibs run on a server which can lose a commit.
const AcceptLostCommits = "accept-lost-commits"

// AcceptsLostCommits reports whether a URL that ParseMySQL takes sets that parameter.
func AcceptsLostCommits(address string) bool {
	u, _ := split(address)
	query, _ := url.ParseQuery(u.query)
	return query.Get(AcceptLostCommits) == "true"
}

func take(query url.Values, key string) string {
	defer query.Del(key)
	return query.Get(key)
}

// takeTLS returns nil for no TLS. optional says that a server without it will do.
func takeTLS(query url.Values, socket bool) (config *tls.Config, optional bool, err error) {
	mode := strings.ToLower(cmp.Or(take(query, "tls"), take(query, "ssl-mode")))
	ca, cert, key := take(query, "ssl-ca"), take(query, "ssl-cert"), take(query, "ssl-key")
	config = new(tls.Config)
	switch mode {
	case "":
		if socket && ca == "" && cert == "" {
			return nil, false, nil
		}
		config.InsecureSkipVerify, optional = ca == "", ca == "" && cert == ""
	case "true", "verify_identity", "verify_ca":
	case "skip-verify", "required":
		config.InsecureSkipVerify = ca == ""
	case "preferred":
		config.InsecureSkipVerify, optional = ca == "", true
	case "false", "disabled":
		return nil, false, nil
	default:
		return nil, false, fmt.Errorf("the database URL's tls is %q; it must be true, skip-verify, preferred or false", mode)
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, false, fmt.Errorf("ssl-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, false, fmt.Errorf("ssl-ca: %s holds no certificate", ca)
		}
	}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, false, fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, optional, nil
}
