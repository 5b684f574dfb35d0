// Package health describes whether PostgreSQL and Redis answer. It is not API.
package health

import "strings"

// Server is the health of PostgreSQL or Redis.
type Server struct {
	Name    string
	Version string // empty while it is down
	Refusal string // the code of its error, if it answers and refuses to work
}

// Up reports whether the server answered.
func (s Server) Up() bool { return s.Version != "" }

// Problem says what is wrong with a server that is down, in words that follow "is".
func (s Server) Problem() string {
	switch s.Refusal {
	case "":
		return "not answering"
	case "MISCONF":
		return "refusing commands because it cannot save its data; its disk may be full"
	}
	return "refusing commands (" + s.Refusal + ")"
}

// Report is the state of both servers.
type Report []Server

// Err is a DownError if any server is down.
func (h Report) Err() error {
	var down DownError
	for _, s := range h {
		if !s.Up() {
			down = append(down, s)
		}
	}
	if down == nil {
		return nil
	}
	return down
}

// DownError lists the servers that are down.
type DownError []Server

func (e DownError) Error() string {
	if len(e) == 2 && e[0].Problem() == e[1].Problem() {
		return e[0].Name + " and " + e[1].Name + " are " + e[0].Problem()
	}
	clauses := make([]string, len(e))
	for i, s := range e {
		clauses[i] = s.Name + " is " + s.Problem()
	}
	return strings.Join(clauses, ", and ")
}
