package traffic

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/jobsafety/jobsafety/domain/lab"
)

// HTTP is a transport for the lab's own provider, whose bodies are small.
type HTTP struct{ Next http.RoundTripper }

// RoundTrip implements [http.RoundTripper].
func (h HTTP) RoundTrip(request *http.Request) (*http.Response, error) {
	t := from(request.Context())
	if t == nil {
		return h.Next.RoundTrip(request)
	}
	command := request.Method + " " + request.URL.Path
	if request.Body != nil {
		request = request.Clone(request.Context())
		command += "\nIdempotency-Key: " + request.Header.Get("Idempotency-Key") + "\n\n" + reread(&request.Body)
	}
	response, err := h.Next.RoundTrip(request)
	if err != nil {
		t.add(lab.Exchange{Layer: lab.External, Command: command, Reply: "no reply: " + err.Error(), Failed: true})
		return nil, err
	}
	t.add(lab.Exchange{Layer: lab.External, Command: command, Reply: response.Status + " " + reread(&response.Body)})
	return response, nil
}

// reread returns a body's text and leaves it to be read again.
func reread(body *io.ReadCloser) string {
	data, _ := io.ReadAll(*body) // whatever arrived is the evidence
	_ = (*body).Close()
	*body = io.NopCloser(bytes.NewReader(data))
	return strings.TrimSpace(string(data))
}
