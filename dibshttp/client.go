package dibshttp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
)

// The errors that a Client has and a Registry has not.
var (
	ErrUnauthorized = errors.New("unauthorized") // the token is missing or wrong
	ErrForbidden    = errors.New("forbidden")    // the token lacks the right, or is not for the space
)

const (
	defaultRetryFor = 10 * time.Second
	// attemptTimeout is longer than the service takes to give up on its database.
	attemptTimeout        = 30 * time.Second
	firstPause, lastPause = 20 * time.Millisecond, time.Second
	maxReplyBytes         = 64 << 20
	// maxIdleConnections replaces the 2 of http.DefaultTransport, with which a busy program would dial for most calls.
	maxIdleConnections = 256
)

// A Client has the operations, types and errors of a [dibs.Registry], for one that is served over HTTP. It is safe for
// concurrent use. Import, export, attach, verify and changes of rules are not among them: they need the database.
//
// It repeats a write whose outcome is unknown, as after a lost reply or a 503. The result may then be that of a repeat:
// Changed is false, and nothing is counted as released or erased. A request's Actor is ignored, since the service
// records the token's name.
type Client struct {
	Space // the space "default"

	// HTTP sends the requests. It may be replaced before the first call.
	HTTP *http.Client
	// RetryFor is how long a write is repeated before it fails with [dibs.ErrUnavailable]. It starts as 10 seconds.
	RetryFor time.Duration

	url, token string
}

// NewClient returns a client of the service at url, which may have a path prefix. With an empty token it can only check
// names in public spaces, one at a time.
func NewClient(url, token string) *Client {
	c := &Client{url: strings.TrimSuffix(url, "/"), token: token, RetryFor: defaultRetryFor}
	c.Space = c.In("", "")
	c.HTTP = &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxIdleConnections, IdleConnTimeout: 90 * time.Second},
		// A redirect would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c
}

// In is [dibs.Registry.In].
func (c *Client) In(space, scope string) Space {
	return Space{client: c, place: wire.Place{Space: wire.Text(space), Scope: wire.Text(scope)}}
}

// Close closes the idle connections.
func (c *Client) Close() error {
	c.HTTP.CloseIdleConnections()
	return nil
}

// A request is one call of an endpoint: a POST if it has a body.
type request struct {
	path  string
	query url.Values
	body  any
	job   bool // its work grows with the names
	// gone is the error that a repeat gets if an earlier attempt took effect.
	gone error
}

// get reads an endpoint's reply.
func get[T any](ctx context.Context, c *Client, path string, query url.Values) (reply T, err error) {
	err = c.attempt(ctx, request{path: path, query: query}, &reply)
	return reply, err
}

// write sends r until its outcome is known. Where a repeat meets r.gone, the reply is the zero value.
func write[T any](ctx context.Context, c *Client, r request) (reply T, err error) {
	end := time.Now().Add(c.RetryFor)
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		var fresh T
		err = c.attempt(ctx, r, &fresh)
		switch {
		case err == nil:
			return fresh, nil
		case pause > firstPause && errors.Is(err, r.gone):
			return reply, nil
		case !errors.Is(err, dibs.ErrUnavailable) || !time.Now().Before(end):
			return reply, err
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-time.After(pause/2 + rand.N(pause/2)): // so that clients do not all return at once
		}
	}
}

// attempt sends r once, and decodes a successful reply.
func (c *Client) attempt(ctx context.Context, r request, reply any) error {
	timeout := attemptTimeout
	if r.job {
		timeout = jobTimeout
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := c.newRequest(bounded, r)
	if err != nil {
		return err
	}
	status, body, err := c.exchange(req)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		// Only the text is kept: our own timeout must not pass for the caller's.
		return fmt.Errorf("%w: %s", dibs.ErrUnavailable, err.Error())
	case status != http.StatusOK && status != http.StatusCreated:
		return errorOf(status, body)
	}
	if err := json.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("the reply to %s is not from dibs: %w", r.path, err)
	}
	return nil
}

func (c *Client) newRequest(ctx context.Context, r request) (*http.Request, error) {
	method, body := http.MethodGet, io.Reader(nil)
	if r.body != nil {
		encoded, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		method, body = http.MethodPost, bytes.NewReader(encoded)
	}
	req, err := http.NewRequestWithContext(ctx, method, c.url+r.path, body)
	if err != nil || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return nil, fmt.Errorf("%w: the service's URL must be like http://127.0.0.1:8080", dibs.ErrInvalid)
	}
	req.URL.RawQuery = r.query.Encode()
	if body != nil {
		req.Header.Set("Content-Type", jsonType[0])
	}
	// A token that was read from a file ends in a line feed.
	if token := strings.TrimSpace(c.token); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return req, nil
}

func (c *Client) exchange(req *http.Request) (status int, body []byte, err error) {
	reply, err := c.HTTP.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return 0, nil, failure.Err // without the URL, which has a name in it
	}
	defer reply.Body.Close()
	body, err = io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	return reply.StatusCode, body, err
}

// A refusal is a problem's text, and the error that it stands for.
type refusal struct {
	detail string
	cause  error
}

func (r refusal) Error() string { return r.detail }
func (r refusal) Unwrap() error { return r.cause }

// errorOf returns the error that a Registry would have had.
func errorOf(status int, body []byte) error {
	var p wire.Problem
	if json.Unmarshal(body, &p) != nil || p.Reason == "" { // the reply of a proxy, or of net/http
		p = wire.Problem{Detail: fmt.Sprintf("the reply was %d %s", status, http.StatusText(status))}
	}
	cause := p.Cause()
	switch {
	case p.Status == http.StatusUnprocessableEntity:
		return cause
	case cause != nil || p.Reason == "internal":
	case status == http.StatusUnauthorized:
		cause = ErrUnauthorized
	case status == http.StatusForbidden:
		cause = ErrForbidden
	case status == http.StatusRequestHeaderFieldsTooLarge:
		cause = dibs.ErrInvalid
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		cause = dibs.ErrUnavailable
	}
	return refusal{p.Detail, cause}
}
