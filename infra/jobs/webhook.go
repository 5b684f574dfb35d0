package jobs

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/webhook"
)

// Webhook is a [Provider] that posts each effect to a URL, with its id as Idempotency-Key.
//
// A 2xx confirms the effect, and its body is the receipt. After 401, 403, 404, 405, 429 or a failure
// to connect it is sent again, no sooner than Retry-After. Any other 4xx but 408 and 409
// declines it. Everything else, a redirect included, leaves the outcome unknown.
type Webhook struct {
	URL string
	// LookupURL is optional, and has {id} for the effect's id. It answers GET with
	// 2xx if the effect was applied, and with 404 if it was not.
	LookupURL string
	// DeduplicatesFor is how long the receiver honours Idempotency-Key. Zero is not at all.
	DeduplicatesFor time.Duration
	// Secret, if set, signs requests as Standard Webhooks does. It is "whsec_" and
	// the base64 of at least 24 bytes.
	Secret string
	// Header is added to every request, for credentials or another Content-Type.
	Header http.Header
	// Transport defaults to [http.DefaultTransport]. It must not retry.
	Transport http.RoundTripper
}

// Guarantees implements [Provider].
func (w Webhook) Guarantees() Guarantees {
	return Guarantees{DeduplicatesFor: w.DeduplicatesFor, CanLookUp: w.LookupURL != ""}
}

// Send implements [Provider].
func (w Webhook) Send(ctx context.Context, id string, body []byte) (Reply, error) {
	client, err := w.client()
	if err != nil {
		return Reply{}, err
	}
	reply, err := client.Send(ctx, engine.OperationID(id), body)
	return Reply(reply), err
}

// LookUp implements [Provider].
func (w Webhook) LookUp(ctx context.Context, id string) (Reply, error) {
	client, err := w.client()
	if err != nil {
		return Reply{}, err
	}
	reply, err := client.LookUp(ctx, engine.OperationID(id))
	return Reply(reply), err
}

func (w Webhook) client() (client webhook.Provider, err error) {
	client = webhook.Provider{URL: w.URL, LookupURL: w.LookupURL, Header: w.Header, Transport: w.Transport}
	if w.Secret != "" {
		client.Key, err = webhook.ParseSecret(w.Secret)
	}
	return client, err
}

// check quotes no URL or header, since either may hold a secret.
func (w Webhook) check() error {
	var p problems
	if !isHTTP(w.URL) {
		p.addf("URL must be an absolute http or https URL")
	}
	if w.LookupURL != "" && (!strings.Contains(w.LookupURL, "{id}") || !isHTTP(strings.ReplaceAll(w.LookupURL, "{id}", "id"))) {
		p.addf("LookupURL must be an absolute http or https URL that contains {id}")
	}
	for name, values := range w.Header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			p.addf("Header has a name or value that HTTP does not allow, such as one with a line break")
		}
	}
	_, err := w.client()
	return errors.Join(append(p, err)...)
}

func isHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != ""
}
