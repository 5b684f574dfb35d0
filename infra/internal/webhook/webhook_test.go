package webhook_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	et "github.com/jobsafety/jobsafety/infra/internal/enginetest"
	"github.com/jobsafety/jobsafety/infra/internal/webhook"
)

var body = []byte(`{"amount":10}`)

func serve(t *testing.T, handler http.HandlerFunc) webhook.Provider {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return webhook.Provider{URL: server.URL + "/?key=secret", LookupURL: server.URL + "/{id}", Transport: server.Client().Transport}
}

func TestStatusesBecomeAnswers(t *testing.T) {
	const unknown = engine.Answer("")
	for status, want := range map[int]struct{ send, lookUp engine.Answer }{
		200: {engine.Applied, engine.Applied},
		204: {engine.Applied, engine.Applied},
		302: {unknown, unknown},
		400: {engine.Declined, unknown},
		401: {engine.NotApplied, unknown},
		403: {engine.NotApplied, unknown},
		404: {engine.NotApplied, engine.NotApplied},
		407: {engine.NotApplied, unknown},
		408: {unknown, unknown},
		409: {unknown, unknown},
		410: {engine.NotApplied, unknown},
		421: {engine.NotApplied, unknown},
		422: {engine.Declined, unknown},
		423: {engine.NotApplied, unknown},
		425: {engine.NotApplied, unknown},
		429: {engine.NotApplied, unknown},
		503: {unknown, unknown},
	} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			p := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/login" {
					w.Header().Set("Location", "/login")
					w.WriteHeader(status)
				}
			})
			reply, err := p.Send(t.Context(), "op_1", body)
			et.Want(t, "send", reply.Answer, want.send)
			et.Want(t, "send failed", err != nil, want.send == unknown)
			reply, err = p.LookUp(t.Context(), "op_1")
			et.Want(t, "lookup", reply.Answer, want.lookUp)
			et.Want(t, "lookup failed", err != nil, want.lookUp == unknown)
		})
	}
}

func TestDroppedConnectionIsNotResentSilently(t *testing.T) {
	var requests atomic.Int64
	p := serve(t, func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	_, err := p.Send(t.Context(), "op_1", body)
	et.Must(t, err)

	reused := false // net/http resends only on a connection that it has used before
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { reused = reused || info.Reused },
	})
	_, err = p.Send(ctx, "op_2", body)
	et.WantText(t, err, "no reply")
	et.Want(t, "the error shows the URL", strings.Contains(fmt.Sprint(err), "secret"), false)
	et.Want(t, "connection reused", reused, true)
	et.Want(t, "requests", requests.Load(), 2)

	reply, _ := p.Send(ctx, "op_3", nil) // net/http would resend this one
	et.Want(t, "an empty body", reply.Answer, engine.Declined)
	et.Want(t, "requests", requests.Load(), 2)
}

func TestRequestThatNeverLeftIsNotInDoubt(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	nobodyListens := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(t.TempDir(), "gone"))
	}}

	for name, p := range map[string]webhook.Provider{
		"no connection":   {URL: untrusted.URL, Transport: nobodyListens},
		"bad certificate": {URL: untrusted.URL, Transport: &http.Transport{}},
		"bad URL":         {URL: "://"},
	} {
		reply, err := p.Send(t.Context(), "op_1", body)
		et.WantError(t, err, nil)
		et.Want(t, name, reply.Answer, engine.NotApplied)
	}
}

func TestRepliesAreBounded(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"120":                           2 * time.Minute,
		"999999999":                     24 * time.Hour,
		"-1":                            0,
		"Fri, 01 Jan 2100 00:00:00 GMT": 24 * time.Hour,
		"Sat, 01 Jan 2000 00:00:00 GMT": 100 * time.Millisecond,
	} {
		reply, err := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
			fmt.Fprint(w, strings.Repeat("x", engine.MaxReceipt+1))
		}).Send(t.Context(), "op_1", body)
		et.Must(t, err)
		et.Want(t, "Retry-After: "+header, reply.RetryAfter, want)
		et.Want(t, "bytes kept", len(reply.Text), len("429 Too Many Requests ")+engine.MaxReceipt)
	}
}

func TestA4xxWithRetryAfterIsSentAgain(t *testing.T) {
	reply, err := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	}).Send(t.Context(), "op_1", body)
	et.Must(t, err)
	et.Want(t, "answer", reply.Answer, engine.NotApplied)
}

func TestHostIsSentAndEitherSecretVerifies(t *testing.T) {
	signers, err := webhook.ParseSecrets("whsec_" + strings.Repeat("bmV3", 8) + " whsec_" + strings.Repeat("b2xk", 8) + "\n")
	et.Must(t, err)
	et.Want(t, "secrets", len(signers), 2)
	p := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		et.Want(t, "host", r.Host, "pay.example")
		for _, verifier := range signers {
			et.WantError(t, verifier.Verify(body, r.Header), nil)
		}
	})
	p.Header, p.Signers = http.Header{"host": {"pay.example"}}, signers
	reply, err := p.Send(t.Context(), "op_1", body)
	et.Must(t, err)
	et.Want(t, "answer", reply.Answer, engine.Applied)
}

func TestWithoutAConnectionNothingWasApplied(t *testing.T) {
	resets, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	et.Must(t, err)
	defer resets.Close()
	go func() {
		for conn, err := resets.Accept(); err == nil; conn, err = resets.Accept() {
			_ = conn.Close()
		}
	}()
	address := resets.Addr().String()
	silent := func(context.Context, string, string) (net.Conn, error) {
		<-t.Context().Done()
		return nil, t.Context().Err()
	}
	for name, transport := range map[string]*http.Transport{
		"dropped SYNs":             {DialContext: silent},
		"a reset in the handshake": {},
		"a proxy that is down":     {Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: address})},
	} {
		ctx, done := context.WithTimeout(t.Context(), 200*time.Millisecond)
		reply, err := webhook.Provider{URL: "https://" + address, Transport: transport}.Send(ctx, "op_1", body)
		done()
		et.WantError(t, err, nil)
		et.Want(t, name, reply.Answer, engine.NotApplied)
	}
}

func TestHalfAReceiptIsNeverPassedOn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "5")
		_, _ = io.WriteString(w, "12")
	}))
	defer server.Close()
	reply, err := webhook.Provider{URL: server.URL}.Send(t.Context(), "id", []byte("{}"))
	if err != nil || reply.Answer != engine.Applied || reply.Text != "" {
		t.Errorf("with no way to ask again: %+v, %v", reply, err)
	}
	if reply, err = (webhook.Provider{URL: server.URL, DeduplicatesFor: time.Hour}).Send(t.Context(), "id", []byte("{}")); err == nil {
		t.Errorf("with one, the outcome is not unknown: %+v", reply)
	}
}

func TestHalfADeclineIsNeverPassedOn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "5")
		w.WriteHeader(http.StatusPaymentRequired)
		_, _ = io.WriteString(w, "12")
	}))
	defer server.Close()
	reply, err := webhook.Provider{URL: server.URL, DeduplicatesFor: time.Hour}.Send(t.Context(), "id", []byte("{}"))
	if err != nil || reply.Answer != engine.Declined || reply.Text != "402 Payment Required" {
		t.Errorf("%+v, %v", reply, err)
	}
}
