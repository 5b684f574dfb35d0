// Package provider is the lab's external system: a real HTTP server that writes
// a line in a ledger each time that it applies an operation.
package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobsafety/jobsafety/domain/engine"
	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
)

const (
	maxBody   = 4096
	readLimit = 10 * time.Second
	idleLimit = 5 * time.Minute
)

// Server serves any number of accounts on one loopback port.
type Server struct {
	url  string
	http *http.Server

	mu       sync.Mutex
	accounts map[string]*Account
}

// Start listens on a free loopback port.
func Start(ctx context.Context) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the lab's provider: %w", err)
	}
	s := &Server{url: "http://" + listener.Addr().String(), accounts: map[string]*Account{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /{account}/operations", s.route((*Account).apply))
	routes.HandleFunc("GET /{account}/operations/{id}", s.route((*Account).lookUp))
	s.http = &http.Server{Handler: routes, ReadTimeout: readLimit, IdleTimeout: idleLimit}
	go func() { _ = s.http.Serve(listener) }() // it returns when Close is called
	return s, nil
}

// Address is the host and port that the server listens on.
func (s *Server) Address() string { return strings.TrimPrefix(s.url, "http://") }

// Close stops the server.
func (s *Server) Close() { _ = s.http.Close() }

// Open creates an account with an empty ledger. Its name must be hard to guess.
func (s *Server) Open(name string, kind scenario.ProviderKind) *Account {
	account := &Account{URL: s.url + "/" + name + "/operations", careful: kind == scenario.CarefulProvider, lines: map[engine.OperationID]int{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accounts[name] = account
	return account
}

// Remove forgets an account.
func (s *Server) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.accounts, name)
}

func (s *Server) route(handle func(*Account, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		account := s.accounts[r.PathValue("account")]
		s.mu.Unlock()
		if account == nil {
			http.Error(w, "no such account", http.StatusUnauthorized)
			return
		}
		account.mu.Lock()
		defer account.mu.Unlock()
		handle(account, w, r)
	}
}

// Operation is the body of a request.
type Operation struct {
	Effect string `json:"effect"`
}

// Account is one world's provider.
type Account struct {
	URL     string
	careful bool

	mu      sync.Mutex
	ledger  []lab.LedgerLine
	lines   map[engine.OperationID]int
	toDrop  int
	dropped int
}

// Ledger lists what has been applied, oldest first.
func (a *Account) Ledger() []lab.LedgerLine {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.ledger)
}

// DropNextReply makes the next operation be handled in full, and its connection then be cut.
func (a *Account) DropNextReply() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.toDrop = a.dropped + 1
}

// DropsNextReply reports whether the next operation will lose its reply.
func (a *Account) DropsNextReply() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.dropped < a.toDrop
}

// Dropped counts the replies that were lost on purpose.
func (a *Account) Dropped() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.dropped
}

func (a *Account) apply(w http.ResponseWriter, r *http.Request) {
	var operation Operation
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&operation); err != nil {
		http.Error(w, "the body is no operation", http.StatusBadRequest)
		return
	}
	id := engine.OperationID(r.Header.Get("Idempotency-Key"))
	line := a.find(id)
	if line == 0 {
		a.ledger = append(a.ledger, lab.LedgerLine{Operation: id, Effect: operation.Effect})
		line = len(a.ledger)
	}
	if a.dropped < a.toDrop {
		a.dropped++
		panic(http.ErrAbortHandler) // net/http's way to close a connection without a reply
	}
	fmt.Fprintf(w, "receipt-%d", line)
}

func (a *Account) lookUp(w http.ResponseWriter, r *http.Request) {
	switch line := a.find(engine.OperationID(r.PathValue("id"))); {
	case !a.careful:
		http.Error(w, "this provider has no lookup", http.StatusNotImplemented)
	case line == 0:
		http.Error(w, "no such operation", http.StatusNotFound)
	default:
		fmt.Fprintf(w, "receipt-%d", line)
	}
}

// find returns an operation's line, counted from 1. A blind provider never finds one.
func (a *Account) find(id engine.OperationID) int {
	if !a.careful {
		return 0
	}
	for i := len(a.lines); i < len(a.ledger); i++ { // a careful ledger has each id once
		a.lines[a.ledger[i].Operation] = i + 1
	}
	return a.lines[id]
}
