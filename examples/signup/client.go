package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// client makes the two calls to dibs that a sign-up needs.
type client struct {
	base, token string
	http        *http.Client
}

func newClient(base, token string) *client {
	return &client{strings.TrimSuffix(base, "/"), token, &http.Client{Timeout: 10 * time.Second}}
}

// A refusal is a definite no: the name is taken, or breaks a rule. After any
// other error the outcome is unknown, and the same call can safely be repeated.
type refusal struct{ detail string }

func (r *refusal) Error() string { return r.detail }

// hold keeps name for holder for a while, and returns it as it will be stored.
func (c *client) hold(ctx context.Context, name, holder string, d time.Duration) (string, error) {
	return c.post(ctx, "hold", map[string]any{"name": name, "owner": holder, "seconds": int(d.Seconds())})
}

// claim gives name to owner for good, taking over holder's hold.
func (c *client) claim(ctx context.Context, name, owner, holder string) error {
	_, err := c.post(ctx, "claim", map[string]any{"name": name, "owner": owner, "held_by": holder})
	return err
}

func (c *client) post(ctx context.Context, operation string, fields map[string]any) (name string, err error) {
	body, err := json.Marshal(fields)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+"/v1/"+operation, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()

	var reply struct{ Name, Detail string }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return "", fmt.Errorf("%s: %s: %w", operation, response.Status, err)
	}
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return reply.Name, nil
	case http.StatusConflict, http.StatusUnprocessableEntity:
		return "", &refusal{reply.Detail}
	}
	return "", fmt.Errorf("%s: %s: %s", operation, response.Status, reply.Detail)
}
