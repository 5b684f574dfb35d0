// Package provider is a stand-in for an external system, such as a payment provider. It accepts
// any request, deduplicates by Idempotency-Key, and keeps a ledger of what it has applied.
// GET /applied/KEY answers 200 if it has applied that key, and 404 if not.
package provider

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// MaxLedger bounds the bytes of one ledger.
	MaxLedger = 64 << 20
	// lineCost is what a line counts for beside its text.
	lineCost  = 256
	readLimit = 10 * time.Second
)

// Either marks a request for an OAuth token. The grant may be in a form, JSON or a multipart body.
var (
	tokenPath  = regexp.MustCompile(`/(?:o?auth\d?|connect)/(?:v[\d.]+/)?(?:access_)?token/?$`)
	oauthGrant = regexp.MustCompile(`\bgrant_type\W+(?:client_credentials|refresh_token|authorization_code|password|urn)\b`)
)

// Line is one operation that the provider has applied.
type Line struct {
	// ID is random, as a real provider's is. It is in the reply.
	ID                string
	Method, Target    string
	Key               string
	ContentType, Body string
}

// Server listens on a loopback port.
type Server struct {
	address string
	http    *http.Server

	mu     sync.Mutex
	ledger []Line
	size   int
	blind  bool
	byKey  map[string]Line
	latest map[string]Line // by target
}

// Start listens on a free loopback port. The caller must Close the server.
func Start(ctx context.Context) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the stand-in provider: %w", err)
	}
	s := &Server{address: listener.Addr().String()}
	s.Reset(nil)
	// A held worker's connection is silent for as long as the hold lasts, so only a request that has begun has a limit.
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve)} //nolint:gosec // See above.
	go func() { _ = s.http.Serve(listener) }()                // it returns when Close is called
	return s, nil
}

// Address is the host and port that the server listens on.
func (s *Server) Address() string { return s.address }

// Close stops the server.
func (s *Server) Close() { _ = s.http.Close() }

// IgnoreKeys makes the provider apply every request, so that its ledger shows each repeat.
func (s *Server) IgnoreKeys() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blind = true
}

func (s *Server) has(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, applied := s.byKey[key]
	return applied
}

// Ledger lists what has been applied, oldest first.
func (s *Server) Ledger() []Line {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger)
}

// Reset puts the provider back to an earlier ledger.
func (s *Server) Reset(ledger []Line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger, s.size, s.byKey, s.latest = nil, 0, map[string]Line{}, map[string]Line{}
	for _, line := range ledger {
		s.append(line)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readLimit)) // net/http's own writer has deadlines
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxLedger))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if key, asked := strings.CutPrefix(r.URL.Path, "/applied/"); asked && r.Method == http.MethodGet && !s.has(key) {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if tokenPath.MatchString(r.URL.Path) || oauthGrant.MatchString(r.URL.RawQuery) || oauthGrant.Match(body) { // signing in is no effect
		fmt.Fprint(w, `{"access_token":"stand-in","token_type":"Bearer","expires_in":3600}`)
		return
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		fmt.Fprint(w, `{"data":[]}`)
		return
	}
	line, applied := s.apply(Line{
		ID: "op_" + rand.Text()[:12], Method: r.Method, Target: r.URL.RequestURI(), ContentType: r.Header.Get("Content-Type"), Body: string(body),
		Key: cmp.Or(r.Header.Get("Idempotency-Key"), r.Header.Get("X-Idempotency-Key")),
	})
	if !applied {
		http.Error(w, fmt.Sprintf("the stand-in provider's ledger is full, at %d MiB", MaxLedger>>20), http.StatusInsufficientStorage)
		return
	}
	fmt.Fprintf(w, `{"id":%q,"status":"succeeded"}`, line.ID)
}

// apply returns the line that stands for the request, which is an earlier one if the request repeats it.
func (s *Server) apply(line Line) (_ Line, applied bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first, seen := s.byKey[line.Key]; seen && !s.blind {
		return first, true
	}
	// HTTP defines PUT and DELETE as harmless to repeat.
	last := s.latest[line.Target]
	if (line.Method == http.MethodPut || line.Method == http.MethodDelete) && last.Method == line.Method && last.Body == line.Body {
		return last, true
	}
	if s.size+line.cost() > MaxLedger {
		return line, false
	}
	s.append(line)
	return line, true
}

func (s *Server) append(line Line) {
	s.ledger, s.size, s.latest[line.Target] = append(s.ledger, line), s.size+line.cost(), line
	if line.Key != "" {
		s.byKey[line.Key] = line
	}
}

func (l Line) cost() int {
	return lineCost + len(l.Target) + len(l.Key) + len(l.ContentType) + len(l.Body)
}
