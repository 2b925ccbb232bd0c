// Package mysql keeps dibs's tables in MySQL or MariaDB, on one server or in a replication group. It needs no rights
// beyond one database, so it has no triggers and no stored programs.
package mysql

import (
	"context"
	"fmt"

	"github.com/dibs/dibs/internal/dburl"
	"github.com/dibs/dibs/internal/store"
)

// Store is a store.Store.
type Store struct {
	pool  *pool
	where string
}

var _ store.Store = (*Store)(nil)

// Open connects to the primary among the hosts of a mysql:// URL, and reports whether it made the tables.
func Open(ctx context.Context, address string, setup store.Setup) (s *Store, created bool, err error) {
	p, err := newPool(address)
	if err != nil {
		return nil, false, err
	}
	s = &Store{pool: p, where: dburl.Redact(address)}
	err = p.use(ctx, func(c *conn) (err error) {
		created, err = prepare(ctx, c, setup)
		return err
	})
	if err != nil {
		_ = p.close()
		return nil, false, fmt.Errorf("%s: %w", s, classify(err))
	}
	return s, created, nil
}

// Tickets returns the table of tickets in the store's own database. It is closed with the store.
func (s *Store) Tickets() store.Tickets { return &tickets{pool: s.pool} }

func (s *Store) String() string { return s.where }

// Close implements store.Store.
func (s *Store) Close() error { return s.pool.close() }

// Report implements store.Store.
func (s *Store) Report(ctx context.Context, reader int64, at store.Cursor) error {
	return s.pool.quick(ctx, func(ctx context.Context, c *conn) error {
		return c.exec(ctx, bind("INSERT INTO dibs_reports VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE seq = ?, token = ?",
			reader, at.Seq, at.Token, at.Seq, at.Token))
	})
}

// Reports implements store.Store.
func (s *Store) Reports(ctx context.Context, readers []int64) (map[int64]int64, error) {
	reports := make(map[int64]int64, len(readers))
	if len(readers) == 0 {
		return reports, nil
	}
	query := bind(`SELECT reader, r.seq FROM dibs_reports r STRAIGHT_JOIN dibs_log l ON l.seq = r.seq AND l.token = r.token
		WHERE reader IN (?)`, readers)
	err := s.pool.quick(ctx, func(ctx context.Context, c *conn) error {
		return c.query(ctx, query, func(v values) error {
			reports[v.int(0)] = v.int(1)
			return nil
		})
	})
	return reports, err
}
