// Package health describes whether PostgreSQL and Redis answer. It is not API.
package health

import "strings"

// Server is the health of PostgreSQL or Redis.
type Server struct {
	Name    string
	Version string // empty while it is down
}

// Up reports whether the server answered.
func (s Server) Up() bool { return s.Version != "" }

// Report is the state of both servers.
type Report []Server

// Err is a DownError if any server is down.
func (h Report) Err() error {
	var down DownError
	for _, s := range h {
		if !s.Up() {
			down = append(down, s.Name)
		}
	}
	if down == nil {
		return nil
	}
	return down
}

// DownError names the servers that do not answer.
type DownError []string

func (e DownError) Error() string {
	if len(e) > 1 {
		return strings.Join(e, " and ") + " are not answering"
	}
	return e[0] + " is not answering"
}
