// Package webhook is the engine's provider for HTTP endpoints.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	maxReply      = 4096 // bytes read of a reply
	maxRetryAfter = 24 * time.Hour
)

// Provider posts an effect to URL under its operation id, as Idempotency-Key.
type Provider struct {
	URL string
	// LookupURL, with {id} for the operation id, answers GET with 2xx if the
	// operation was applied and with 404 if it was not. It is optional.
	LookupURL       string
	DeduplicatesFor time.Duration
	Transport       http.RoundTripper // nil is http.DefaultTransport
	Key             []byte            // if set, requests carry a Standard Webhooks signature
	Header          http.Header       // added to every request
}

var _ engine.Provider = Provider{}

// Guarantees implements [engine.Provider].
func (p Provider) Guarantees() engine.Guarantees {
	return engine.Guarantees{DeduplicatesFor: p.DeduplicatesFor, CanLookUp: p.LookupURL != ""}
}

// Send implements [engine.Provider].
func (p Provider) Send(ctx context.Context, id engine.OperationID, body []byte) (engine.Reply, error) {
	if len(body) == 0 {
		return engine.Reply{Answer: engine.Declined, Text: "not sent: the body is empty"}, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL, bytes.NewReader(body))
	if err != nil {
		return engine.Reply{Answer: engine.NotApplied, Text: "not sent: " + withoutURL(err).Error()}, nil
	}
	// net/http silently resends a request with this header when a reused
	// connection drops, unless it has a body that cannot be read again.
	request.Header.Set("Content-Type", "application/json")
	p.addHeaders(request, id, body)
	request.Header.Set("Idempotency-Key", string(id))
	request.GetBody = nil

	status, reply, err := p.do(request)
	switch {
	case neverConnected(err):
		return engine.Reply{Answer: engine.NotApplied, Text: "not sent: " + err.Error()}, nil
	case err != nil:
		return engine.Reply{}, err
	case status/100 == 2:
		reply.Answer = engine.Applied
	case status == http.StatusTooManyRequests, status == http.StatusUnauthorized, status == http.StatusForbidden,
		status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		reply.Answer = engine.NotApplied // an expired credential or a missing route must not decline every effect for good
	case status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusConflict:
		reply.Answer = engine.Declined
	default: // a 5xx can come from a proxy whose upstream went on, and a 409 from a request still in progress
		return engine.Reply{RetryAfter: reply.RetryAfter}, errors.New(reply.Text)
	}
	return reply, nil
}

func neverConnected(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return ok && failed.Op == "dial" || untrusted
}

// LookUp implements [engine.Provider].
func (p Provider) LookUp(ctx context.Context, id engine.OperationID) (engine.Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.ReplaceAll(p.LookupURL, "{id}", url.PathEscape(string(id))), nil)
	if err != nil {
		return engine.Reply{}, withoutURL(err)
	}
	p.addHeaders(request, id, nil)
	status, reply, err := p.do(request)
	switch {
	case err != nil:
		return engine.Reply{}, err
	case status/100 == 2:
		reply.Answer = engine.Applied
	case status == http.StatusNotFound:
		reply.Answer = engine.NotApplied
	default:
		return engine.Reply{RetryAfter: reply.RetryAfter}, errors.New(reply.Text)
	}
	return reply, nil
}

// do follows no redirect: that would turn a POST into a GET, and its 200 into a false receipt.
func (p Provider) do(request *http.Request) (int, engine.Reply, error) {
	client := http.Client{
		Transport:     p.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request) //nolint:gosec // the URL is the service's own configuration
	if err != nil {
		return 0, engine.Reply{}, withoutURL(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // the status has already answered

	reply := engine.Reply{Text: strings.TrimSpace(string(body)), RetryAfter: retryAfter(response.Header.Get("Retry-After"))}
	if response.StatusCode/100 != 2 {
		reply.Text = strings.TrimSpace(response.Status + " " + reply.Text)
	}
	return response.StatusCode, reply, nil
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(0, min(time.Until(at), maxRetryAfter))
	}
	return 0
}

// withoutURL keeps a secret in the URL out of the stored reply.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no reply: %w", failed.Err)
	}
	return err
}
