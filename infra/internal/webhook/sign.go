package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// minKey is the shortest key that Standard Webhooks recommends, in bytes.
const minKey = 24

// ParseSecret returns the key in a Standard Webhooks secret. Its error never quotes the secret.
func ParseSecret(secret string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) < minKey {
		return nil, errors.New("the secret must be whsec_ and the base64 of at least 24 bytes, such as `openssl rand -base64 32` prints")
	}
	return key, nil
}

// addHeaders signs each attempt afresh, because receivers refuse an old timestamp.
func (p Provider) addHeaders(request *http.Request, id engine.OperationID, body []byte) {
	for name, values := range p.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	if len(p.Key) == 0 {
		return
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, p.Key)
	mac.Write([]byte(string(id) + "." + timestamp + "."))
	mac.Write(body)
	request.Header.Set("Webhook-Id", string(id))
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}
