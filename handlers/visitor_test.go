package handlers_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
)

// visitor is one person's browser: it keeps cookies, and follows no redirect by itself.
type visitor struct {
	t      *testing.T
	base   string
	client *http.Client
	header http.Header
}

func (d *dashboard) visitor() visitor {
	return visitor{d.t, d.server.URL, &http.Client{
		Transport:     d.server.Client().Transport,
		Jar:           must(cookiejar.New(nil))(d.t),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, http.Header{}}
}

// with is the same visitor, sending one more header.
func (v visitor) with(name, value string) visitor {
	v.header = v.header.Clone()
	v.header.Set(name, value)
	return v
}

// as signs in with "name:password". An empty one stays anonymous.
func (v visitor) as(credential string) visitor {
	if credential == "" {
		return v
	}
	name, password, _ := strings.Cut(credential, ":")
	signed := http.Request{Header: http.Header{}}
	signed.SetBasicAuth(name, password)
	return v.with("Authorization", signed.Header.Get("Authorization"))
}

// htmx asks for the element with an id, as htmx does.
func (v visitor) htmx(id string) visitor { return v.with("HX-Request", "true").with("HX-Target", id) }

func (v visitor) get(path string) reply  { v.t.Helper(); return v.send(http.MethodGet, path, nil) }
func (v visitor) post(path string) reply { v.t.Helper(); return v.send(http.MethodPost, path, nil) }

// send may be called from any goroutine. A request that fails has status 0.
func (v visitor) send(method, path string, body io.Reader) reply {
	v.t.Helper()
	r := reply{t: v.t, request: method + " " + path}
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, body)
	if err != nil {
		v.t.Error(err)
		return r
	}
	request.Header = v.header.Clone()
	request.Host = v.header.Get("Host")
	response, err := v.client.Do(request)
	if err != nil {
		v.t.Error(err)
		return r
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Error(err)
	}
	r.status, r.header, r.body = response.StatusCode, response.Header, string(text)
	return r
}

type reply struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

// expect checks the status, and that the body has each phrase.
func (r reply) expect(status int, phrases ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Errorf("%s: status %d, want %d: %.300s", r.request, r.status, status, r.body)
		return r
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.body, phrase) {
			r.t.Errorf("%s: no %q in: %.600s", r.request, phrase, r.body)
		}
	}
	return r
}

func (r reply) expectHeader(name, want string) reply {
	r.t.Helper()
	if got := r.header.Get(name); got != want {
		r.t.Errorf("%s: %s is %q, want %q", r.request, name, got, want)
	}
	return r
}

// expectText checks that the elements which selector finds say each phrase.
func (r reply) expectText(selector string, phrases ...string) reply {
	r.t.Helper()
	text := r.text(selector)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.t.Errorf("%s: %s says %.600q, want %q", r.request, selector, text, phrase)
		}
	}
	return r
}

func (r reply) expectCount(selector string, want int) reply {
	r.t.Helper()
	if got := r.find(selector).Length(); got != want {
		r.t.Errorf("%s: %d of %s, want %d", r.request, got, selector, want)
	}
	return r
}

func (r reply) find(selector string) *goquery.Selection {
	r.t.Helper()
	return must(goquery.NewDocumentFromReader(strings.NewReader(r.body)))(r.t).Find(selector)
}

func (r reply) text(selector string) string {
	r.t.Helper()
	return strings.Join(strings.Fields(r.find(selector).Text()), " ")
}

// attribute is that of the first element found, which must have it.
func (r reply) attribute(selector, name string) string {
	r.t.Helper()
	value, ok := r.find(selector).Attr(name)
	if !ok {
		r.t.Fatalf("%s: no %s with %s in a reply of status %d", r.request, selector, name, r.status)
	}
	return value
}

func decode[T any](r reply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		r.t.Fatalf("%s: %v in: %.300s", r.request, err, r.body)
	}
	return value
}
