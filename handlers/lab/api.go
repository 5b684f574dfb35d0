package lab

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/domain/gate"
	"github.com/jobsafety/jobsafety/domain/input"
	"github.com/jobsafety/jobsafety/domain/lab/narrate"
	"github.com/jobsafety/jobsafety/domain/lab/scenario"
	"github.com/jobsafety/jobsafety/handlers/layout"
)

const apiRoot = "/api/job-safety"

func (s *Routes) scenarioNames(c echo.Context) error {
	return layout.WriteJSON(c, http.StatusOK, echo.MIMEApplicationJSON, s.Catalog.Names())
}

func (s *Routes) run(mode gate.Mode) echo.HandlerFunc {
	return func(c echo.Context) error {
		spec, err := s.apiSpec(c, mode)
		if err != nil {
			return err
		}
		run, err := s.Stepper.Run(c.Request().Context(), spec)
		if err != nil {
			return err
		}
		return layout.WriteJSON(c, http.StatusOK, echo.MIMEApplicationJSON, narrate.ReportOf(run))
	}
}

func (s *Routes) diff(c echo.Context) error {
	spec, err := s.apiSpec(c, gate.Unsafe)
	if err != nil {
		return err
	}
	diff, err := s.Stepper.Diff(c.Request().Context(), spec)
	if err != nil {
		return err
	}
	return layout.WriteJSON(c, http.StatusOK, echo.MIMEApplicationJSON, diff.Report())
}

// apiSpec refuses input that it would ignore: a caller who put firstToken in the
// body, or misspelled it, would otherwise trust a run that they did not ask for.
func (s *Routes) apiSpec(c echo.Context, mode gate.Mode) (scenario.Spec, error) {
	body, err := io.ReadAll(c.Request().Body)
	if err != nil { // too large, or else cut short: either way the caller's doing
		return scenario.Spec{}, fmt.Errorf("%w: %w", input.Error("the body could not be read"), err)
	}
	if text := strings.Join(strings.Fields(string(body)), ""); text != "" && text != "{}" {
		return scenario.Spec{}, input.Error("a run takes no body; pass the first token as ?firstToken=N")
	}
	query, err := layout.Query(c)
	if err != nil {
		return scenario.Spec{}, err
	}
	for name, values := range query {
		if name != "firstToken" {
			return scenario.Spec{}, input.Error("unknown parameter " + input.Quote(name) + "; valid: firstToken")
		}
		if len(values) > 1 || values[0] == "" {
			return scenario.Spec{}, input.Error("firstToken needs exactly one value")
		}
	}
	return s.spec(c.Param("scenario"), query.Get("firstToken"), mode)
}

func (s *Routes) spec(name, firstTokenText string, mode gate.Mode) (scenario.Spec, error) {
	if unescaped, err := url.PathUnescape(name); err == nil { // Echo leaves needless escapes in place
		name = unescaped
	}
	script, err := s.Catalog.Find(name)
	if err != nil {
		return scenario.Spec{}, err
	}
	firstToken, err := scenario.ParseFirstToken(firstTokenText)
	return script.Spec(mode, firstToken), err
}
