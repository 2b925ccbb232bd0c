package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/go-sql-driver/mysql"

	"github.com/dibs/dibs/internal/store"
)

// The server's error numbers.
const (
	tooManyConnections = 1040
	shuttingDown       = 1053
	nullValue          = 1048 // which is how Append fails
	duplicateKey       = 1062
	noSuchTable        = 1146
	userHasTooMany     = 1203
	lockTimeout        = 1205
	deadlock           = 1213
	accessDenied       = 1227
	readOnly           = 1290
	brokenView         = 1356
	outOfRange         = 1690 // which is how require fails
	killed             = 1927
	idleTooLong        = 4031
)

var (
	errNotPrimary = errors.New("dibs needs the primary")
	errChanged    = errors.New("the server's settings have changed")
	errRestoring  = errors.New("a dump is being restored, or its restore has failed and must be run again")
)

// number returns the server's number for an error, or zero.
func number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// unmet reports whether err is a condition's way to stop a transaction.
func unmet(err error) bool { return number(err) == outOfRange || number(err) == nullValue }

// lost reports whether err is the connection's fault, so that another might do.
func lost(err error) bool {
	switch number(err) {
	case shuttingDown, readOnly, killed, idleTooLong:
		return true
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn) ||
		errors.Is(err, io.EOF) || errors.Is(err, errChanged)
}

// classify marks the failures to open that may pass.
func classify(err error) error {
	n := number(err)
	if lost(err) || n == tooManyConnections || n == userHasTooMany || n == lockTimeout ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errNotPrimary) || errors.Is(err, errRestoring) {
		return fmt.Errorf("%w: %w", store.ErrUnreachable, err)
	}
	return err
}
