// Package namequery streams the result of one query from PostgreSQL, MySQL or SQLite, for an import. It only reads,
// over a connection of its own, and one statement sees one snapshot. No error repeats a password.
package namequery

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/dburl"
	"github.com/dibs/dibs/internal/namefile"
)

const connectTimeout = 10 * time.Second

// Result is a query that is running. Close ends it at once, however many rows are left.
type Result interface {
	namefile.Result
	Close()
}

// Open starts a query on the database at address: a URL, or the path of a SQLite file.
func Open(ctx context.Context, address, query string) (Result, error) {
	kind, err := dburl.KindOf(address)
	if err != nil {
		return nil, err
	}
	query = strings.TrimRight(query, "; \t\r\n")
	switch {
	case query == "":
		return nil, errors.New("the query is empty")
	case kind == dburl.Postgres:
		return openPostgres(ctx, address, query)
	case kind == dburl.MySQL:
		return openMySQL(ctx, address, query)
	}
	return openSQLite(ctx, address, query)
}

// binaryID spells 16 bytes as a UUID, and any others in hex.
func binaryID(id []byte) string {
	text := hex.EncodeToString(id)
	if len(id) == 16 {
		return text[:8] + "-" + text[8:12] + "-" + text[12:16] + "-" + text[16:20] + "-" + text[20:]
	}
	return text
}

func errQuery(err error) error { return fmt.Errorf("the query failed: %w", err) }
