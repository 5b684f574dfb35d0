package jobs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/infra/internal/webhook"
)

// Webhook is a [Provider] that posts each effect to a URL, with its id as Idempotency-Key.
//
// A 2xx confirms the effect, and its body is the receipt. It is sent again if no connection was obtained, and after
// 401, 403, 404, 405, 407, 410, 421, 423, 425, 429, or another 4xx with Retry-After. 408, 409, a 5xx, a
// redirect or a lost reply leaves the outcome unknown. Any other 4xx declines it.
//
// A 2xx whose body is cut off counts as a lost reply if LookupURL or DeduplicatesFor is set, and otherwise has an empty receipt.
type Webhook struct {
	URL string
	// LookupURL is optional, and has {id} for the effect's id. It answers GET with 2xx if the effect
	// was applied, and with 404 if it was not. A 2xx counts only if an id that was never sent gets 404.
	LookupURL string
	// DeduplicatesFor is how long the receiver honours Idempotency-Key. Zero is not at all.
	DeduplicatesFor time.Duration
	// RepeatIsHarmless is [Guarantees.RepeatIsHarmless].
	RepeatIsHarmless bool
	// Secret, if set, signs requests as Standard Webhooks does. It is "whsec_" and the base64 of
	// at least 24 bytes. During a rotation give both secrets, with a space between them.
	Secret string
	// Header is added to every request, for credentials, a Host or another Content-Type. A header whose name
	// speaks of credentials or an account, such as Authorization or X-Merchant-Id, tells one service's effects from another's.
	Header http.Header
	// Transport defaults to a copy of [http.DefaultTransport] that keeps more connections open. It must not retry.
	Transport http.RoundTripper
}

// Guarantees implements [Provider].
func (w Webhook) Guarantees() Guarantees {
	return Guarantees{DeduplicatesFor: w.DeduplicatesFor, CanLookUp: w.LookupURL != "", RepeatIsHarmless: w.RepeatIsHarmless}
}

// Send implements [Provider].
func (w Webhook) Send(ctx context.Context, id string, body []byte) (Reply, error) {
	client, err := w.client()
	if err != nil {
		return Reply{}, err
	}
	return publicReply(client.Send(ctx, engine.OperationID(id), body))
}

// LookUp implements [Provider].
func (w Webhook) LookUp(ctx context.Context, id string) (Reply, error) {
	client, err := w.client()
	if err != nil {
		return Reply{}, err
	}
	return publicReply(client.CheckedLookUp(ctx, engine.OperationID(id)))
}

func (w Webhook) client() (client webhook.Provider, err error) {
	client = webhook.Provider{URL: w.URL, LookupURL: w.LookupURL, DeduplicatesFor: w.DeduplicatesFor, Header: w.Header, Transport: w.Transport}
	client.Signers, err = webhook.ParseSecrets(w.Secret)
	return client, err
}

// identify says where requests go, and as whom. Both are stored, and a URL may hold a secret, so all but
// its host is hashed. The credentials' hash is too short to confirm a guess at a password.
func (w Webhook) identify() (destination, credentials string) {
	address, err := url.Parse(w.URL)
	if err != nil {
		return "", "" // check reports it
	}
	header := http.Header{}
	for name, values := range w.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	where := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", address.Scheme, address.RequestURI(), address.User.Username(), header.Get("Host")))
	destination = fmt.Sprintf("%s#%x", strings.ToLower(address.Host), where[:4])
	if w.Transport != nil { // it may add credentials of its own
		return destination, ""
	}
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return !namesAnAccount.MatchString(idOfAProcess.ReplaceAllString(name, ""))
	})
	if len(header) > 0 || address.User != nil {
		account := sha256.Sum256(fmt.Appendf(nil, "%q %q", address.User, header))
		credentials = fmt.Sprintf("%x", account[:2])
	}
	var secrets []string
	for secret := range strings.FieldsSeq(w.Secret) {
		sum := sha256.Sum256([]byte(strings.TrimPrefix(secret, "whsec_")))
		secrets = append(secrets, fmt.Sprintf("%x", sum[:2]))
	}
	return destination, credentials + "/" + strings.Join(secrets, " ")
}

// These leave out headers such as User-Agent, which may differ between the programs and releases of one service.
var (
	namesAnAccount = regexp.MustCompile(`(?i)auth|key|token|secret|pass|cred|cookie|sign|account|tenant|org|merchant|behalf|user(?:name)?$|id$`)
	idOfAProcess   = regexp.MustCompile(`(?i)(?:instance|replica|pod|node|host|process|worker|build|release|deploy(?:ment)?|request|trace|span|correlation)[-_]?id$`)
)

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
		} else if strings.EqualFold(name, "Host") && (len(values) != 1 || !httpguts.ValidHostHeader(values[0])) {
			p.addf("Header's Host must be one host name, with a port if it needs one")
		}
	}
	_, err := w.client()
	return errors.Join(append(p, err)...)
}

func isHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != ""
}
