package webhook

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// minKey is the shortest key that Standard Webhooks recommends, in bytes.
const minKey = 24

var errSecret = errors.New("the secret must be whsec_ and the base64 of at least 24 bytes, such as `openssl rand -base64 32` prints; put a space between two")

// ParseSecrets reads Standard Webhooks secrets that are separated by white space. Its error never quotes one.
func ParseSecrets(secrets string) (signers []*standardwebhooks.Webhook, err error) {
	for secret := range strings.FieldsSeq(secrets) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) < minKey {
			return nil, errSecret
		}
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return nil, errSecret
		}
		signers = append(signers, signer)
	}
	if secrets != "" && len(signers) == 0 {
		return nil, errSecret
	}
	return signers, nil
}

// addHeaders signs each attempt afresh, because receivers refuse an old timestamp.
func (p Provider) addHeaders(request *http.Request, id engine.OperationID, body []byte) error {
	for name, values := range p.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	if host := request.Header.Get("Host"); host != "" { // net/http takes it only from here
		request.Host = host
	}
	if len(p.Signers) == 0 {
		return nil
	}
	now, signatures := time.Now(), make([]string, len(p.Signers))
	for i, signer := range p.Signers {
		var err error
		if signatures[i], err = signer.Sign(string(id), now, body); err != nil {
			return err
		}
	}
	request.Header.Set(standardwebhooks.HeaderWebhookID, string(id))
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}
