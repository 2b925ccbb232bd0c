package dibshttp

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
	"github.com/dibs/dibs/names"
)

// Ready is [dibs.Registry.Ready].
func (c *Client) Ready(ctx context.Context) error {
	_, err := get[wire.Status](ctx, c, "/readyz", nil)
	return err
}

// Stats is [dibs.Registry.Stats], of the node that answers.
func (c *Client) Stats(ctx context.Context) (dibs.Stats, error) {
	return get[dibs.Stats](ctx, c, "/v1/stats", nil)
}

// Spaces is [dibs.Registry.Spaces], but for those that the token is not for.
func (c *Client) Spaces(ctx context.Context) ([]dibs.SpaceInfo, error) {
	reply, err := get[wire.Spaces](ctx, c, "/v1/spaces", nil)
	return reply.Spaces, err
}

// AddSpace is [dibs.Registry.AddSpace]. A rules file is read by this process.
func (c *Client) AddSpace(ctx context.Context, name string, o dibs.SpaceOptions) (err error) {
	if o.Rules != "" && o.RuleSet != nil {
		return fmt.Errorf("%w: give Rules or RuleSet, but not both", dibs.ErrInvalid)
	}
	if o.Rules != "" {
		if o.RuleSet, err = names.Load(o.Rules); err != nil {
			return err
		}
	}
	body := wire.AddSpace{Space: wire.Text(name), Scoped: o.Scoped, Public: o.Public}
	if o.RuleSet != nil {
		body.Rules = wire.Text(o.RuleSet.TOML())
	}
	return c.command(ctx, request{path: "/v1/spaces/add", body: body})
}

// SetPublic is [dibs.Registry.SetPublic].
func (c *Client) SetPublic(ctx context.Context, name string, public bool) error {
	return c.command(ctx, request{path: "/v1/spaces/set", body: wire.SetSpace{Space: wire.Text(name), Public: &public}})
}

// DropSpace is [dibs.Registry.DropSpace].
func (c *Client) DropSpace(ctx context.Context, name string) error {
	return c.command(ctx, request{path: "/v1/spaces/drop", body: wire.DropSpace{Space: wire.Text(name)}, job: true, gone: dibs.ErrNoSpace})
}

// Tickets is [dibs.Registry.Tickets].
func (c *Client) Tickets(ctx context.Context) ([]dibs.PendingTicket, error) {
	reply, err := get[wire.Tickets](ctx, c, "/v1/tickets", nil)
	return reply.Tickets, err
}

// DecideTicket is [dibs.Registry.DecideTicket].
func (c *Client) DecideTicket(ctx context.Context, id string, commit bool) error {
	return c.command(ctx, request{path: "/v1/tickets/decide", body: wire.DecideTicket{Ticket: wire.Text(id), Commit: &commit}, gone: dibs.ErrNoTicket})
}

// command is a write whose reply tells nothing more than its status.
func (c *Client) command(ctx context.Context, r request) error {
	_, err := write[struct{}](ctx, c, r)
	return err
}

// Join is [dibs.Registry.Join]. It sends no request, and the transaction must find dibs_tickets by that name.
func (*Client) Join(ctx context.Context, tx *sql.Tx) (ticket string, err error) {
	return join(func(insert string) error {
		_, err := tx.ExecContext(ctx, insert)
		return err
	})
}

// JoinPgx is Join for a transaction of pgx.
func (*Client) JoinPgx(ctx context.Context, tx pgx.Tx) (ticket string, err error) {
	return join(func(insert string) error {
		_, err := tx.Exec(ctx, insert, pgx.QueryExecModeSimpleProtocol) // each is new, and would fill the cache
		return err
	})
}

// join writes the ticket as a literal, since placeholders differ between databases. It has only letters and digits.
func join(exec func(insert string) error) (string, error) {
	ticket := rand.Text()
	if err := exec("INSERT INTO dibs_tickets (id) VALUES ('" + ticket + "')"); err != nil {
		return "", fmt.Errorf("inserting a ticket: %w", err)
	}
	return ticket, nil
}
