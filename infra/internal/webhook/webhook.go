// Package webhook is the engine's provider for HTTP endpoints.
package webhook

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jobsafety/jobsafety/domain/engine"
)

const (
	leastRetryAfter = 100 * time.Millisecond
	maxRetryAfter   = 24 * time.Hour
)

// errNotSent marks a request for which no connection was obtained, so that none of it has left.
var errNotSent = errors.New("not sent")

// Provider posts an effect to URL under its operation id, as Idempotency-Key.
type Provider struct {
	URL string
	// LookupURL, with {id} for the operation id, answers GET with 2xx if the
	// operation was applied and with 404 if it was not. It is optional.
	LookupURL       string
	DeduplicatesFor time.Duration
	Transport       http.RoundTripper           // nil is like http.DefaultTransport
	Signers         []*standardwebhooks.Webhook // each adds a signature
	Header          http.Header                 // added to every request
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
	status, reply, err := p.do(ctx, http.MethodPost, p.URL, id, body)
	switch {
	case errors.Is(err, errNotSent):
		return engine.Reply{Answer: engine.NotApplied, Text: err.Error(), Unavailable: true}, nil
	case err != nil:
		return engine.Reply{}, err
	case status/100 == 2:
		reply.Answer = engine.Applied
	case status/100 != 4, status == http.StatusRequestTimeout, status == http.StatusConflict:
		// A 5xx can come from a proxy whose upstream went on, and a 409 from a request still in progress.
		return engine.Reply{RetryAfter: reply.RetryAfter}, errors.New(reply.Text)
	case reply.Unavailable, reply.RetryAfter > 0, status == http.StatusForbidden, status == http.StatusNotFound,
		status == http.StatusLocked, status == http.StatusTooEarly:
		reply.Answer = engine.NotApplied // an expired credential or a missing route must not decline every effect for good
	default:
		reply.Answer = engine.Declined
	}
	return reply, nil
}

// turnsAllAway reports whether a status is about the receiver or our access to it, and not about one request.
func turnsAllAway(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusMethodNotAllowed, http.StatusProxyAuthRequired,
		http.StatusGone, http.StatusMisdirectedRequest, http.StatusTooManyRequests:
		return true
	}
	return false
}

// LookUp implements [engine.Provider].
func (p Provider) LookUp(ctx context.Context, id engine.OperationID) (engine.Reply, error) {
	status, reply, err := p.do(ctx, http.MethodGet, strings.ReplaceAll(p.LookupURL, "{id}", url.PathEscape(string(id))), id, nil)
	switch {
	case err != nil:
		return engine.Reply{Unavailable: errors.Is(err, errNotSent)}, err
	case status/100 == 2:
		reply.Answer = engine.Applied
	case status == http.StatusNotFound:
		reply.Answer = engine.NotApplied
	default:
		return reply, errors.New(reply.Text)
	}
	return reply, nil
}

// CheckedLookUp is LookUp for a URL that may be a search, which answers 200 whatever
// it finds. It believes "applied" only if an id that was never sent is not found.
func (p Provider) CheckedLookUp(ctx context.Context, id engine.OperationID) (engine.Reply, error) {
	reply, err := p.LookUp(ctx, id)
	if err != nil || reply.Answer != engine.Applied {
		return reply, err
	}
	switch control, err := p.LookUp(ctx, engine.Effect{Key: rand.Text()}.ID()); {
	case err != nil:
		return control, fmt.Errorf("it was found, but an id that was never sent got no 404: %w", err)
	case control.Answer == engine.Applied:
		return engine.Reply{}, engine.ErrUselessLookup
	}
	return reply, nil
}

// do follows no redirect: that would turn a POST into a GET, and its 200 into a false receipt.
func (p Provider) do(ctx context.Context, method, address string, id engine.OperationID, body []byte) (int, engine.Reply, error) {
	// A transport that reports neither event may have sent the request.
	var asked, connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := p.newRequest(ctx, method, address, id, body)
	if err != nil {
		return 0, engine.Reply{}, fmt.Errorf("%w: %w", errNotSent, withoutURL(err))
	}
	client := http.Client{
		Transport:     p.transport(),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	switch {
	case err != nil && !connected.Load() && (asked.Load() || failedToDial(err)):
		return 0, engine.Reply{}, fmt.Errorf("%w: %w", errNotSent, withoutURL(err))
	case err != nil:
		return 0, engine.Reply{}, fmt.Errorf("no reply: %w", withoutURL(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, engine.MaxReceipt))
	if err != nil { // half a body could pass for a whole one
		if response.StatusCode/100 == 2 && method == http.MethodPost && (p.LookupURL != "" || p.DeduplicatesFor > 0) {
			return 0, engine.Reply{}, fmt.Errorf("%s, but the receipt was cut off: %w", response.Status, err)
		}
		text = nil // the status has answered
	}

	reply := engine.Reply{Text: strings.TrimSpace(string(text)), Unavailable: turnsAllAway(response.StatusCode)}
	if response.StatusCode/100 != 2 {
		reply.Text, reply.RetryAfter = strings.TrimSpace(response.Status+" "+reply.Text), retryAfter(response.Header.Get("Retry-After"))
	}
	return response.StatusCode, reply, nil
}

func failedToDial(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

func (p Provider) newRequest(ctx context.Context, method, address string, id engine.OperationID, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if method != http.MethodPost {
		return request, p.addHeaders(request, id, nil)
	}
	request.Header.Set("Content-Type", "application/json")
	err = p.addHeaders(request, id, body)
	// net/http silently resends a request with this header when a reused
	// connection drops, unless it has a body that cannot be read again.
	request.Header.Set("Idempotency-Key", string(id))
	request.GetBody = nil
	return request, err
}

func (p Provider) transport() http.RoundTripper {
	if p.Transport != nil {
		return p.Transport
	}
	if http.DefaultTransport != standardTransport { // the program has put its own there
		return http.DefaultTransport
	}
	return keepingTransport()
}

var standardTransport = http.DefaultTransport

// keepingTransport keeps a connection for each call at once. The standard one keeps two, and opens the rest anew each time.
var keepingTransport = sync.OnceValue(func() http.RoundTripper {
	standard, ok := standardTransport.(*http.Transport)
	if !ok {
		return standardTransport
	}
	keeping := standard.Clone()
	keeping.MaxIdleConnsPerHost = keeping.MaxIdleConns
	return keeping
})

// retryAfter is above zero if the header is valid, since even "now" says that the request may be repeated.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return max(leastRetryAfter, min(time.Duration(seconds)*time.Second, maxRetryAfter))
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(leastRetryAfter, min(time.Until(at), maxRetryAfter))
	}
	return 0
}

// withoutURL keeps a secret in the URL out of the stored reply.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
