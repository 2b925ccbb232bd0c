// Package dburl reads the addresses of databases. No error or text from it repeats a password.
package dburl

import (
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Kind is a kind of database, by the name that messages give it.
type Kind string

// The kinds of database.
const (
	SQLite   Kind = "SQLite"
	Postgres Kind = "PostgreSQL"
	MySQL    Kind = "MySQL" // or MariaDB
)

var (
	errUnknown   = errors.New("the database must be the path of a SQLite file, or a postgres:// or mysql:// URL")
	errStrayAt   = errors.New("the database URL has an @ after its host: percent-encode any @ / ? or # in the password")
	errMalformed = errors.New("the database URL is malformed: percent-encode any special characters in the password")

	// notAPath matches other programs' ways to name a database, and mistyped URLs. Each would make a file of that name.
	notAPath = regexp.MustCompile(`(?i)://|^(postgres(ql)?|mysql|mariadb|sqlite3?|file|:memory):|^[^/\\]+:[^/\\]*@|@(tcp|unix)\(|(^|\s)host=|password=|dbname=`)
)

// KindOf says which kind of database an address names.
func KindOf(address string) (Kind, error) {
	switch {
	case address == "":
		return "", errors.New("no database is named")
	case strings.HasPrefix(address, "postgres://"), strings.HasPrefix(address, "postgresql://"):
		return Postgres, nil
	case strings.HasPrefix(address, "mysql://"):
		return MySQL, nil
	case notAPath.MatchString(address):
		return "", errUnknown
	}
	return SQLite, nil
}

// Redact returns an address for messages: a path as it is, and a URL without its user, password and parameters.
func Redact(address string) string {
	kind, err := KindOf(address)
	if kind == SQLite {
		return address
	}
	u, splitErr := split(address)
	if err != nil || splitErr != nil {
		return "the database URL"
	}
	return u.scheme + "://" + u.hosts + u.path
}

// parts is a URL, still escaped. net/url cannot cut one that lists several hosts.
type parts struct{ scheme, user, hosts, path, query string }

func split(address string) (u parts, err error) {
	u.scheme, u.hosts, _ = strings.Cut(address, "://")
	if end := strings.IndexAny(u.hosts, "/?#"); end >= 0 {
		// A password that was not escaped could be in any part.
		if strings.Contains(u.hosts[end:], "@") {
			return parts{}, errStrayAt
		}
		u.path, u.query, _ = strings.Cut(u.hosts[end:], "?")
		u.hosts = u.hosts[:end]
	}
	if at := strings.LastIndexByte(u.hosts, '@'); at >= 0 {
		u.user, u.hosts = u.hosts[:at], u.hosts[at+1:]
	}
	for host := range strings.SplitSeq(u.hosts, ",") {
		// What follows the colon of postgres://app:secret/name is no port.
		if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') && strings.Trim(host[colon+1:], "0123456789") != "" {
			return parts{}, errMalformed
		}
	}
	return u, nil
}

// ParsePostgres reads a postgres:// URL as pgx does.
func ParsePostgres(address string) (*pgxpool.Config, error) {
	if _, err := split(address); err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(address)
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		if _, bad := errors.AsType[*url.Error](err); bad || strings.Contains(err.Error(), "as URL") {
			return nil, errMalformed
		}
		parseErr.ConnString = "the database URL"
	}
	return config, err
}

// SQLiteURI names the file at an absolute path to the driver, whatever characters the path has.
func SQLiteURI(path string, parameters url.Values) string {
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: parameters.Encode()}).String()
}
