package handlers

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/jobsafety/jobsafety/views"
)

func (f flow) downloadJSON(c echo.Context) error {
	stage, err := f.stage(c)
	if err != nil {
		return err
	}
	attach(c, stage, "json")
	switch stage.Sides {
	case views.BothSides:
		return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, stage.Runs.Report())
	case views.UnsafeSide:
		return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, stage.Runs.Unsafe.Report())
	default:
		return writeJSON(c, http.StatusOK, echo.MIMEApplicationJSON, stage.Runs.Safe.Report())
	}
}

func (f flow) downloadSVG(c echo.Context) error {
	stage, err := f.stage(c)
	if err != nil {
		return err
	}
	attach(c, stage, "svg")
	return renderAs(c, http.StatusOK, "image/svg+xml", views.DiagramFile(stage))
}

// attach needs no escaping: a scenario's name is letters, digits and underscores.
func attach(c echo.Context, stage views.Stage, extension string) {
	name := strings.ReplaceAll(strings.ToLower(stage.Scenario.Name), "_", "-")
	c.Response().Header().Set(echo.HeaderContentDisposition,
		fmt.Sprintf(`attachment; filename="%s-%s-step-%d.%s"`, name, stage.Sides, stage.Step, extension))
}
