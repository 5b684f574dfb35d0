package handlers

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/handlers/layout"
	view "github.com/jobsafety/jobsafety/views/layout"
)

// Role is what a person may do.
type Role = layout.Role

// The roles that an account can have.
const (
	Viewer   = layout.Viewer
	Operator = layout.Operator
)

const basicChallenge = `Basic realm="jobsafety", charset="UTF-8"`

// Access says who may use the dashboard. Without accounts, the local user is the operator.
type Access struct {
	Workshop bool // viewers too may step and diff UNSAFE
	// ConsoleOnly asks for an account only in the console. The rest is the local user's, as it is without accounts.
	ConsoleOnly bool
	// Hosts, if there are any, are the names beside loopback's that a request's Host may have.
	Hosts    []string
	accounts []account
}

// account keeps digests, whose comparison takes the same time whatever the secret's length.
type account struct {
	name, password [sha256.Size]byte
	role           Role
}

// Add takes "name:password". Its errors never repeat the text.
func (a *Access) Add(role Role, credential string) error {
	name, password, _ := strings.Cut(credential, ":")
	if name == "" || password == "" {
		return errors.New("write name:password, with neither part empty")
	}
	added := account{sha256.Sum256([]byte(name)), sha256.Sum256([]byte(password)), role}
	if slices.ContainsFunc(a.accounts, func(other account) bool { return other.name == added.name }) {
		return errors.New("one name is given twice; each person needs their own")
	}
	a.accounts = append(a.accounts, added)
	return nil
}

// HasAccounts reports whether any credentials are configured.
func (a *Access) HasAccounts() bool { return len(a.accounts) > 0 }

// roleOf compares with every account, so that timing tells neither a name nor a password.
func (a *Access) roleOf(name, password string) Role {
	nameSum, passwordSum := sha256.Sum256([]byte(name)), sha256.Sum256([]byte(password))
	role := 0
	for _, account := range a.accounts {
		matches := subtle.ConstantTimeCompare(nameSum[:], account.name[:]) & subtle.ConstantTimeCompare(passwordSum[:], account.password[:])
		role = subtle.ConstantTimeSelect(matches, int(account.role), role)
	}
	return Role(role)
}

func (a *Access) authenticate(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		person, err := a.identify(c)
		if err != nil {
			return err
		}
		layout.SetPerson(c, person)
		return next(c)
	}
}

func (a *Access) identify(c echo.Context) (nobody layout.Person, _ error) {
	r := c.Request()
	if !a.HasAccounts() || a.ConsoleOnly {
		if err := checkLocal(r); err != nil {
			return nobody, layout.Refuse(http.StatusForbidden, err.Error()+"; to serve other machines, start it with --operator name:password")
		}
		if !a.ConsoleOnly || !strings.HasPrefix(c.Path(), view.ConsoleSection.Path) { // the route's pattern, however the request spelt it
			return layout.Person{Role: Operator}, nil
		}
	}
	if c.Path() == "/healthz" {
		return nobody, nil
	}
	if !a.answersAs(hostOf(r)) {
		return nobody, layout.Refuse(http.StatusForbidden, "this server does not answer under that name; add it to --allowed-hosts")
	}
	name, password, _ := r.BasicAuth()
	if role := a.roleOf(name, password); role != layout.Nobody {
		return layout.Person{Name: name, Role: role}, nil
	}
	c.Response().Header().Set(echo.HeaderWWWAuthenticate, basicChallenge)
	if a.ConsoleOnly {
		return nobody, layout.Refuse(http.StatusUnauthorized, "sign in with the name and password that jobsafety serve printed when it started")
	}
	return nobody, layout.Refuse(http.StatusUnauthorized, "sign in with a viewer's or an operator's name and password")
}

func (a *Access) answersAs(host string) bool {
	return len(a.Hosts) == 0 || IsLoopback(host) || slices.ContainsFunc(a.Hosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

func hostOf(r *http.Request) string { return (&url.URL{Host: r.Host}).Hostname() }

// checkLocal keeps a proxy, or a page that has rebound its DNS name, from passing for the local user.
func checkLocal(r *http.Request) error {
	if !IsLoopback(hostOf(r)) {
		return errors.New("without credentials this server answers only as localhost")
	}
	for header := range r.Header {
		if strings.HasPrefix(header, "X-Forwarded-") || header == "Forwarded" || header == "X-Real-Ip" || header == "Via" {
			return fmt.Errorf("without credentials this server refuses forwarded requests, and this one has %s", header)
		}
	}
	return nil
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
