package handlers

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/lab"
)

const apiRoot = "/api/job-safety"

func (s *server) scenarioNames(c echo.Context) error {
	return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, s.Catalog.Names())
}

func (s *server) run(mode lab.Mode) echo.HandlerFunc {
	return func(c echo.Context) error {
		spec, err := s.apiSpec(c, mode)
		if err != nil {
			return err
		}
		run, err := s.Stepper.Run(c.Request().Context(), spec)
		if err != nil {
			return err
		}
		return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, run.Report())
	}
}

func (s *server) diff(c echo.Context) error {
	spec, err := s.apiSpec(c, lab.Unsafe)
	if err != nil {
		return err
	}
	diff, err := s.Stepper.Diff(c.Request().Context(), spec)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, diff.Report())
}

// apiSpec refuses input that it would ignore: a caller who put firstToken in the
// body, or misspelled it, would otherwise trust a run that they did not ask for.
func (s *server) apiSpec(c echo.Context, mode lab.Mode) (lab.Spec, error) {
	body, err := io.ReadAll(c.Request().Body)
	if err != nil { // too large, or else cut short: either way the caller's doing
		return lab.Spec{}, fmt.Errorf("%w: %w", lab.InputError("the body could not be read"), err)
	}
	if text := strings.Join(strings.Fields(string(body)), ""); text != "" && text != "{}" {
		return lab.Spec{}, lab.InputError("a run takes no body; pass the first token as ?firstToken=N")
	}
	query, err := parseQuery(c)
	if err != nil {
		return lab.Spec{}, err
	}
	for name, values := range query {
		if name != "firstToken" {
			return lab.Spec{}, lab.InputError("unknown parameter " + lab.Quote(name) + "; valid: firstToken")
		}
		if len(values) > 1 || values[0] == "" {
			return lab.Spec{}, lab.InputError("firstToken needs exactly one value")
		}
	}
	return s.spec(c, mode)
}

func (s *server) spec(c echo.Context, mode lab.Mode) (lab.Spec, error) {
	name := c.Param("scenario")
	if unescaped, err := url.PathUnescape(name); err == nil { // Echo leaves needless escapes in place
		name = unescaped
	}
	scenario, err := s.Catalog.Find(name)
	if err != nil {
		return lab.Spec{}, err
	}
	firstToken, err := lab.ParseFirstToken(c.QueryParam("firstToken"))
	return scenario.Spec(mode, firstToken), err
}

// parseQuery reports what Echo would silently drop.
func parseQuery(c echo.Context) (url.Values, error) {
	query, err := url.ParseQuery(c.QueryString())
	if err != nil {
		return nil, lab.InputError("the query is not validly encoded: " + lab.Quote(err.Error()))
	}
	return query, nil
}
