package handlers

import (
	"net/http"
	"net/url"
	"regexp"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/handlers/layout"
)

const signInPath = "/sign-in"

// signInURL leads back to the page that was asked for.
func signInURL(r *http.Request) string {
	if r.Method != http.MethodGet || r.URL.Path == signInPath {
		return signInPath
	}
	return signInPath + "?next=" + url.QueryEscape(r.URL.RequestURI())
}

// ownPath matches no address that a browser could take for another host's.
var ownPath = regexp.MustCompile(`^/\w[[:graph:]]*$`)

// signIn makes a viewer's browser ask for a name and password again, until it sends an operator's.
func signIn(c echo.Context) error {
	if layout.PersonOf(c).Role != Operator {
		c.Response().Header().Set(echo.HeaderWWWAuthenticate, basicChallenge)
		return layout.Refuse(http.StatusUnauthorized, "sign in with an operator's name and password")
	}
	if next := c.QueryParam("next"); ownPath.MatchString(next) {
		return c.Redirect(http.StatusSeeOther, next)
	}
	return c.Redirect(http.StatusSeeOther, "/")
}
