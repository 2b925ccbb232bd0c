package namequery

import (
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dibs/dibs/internal/dburl"
)

// postgresResult has the server write each value as text, which is right for every type.
type postgresResult struct {
	ctx    context.Context
	conn   *pgconn.PgConn
	rows   *pgconn.ResultReader
	labels []string
	bytea  []bool
}

func openPostgres(ctx context.Context, address, query string) (_ Result, err error) {
	pool, err := dburl.ParsePostgres(address)
	if err != nil {
		return nil, err
	}
	config := &pool.ConnConfig.Config
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "dibs import")
	config.RuntimeParams["client_encoding"] = "UTF8"
	// Settings are local, for a pooler's sake. With row_security off, a policy that would hide users is an error.
	begin := []string{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "SET LOCAL bytea_output = hex"}
	for setting, value := range map[string]string{"row_security": "off", "statement_timeout": "0"} {
		if config.RuntimeParams[setting] == "" {
			begin = append(begin, "SET LOCAL "+setting+" = "+value)
		}
	}
	r := &postgresResult{ctx: ctx}
	if r.conn, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, err
	}
	if err = r.conn.Exec(ctx, strings.Join(begin, ";")).Close(); err == nil {
		r.rows = r.conn.ExecParams(ctx, query, nil, nil, nil, nil) // which takes only one statement
		for _, field := range r.rows.FieldDescriptions() {
			r.labels, r.bytea = append(r.labels, field.Name), append(r.bytea, field.DataTypeOID == pgtype.ByteaOID)
		}
		if r.labels == nil {
			_, err = r.rows.Close()
		}
	}
	if err != nil {
		r.Close()
		return nil, errQuery(err)
	}
	return r, nil
}

func (r *postgresResult) Labels() []string { return r.labels }

func (r *postgresResult) Next() error {
	if r.rows.NextRow() {
		return nil
	}
	if _, err := r.rows.Close(); err != nil {
		return errQuery(err)
	}
	return io.EOF
}

func (r *postgresResult) bytes(column int) []byte {
	value := r.rows.Values()[column]
	if r.bytea[column] && len(value) >= len(`\x`) {
		value, _ = hex.AppendDecode(nil, value[len(`\x`):]) // the server wrote it
	}
	return value
}

func (r *postgresResult) Text(column int) string { return string(r.bytes(column)) }

func (r *postgresResult) ID(column int) string {
	if r.bytea[column] {
		return binaryID(r.bytes(column))
	}
	return r.Text(column)
}

func (r *postgresResult) Close() { _ = r.conn.Close(r.ctx) }
