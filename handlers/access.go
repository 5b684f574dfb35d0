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
		switch {
		case !a.HasAccounts():
			if err := checkLocal(c.Request()); err != nil {
				return layout.Refuse(http.StatusForbidden, err.Error()+"; to serve other machines, start it with --operator name:password")
			}
			layout.SetPerson(c, layout.Person{Role: Operator})
		case c.Path() != "/healthz":
			name, password, _ := c.Request().BasicAuth()
			role := a.roleOf(name, password)
			if role == layout.Nobody {
				c.Response().Header().Set(echo.HeaderWWWAuthenticate, basicChallenge)
				return layout.Refuse(http.StatusUnauthorized, "sign in with a viewer's or an operator's name and password")
			}
			layout.SetPerson(c, layout.Person{Name: name, Role: role})
		}
		return next(c)
	}
}

// checkLocal keeps a proxy, or a page that has rebound its DNS name, from passing for the local user.
func checkLocal(r *http.Request) error {
	if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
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
