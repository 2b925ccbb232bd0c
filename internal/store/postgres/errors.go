package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dibs/dibs/internal/store"
)

var (
	errRestoring = errors.New("the tables of dibs are missing or incomplete, as in the middle of a restore")
	errUnguarded = errors.New("the tables of dibs lack their primary keys or their triggers, as in the middle of a restore; " +
		"if the restore is over, run `dibs init`")
	errOtherVersion = errors.New("the tables of dibs are of another version, as after a restore or an upgrade: restart dibs")
	errReadOnly     = errors.New("the server is a standby or read-only, so its answers may be stale")
	errUnreplicated = errors.New("the wait for the synchronous standby was cancelled: the commit may be lost in a failover")
)

// SQLSTATE codes.
const (
	uniqueViolation  = "23505"
	readOnly         = "25006"
	noSuchDatabase   = "3D000"
	conditionFailed  = "40001"
	deadlock         = "40P01"
	noPrivilege      = "42501"
	noSuchColumn     = "42703"
	noSuchFunction   = "42883"
	noSuchTable      = "42P01"
	lockNotAvailable = "55P03"
)

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// explain gives the errors that callers tell apart their names.
func explain(err error) error {
	switch code(err) {
	case uniqueViolation, conditionFailed:
		return store.ErrConflict
	case lockNotAvailable, deadlock:
		return store.ErrLocked
	case readOnly:
		return errReadOnly
	case noSuchDatabase:
		return fmt.Errorf("%w: the server has no database of that name; make one with createdb", store.ErrMissing)
	case noSuchTable:
		return fmt.Errorf("%w: %s", errRestoring, err.Error())
	case noSuchColumn:
		return fmt.Errorf("%w: %s", errOtherVersion, err.Error())
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return errRestoring
	}
	return err
}

// poolerRefusal matches the lasting among PgBouncer's errors, which all have one code.
var poolerRefusal = regexp.MustCompile(`unsupported startup parameter|no such (database|user)|authentication failed`)

// mayPass reports whether a failure to open could end with no change to the settings.
func mayPass(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes: the connection, the server's resources, and its start or shutdown.
		passing := func(class string) bool { return strings.HasPrefix(e.Code, class) }
		return passing("08") && !poolerRefusal.MatchString(e.Message) || passing("53") || passing("57")
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, context.Canceled) {
		return false
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	for _, passing := range []error{io.ErrUnexpectedEOF, pgconn.ErrConnClosed, errRestoring, errUnguarded, errReadOnly, store.ErrLocked} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return connecting || network
}
